// Where a message is, or what became of it; and for a topic's message, which subscribers have it.

import { act, isAdmin, look } from "../model/api.js";
import { watch } from "../model/feed.js";
import { t } from "../texts/language.js";
import { h } from "../ui/dom.js";
import { moment, NONE, size } from "../ui/format.js";
import {
    badge,
    card,
    code,
    empty,
    facts,
    form,
    link,
    loaded,
    notice,
    picker,
    searchBox,
} from "../ui/parts.js";
import { remember } from "../ui/route.js";
import { table, tableCard } from "../ui/table.js";

/**
 * @param {Traced} message
 * @param {string} node that was asked
 */
export function tracedCard(message, node) {
    const path = message.path.map((name) => h("li", null, name));
    return card(
        t("Trace"),
        badge(message.state),
        h(
            "div.summary",
            null,
            facts([
                [t("Id"), code(message.id)],
                [t("Accepted"), moment(message.accepted)],
                [t("Address"), message.address],
                [t("Size"), size(message.size)],
            ]),
            h("ol.path", { "aria-label": t("Path") }, path),
        ),
        table({
            id: `steps ${message.id} ${message.accepted}`.replaceAll(" ", "-"),
            rows: message.steps,
            key: (step) => `${step.time} ${step.node} ${step.step} ${step.address}`,
            none: "",
            columns: [
                {
                    label: t("Time"),
                    cell: (step) => h("span", { title: step.time }, moment(step.time)),
                    kind: "narrow",
                },
                { label: t("Node"), cell: (step) => step.node ?? node },
                { label: t("Step"), cell: (step) => badge(step.step) },
                { label: t("Address"), cell: (step) => step.address },
                { label: t("Neighbour"), cell: (step) => step.peer ?? NONE },
                { label: t("Detail"), cell: (step) => step.detail ?? NONE },
            ],
        }),
    );
}

/**
 * @param {string} node
 * @param {string} id
 */
export function watchSubscribers(node, id) {
    const feed = watch(() => look("message.subscribers", { node, id }), 5);
    /** @param {Replies["message.subscribers"]} reply */
    function list({ subscribers: rows }) {
        const tally = t("{count} of {all} have it", {
            count: rows.filter((row) => row.has).length,
            all: rows.length,
        });
        return tableCard(t("Subscribers"), h("small", null, tally), {
            id: "subscribers",
            rows,
            key: (row) => `${row.node} ${row.subscription}`,
            none: t("No subscription took this message."),
            columns: [
                { label: t("Node"), value: (row) => row.node },
                { label: t("Subscription"), value: (row) => row.subscription },
                { label: t("Has it"), value: (row) => (row.has ? t("Yes") : t("No")) },
                { label: t("State"), cell: (row) => badge(row.state) },
            ],
        });
    }
    return () => loaded(feed, list);
}

/** @type {(message: Traced) => boolean} */
const isOfTopic = ({ steps }) => steps.some((step) => step.address.startsWith("topic:"));

/** @param {import("../ui/route.js").Route} route */
export function tracePage({ node, query }) {
    const typed = { by: "id", text: query.get("id") ?? "" };
    let asked = { ...typed };
    const feed = watch(async () => {
        const { by, text } = asked;
        // Keys, names and properties can name patients, so they go in no URL, and are asked for only once.
        if (text && by !== "id") {
            return act("trace", { node, [by]: by === "properties" ? [text] : text });
        }
        return text ? look("trace", { node, id: text }) : null;
    }, 5);
    /** @type {Map<string, ReturnType<typeof watchSubscribers>>} */
    const subscribers = new Map();

    function search() {
        asked = { ...typed, text: typed.text.trim() };
        remember({ id: asked.by === "id" ? asked.text : "" });
        feed.seconds = asked.by === "id" ? 5 : Infinity;
        return feed.restart();
    }

    /** @param {Traced} message */
    function whoHas(message) {
        const { id } = message;
        if (!id || !isOfTopic(message)) {
            return null;
        }
        if (id !== asked.text) {
            return h("p", null, link(t("Which subscribers have it?"), "trace", { node, id }));
        }
        const view = subscribers.get(id) ?? watchSubscribers(node, id);
        subscribers.set(id, view);
        return view();
    }

    /** @param {Replies["trace"] | null} reply */
    function results(reply) {
        if (!reply?.messages.length) {
            return empty(
                t("No such message was found. The journal goes back to {time}.", {
                    time: moment(reply?.since ?? null),
                }),
            );
        }
        return [
            reply.more && notice("plain", t("There are more than can be shown here.")),
            reply.messages.map((message) => [tracedCard(message, node), whoHas(message)]),
        ];
    }

    /** @type {[string, string][]} */
    const ways = [
        ["id", t("Message id")],
        ["key", t("Idempotency key")],
        ["name", t("File name")],
        ["properties", t("Property, as name=value")],
    ];
    const view = () => [
        form(
            "form.search",
            search,
            isAdmin() && picker(t("Search by"), ways, typed.by, (by) => Object.assign(typed, { by })),
            searchBox(ways.find(([by]) => by === typed.by)?.[1] ?? "", typed.text, (text) =>
                Object.assign(typed, { text }),
            ),
            h("button.primary", null, t("Trace")),
        ),
        asked.text
            ? loaded(feed, results)
            : empty(t("Find where a message is, or what became of it, starting from {node}.", { node })),
    ];
    return { title: t("Trace a message"), view };
}
