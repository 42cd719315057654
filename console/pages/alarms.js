// Everything in the network that needs an operator or is held back, with why, and what to do.

import { liveStatuses, network, waitsOf } from "../model/network.js";
import { explain, t, word } from "../texts/language.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { badge, card, causeText, link, nodeLink } from "../ui/parts.js";
import { tableCard } from "../ui/table.js";

/** @typedef {import("../model/network.js").Trouble} Trouble */

export function allClear() {
    return h(
        "div.clear",
        null,
        icon("good"),
        h("strong", null, t("No alarms")),
        t("Nothing needs an operator now."),
    );
}

/**
 * Leads to where it can be mended.
 * @param {Trouble} trouble
 */
export function subjectLink({ node, subject, code }) {
    const status = network.data?.sites.get(node)?.status;
    if (status?.queues.some((queue) => queue.name === subject)) {
        return link(subject, "queue", { node, queue: subject });
    }
    const ofLink = code.startsWith("link-") && status?.links.some((one) => one.peer === subject);
    return link(subject, ofLink ? "links" : code.startsWith("program-") ? "programs" : "node", { node });
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Trouble[]} rows
 */
export function troubleCard(id, title, rows) {
    return tableCard(title, null, {
        id,
        rows,
        key: (row) => `${row.node} ${row.subject} ${row.code}`,
        none: t("Nothing else is held back."),
        columns: [
            {
                label: t("Level"),
                value: (row) => word(`alarm ${row.level ?? "wait"}`),
                cell: (row) => badge(`alarm ${row.level ?? "wait"}`),
                kind: "narrow",
            },
            { label: t("Node"), value: (row) => row.node, cell: (row) => nodeLink(row.node), kind: "narrow" },
            { label: t("About"), value: (row) => row.subject, cell: subjectLink, kind: "subject" },
            { label: t("Cause"), value: (row) => `${explain(row).title} ${row.why}`, cell: causeText },
        ],
    });
}

export function alarmsPage() {
    function view() {
        const whole = network.data;
        if (!whole) {
            return null;
        }
        /** @type {(wait: Trouble) => boolean} */
        const isAlarm = ({ node, why }) =>
            whole.sites.get(node)?.alarms.some((alarm) => alarm.why.includes(why)) ?? false;
        const waits = liveStatuses(whole)
            .flatMap(waitsOf)
            .filter((wait) => !isAlarm(wait));
        return [
            whole.alarms.length > 0
                ? troubleCard("alarms", t("Alarms"), whole.alarms)
                : card(t("Alarms"), null, allClear()),
            troubleCard("waits", t("Other waits"), waits),
        ];
    }
    return { title: t("Alarms and waits"), view };
}
