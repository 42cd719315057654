// The first page: how the network is, what needs an operator, and the map.

import { NetworkMap } from "../map/map.js";
import { backlog, liveStatuses, network, sum } from "../model/network.js";
import { explain, t } from "../texts/language.js";
import { h } from "../ui/dom.js";
import { count, speed } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { card, link, tiles } from "../ui/parts.js";
import { href } from "../ui/route.js";
import { allClear, subjectLink } from "./alarms.js";

/** @typedef {import("../model/network.js").Network} Network */

const MOST_ALARMS = 50;

/** @param {Network} whole */
function figures(whole) {
    const statuses = liveStatuses(whole);
    const managed = [...whole.sites.values()].filter((site) => site.state !== "refused").length;
    const errors = whole.alarms.filter((alarm) => alarm.level === "error").length;
    /** @type {(state: string) => number} */
    const links = (state) => whole.edges.filter((edge) => edge.state === state).length;
    const dead = statuses
        .flatMap((status) => status.queues)
        .filter((queue) => queue.name === "sys.dead-letters");
    return tiles([
        {
            label: t("Alarms"),
            value: count(whole.alarms.length),
            note: t("Critical: {count}", { count: errors }),
            tone: whole.alarms[0]?.level,
            href: href("alarms"),
        },
        {
            label: t("Nodes reachable"),
            value: `${statuses.length} / ${managed}`,
            note: t("Not managed from here: {count}", { count: whole.sites.size - managed }),
            href: href("nodes"),
        },
        {
            label: t("Links up"),
            value: `${links("up")} / ${whole.edges.length}`,
            note: t("Down: {down} · Idle: {idle}", { down: links("down"), idle: links("idle") }),
        },
        {
            label: t("Messages waiting"),
            value: count(sum(statuses, backlog)),
            note: t("Dead letters: {count}", { count: count(sum(dead, (queue) => queue.depth)) }),
            href: href("nodes"),
        },
        {
            label: t("Traffic"),
            value: speed(sum(whole.edges, (edge) => edge.forth + edge.back)),
            note: t("On all links"),
            href: href("transfers"),
        },
    ]);
}

/**
 * @param {Network} whole
 * @param {NetworkMap} map
 */
function alarmList({ alarms }, map) {
    const items = alarms.slice(0, MOST_ALARMS).map((alarm) => {
        const { node, subject, level, why } = alarm;
        const locate = { type: "button", title: t("Show on the map"), onclick: () => map.show(node) };
        return h(
            "li",
            { key: `${node} ${alarm.code} ${subject}`, class: level },
            icon(level === "error" ? "error" : "alarms"),
            h(
                "div",
                null,
                h("strong", null, explain(alarm).title),
                h("p.where", null, h("button.plain", locate, node), subject !== node && subjectLink(alarm)),
                h("p.why", { lang: "en", title: why }, why),
            ),
        );
    });
    const all = link(
        alarms.length > MOST_ALARMS ? t("All {count}", { count: alarms.length }) : t("What to do"),
        "alarms",
    );
    return card(
        t("Alarms"),
        alarms.length > 0 && all,
        alarms.length > 0 ? h("ul.alarms", null, items) : allClear(),
    );
}

/** @param {import("../ui/route.js").Route} route */
export function overviewPage(route) {
    const map = new NetworkMap(route.query.get("show") ?? "");
    return {
        title: t("Overview"),
        view: () =>
            network.data && [
                figures(network.data),
                h("div.overview", null, alarmList(network.data, map), map.view(network.data)),
            ],
    };
}
