// The language of the page. English stands in the code, and is the key to the Chinese in zh.js.

import { causes } from "./causes.js";
import { words } from "./words.js";
import { zh } from "./zh.js";

const CHOICE = "ferry-language";

function preferred() {
    const known = [localStorage.getItem(CHOICE) ?? "", ...navigator.languages].find((tag) =>
        /^(en|zh)/.test(tag),
    );
    return known?.startsWith("zh") ? "zh-CN" : "en";
}

export let language = preferred();
document.documentElement.lang = language;

export function switchLanguage() {
    language = language === "en" ? "zh-CN" : "en";
    document.documentElement.lang = language;
    localStorage.setItem(CHOICE, language);
}

/**
 * @param {keyof typeof zh} english
 * @param {Record<string, string | number>} values for its {names}
 */
export function t(english, values = {}) {
    return (language === "en" ? english : zh[english]).replace(/\{(\w+)\}/g, (_, name) =>
        String(values[name]),
    );
}

/**
 * A state or a kind as the node names it. One from a later version is shown as it is.
 * @param {string} name
 */
export function word(name) {
    return Object.hasOwn(words, name) ? words[name][language === "en" ? 0 : 1] : name;
}

/** @type {(name: string) => Tone} */
export const toneOf = (name) => (Object.hasOwn(words, name) && words[name][2]) || "plain";

/**
 * A wait or an alarm. The node's own sentence has the particulars, and is in English.
 * @param {Cause} cause
 */
export function explain({ code, because = code, why, advice }) {
    const [own, root] = [code, because].map((one) =>
        Object.hasOwn(causes, one) ? causes[one] : [one, one, advice],
    );
    const column = language === "en" ? 0 : 1;
    const title = because === code ? own[column] : `${own[column]} · ${root[column]}`;
    return { title, why, advice: language === "en" ? advice : root[2] };
}
