// Numbers, sizes, rates and times as people read them. What is not known is a dash.

import { t } from "../texts/language.js";

export const NONE = "–";
/** @typedef {number | null | undefined} Figure */

const grouped = new Intl.NumberFormat("en");
const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {Figure} number */
export function count(number) {
    return typeof number === "number" ? grouped.format(number) : NONE;
}

/** @param {Figure} bytes */
export function size(bytes) {
    if (typeof bytes !== "number") {
        return NONE;
    }
    const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
    const scaled = bytes / 1024 ** power;
    return `${scaled.toFixed(power > 0 && scaled < 100 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {Figure} bytes a second */
export function speed(bytes) {
    return typeof bytes === "number" ? `${size(bytes)}/s` : NONE;
}

/** @param {Figure} messages a second */
export function pace(messages) {
    return typeof messages === "number" ? `${rounded.format(Number(messages.toFixed(1)))}/s` : NONE;
}

/** @param {Figure} seconds */
export function duration(seconds) {
    if (typeof seconds !== "number") {
        return NONE;
    }
    const s = Math.round(seconds);
    const m = Math.floor(s / 60);
    const h = Math.floor(m / 60);
    if (h >= 24) {
        return t("{d} d {h} h", { d: Math.floor(h / 24), h: h % 24 });
    }
    if (h > 0) {
        return t("{h} h {m} min", { h, m: m % 60 });
    }
    return m > 0 ? t("{m} min {s} s", { m, s: s % 60 }) : t("{s} s", { s });
}

/** @param {Figure} seconds */
export function milliseconds(seconds) {
    return typeof seconds === "number" ? `${rounded.format(Number((seconds * 1000).toFixed(1)))} ms` : NONE;
}

/**
 * In this browser's time zone: 2030-01-31 08:00:00.
 * @param {string | number | null} when ISO text, or milliseconds since 1970
 */
export function moment(when) {
    const date = new Date(when ?? Number.NaN);
    if (Number.isNaN(date.getTime())) {
        return NONE;
    }
    const local = new Date(date.getTime() - date.getTimezoneOffset() * 60_000);
    return local.toISOString().slice(0, 19).replace("T", " ");
}

/**
 * A header or a property, which may be of any type that AMQP has.
 * @param {unknown} value
 */
export function anyValue(value) {
    return typeof value === "string" ? value : JSON.stringify(value);
}
