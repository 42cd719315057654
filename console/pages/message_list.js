// The messages of one queue: those that are in it, which only an admin sees, and those that have left it.

import { isAdmin, look } from "../model/api.js";
import { t } from "../texts/language.js";
import { h } from "../ui/dom.js";
import { anyValue, duration, moment, NONE, size } from "../ui/format.js";
import { Paging } from "../ui/paging.js";
import { adminButton, badge, card, code, link, loaded, tabs, twoLines } from "../ui/parts.js";
import { remember } from "../ui/route.js";
import { actions, figures, table } from "../ui/table.js";
import { DEAD_LETTERS, purge, retry } from "./queue_actions.js";

const PAGE_MESSAGES = 25;

/**
 * @param {string} node
 * @param {string} queue
 * @param {Message[]} rows
 */
function presentTable(node, queue, rows) {
    const dead = queue === DEAD_LETTERS;
    /** @param {Message} message */
    const name = ({ id, tag }) =>
        link(code(id === null ? tag : anyValue(id)), "message", { node, queue, id: tag });
    return table({
        id: "messages",
        rows,
        key: (message) => message.tag,
        none: t("The queue is empty."),
        columns: [
            { label: t("Message"), cell: (message) => twoLines(name(message), message.subject) },
            { label: t("State"), cell: (message) => badge(message.state), kind: "narrow" },
            dead && {
                label: t("Reason"),
                cell: (message) => twoLines(message.dead_reason, message.dead_address),
            },
            { label: t("Origin"), value: (message) => message.origin ?? node, kind: "narrow" },
            figures(t("Priority"), (message) => message.priority),
            figures(t("Size"), (message) => message.size, size),
            figures(t("Age"), (message) => message.age_seconds, duration),
            actions(({ tag: id }) => [
                dead && adminButton(t("Retry"), () => retry({ node, queue, id })),
                adminButton(t("Delete"), () => purge({ node, queue, id }), "danger"),
            ]),
        ],
    });
}

/**
 * @param {string} node
 * @param {Replies["message.ls"]["messages"]} rows
 */
function departedTable(node, rows) {
    return table({
        id: "departed",
        rows,
        key: (row) => `${row.id} ${row.time}`,
        none: t("The journal knows of no message that has left this queue."),
        columns: [
            { label: t("Time"), cell: (row) => moment(row.time), kind: "narrow" },
            { label: t("Message"), cell: ({ id }) => (id ? link(code(id), "trace", { node, id }) : NONE) },
            { label: t("State"), cell: (row) => twoLines(badge(row.state), row.detail) },
            { label: t("Origin"), value: (row) => row.origin },
            figures(t("Size"), (row) => row.size, size),
        ],
    });
}

/**
 * @param {string} node
 * @param {string} queue
 * @param {string | null} first the tab to begin with
 */
export function messageList(node, queue, first) {
    let show = isAdmin() && first !== "departed" ? "present" : "departed";
    const paging = new Paging(async (after) => {
        const members = { node, queue, after, count: PAGE_MESSAGES };
        if (show === "present") {
            const { messages, next } = await look("queue.browse", members);
            return { next, rows: () => presentTable(node, queue, messages) };
        }
        const { messages, next } = await look("message.ls", members);
        return { next, rows: () => departedTable(node, messages) };
    });
    /** @param {string} tab */
    function choose(tab) {
        show = tab;
        remember({ show });
        return paging.restart();
    }
    /** @type {[string, string][]} */
    const choices = [
        ["present", t("In the queue")],
        ["departed", t("Consumed or deleted")],
    ];
    return () =>
        card(
            t("Messages"),
            isAdmin()
                ? tabs(choices, show, choose)
                : h("small", null, t("Those that have left. Only an admin sees what is in the queue.")),
            loaded(paging.feed, ({ rows, next }) => [rows(), paging.controls(next)]),
        );
}
