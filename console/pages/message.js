// One message in a queue: its headers, its body as text or in hex, who has it, and where it has been.

import { isAdmin, look, Refusal, session } from "../model/api.js";
import { watch } from "../model/feed.js";
import { t } from "../texts/language.js";
import { asHex, asText, decodeBase64 } from "../ui/bytes.js";
import { h } from "../ui/dom.js";
import { anyValue, count, duration, size } from "../ui/format.js";
import {
    adminButton,
    badge,
    button,
    card,
    code,
    empty,
    facts,
    loaded,
    notice,
    picker,
    tabs,
} from "../ui/parts.js";
import { href } from "../ui/route.js";
import { DEAD_LETTERS, move, purge, retry } from "./queue_actions.js";
import { tracedCard, watchSubscribers } from "./trace.js";

const PIECE_BYTES = 16 * 1024;

/** @type {[string, string][]} */
const CHARSETS = [
    ["utf-8", "UTF-8"],
    ["gb18030", "GB18030"],
    ["big5", "Big5"],
    ["utf-16le", "UTF-16"],
    ["windows-1252", "Latin-1"],
];

/** @param {Message} message */
function headers(message) {
    /** @type {(value: unknown) => string | null} */
    const given = (value) => (value === undefined || value === null ? null : anyValue(value));
    const properties = Object.entries(message.properties);
    return card(
        t("Headers"),
        null,
        facts([
            [t("Id"), code(given(message.id))],
            [t("Origin"), message.origin],
            [t("To"), message.address ?? message.dead_address],
            [t("Reason"), message.dead_reason],
            [t("Topic"), message.topic],
            [t("Subject"), message.subject],
            [t("Content type"), message.content_type],
            [t("Correlation id"), given(message.correlation_id)],
            [t("Reply to"), message.reply_to],
            [t("Group"), message.group],
            [t("Priority"), count(message.priority)],
            [t("Persistent"), message.persistent ? t("Yes") : t("No")],
            [t("Size"), size(message.size)],
            [t("Age"), duration(message.age_seconds)],
            [t("Expires in"), message.ttl_seconds !== null && duration(message.ttl_seconds)],
            [t("Failed deliveries"), count(message.failed_deliveries)],
        ]),
        properties.length > 0 && [
            h("h3", null, t("Properties")),
            facts(properties.map(([name, value]) => [name, anyValue(value)])),
        ],
    );
}

/** @param {Required<import("./queue_actions.js").Selection>} selection */
function bodyCard(selection) {
    const shown = { way: "text", charset: "utf-8", offset: 0 };
    const feed = watch(
        () => look("message.show", { ...selection, offset: shown.offset, length: PIECE_BYTES }),
        Infinity,
    );
    /** @param {number} offset */
    function turn(offset) {
        shown.offset = offset;
        return feed.refresh();
    }
    /** @param {Replies["message.show"]} piece */
    function content({ base64, offset, more }) {
        const bytes = decodeBase64(base64);
        const text = shown.way === "hex" ? asHex(bytes, offset) : asText(bytes, shown.charset);
        return [
            bytes.length > 0
                ? h("pre.body", { key: offset, class: shown.way, tabindex: 0 }, text)
                : empty(t("The body is empty.")),
            (more || offset > 0) &&
                h(
                    "footer",
                    null,
                    h(
                        "small",
                        null,
                        t("Bytes {first} to {last}", {
                            first: count(offset),
                            last: count(offset + bytes.length),
                        }),
                    ),
                    offset > 0 && button(t("Previous"), () => turn(Math.max(0, offset - PIECE_BYTES))),
                    more && button(t("Next"), () => turn(offset + bytes.length)),
                ),
        ];
    }
    /** @type {[string, string][]} */
    const ways = [
        ["text", t("Text")],
        ["hex", t("Hex")],
    ];
    return () => {
        const charset = picker(t("Character set"), CHARSETS, shown.charset, (one) =>
            Object.assign(shown, { charset: one }),
        );
        const way = tabs(ways, shown.way, (one) => Object.assign(shown, { way: one }));
        return card(t("Body"), [shown.way === "text" && charset, way], loaded(feed, content));
    };
}

/**
 * @param {string} node
 * @param {Message} message
 */
function journey(node, { id, topic }) {
    if (typeof id !== "string") {
        return () => null;
    }
    // The node that serves the console can ask more nodes than one that it manages.
    const asked = session?.node ?? node;
    const traced = watch(() => look("trace", { node: asked, id }), 5);
    const subscribers = topic ? watchSubscribers(node, id) : null;
    return () => [
        subscribers?.(),
        loaded(traced, ({ messages }) => messages.map((one) => tracedCard(one, asked))),
    ];
}

/** @param {import("../ui/route.js").Route} route */
export function messagePage({ node, query }) {
    const selection = { node, queue: query.get("queue") ?? "", id: query.get("id") ?? "" };
    const heading = {
        title: t("Message"),
        parent: { title: selection.queue, href: href("queue", { node, queue: selection.queue }) },
    };
    if (!isAdmin()) {
        return { ...heading, view: () => empty(t("Only an admin may see a message's content.")) };
    }
    const feed = watch(async () => (await look("message.show", { ...selection, length: 1 })).message, 3);
    const body = bodyCard(selection);
    /** @type {(() => import("../ui/dom.js").View) | undefined} made once the message's own id is known */
    let story;
    /** @param {Message} message */
    const present = (message) => [
        h(
            "div.toolbar",
            null,
            badge(message.state),
            h(
                "div.tools",
                null,
                selection.queue === DEAD_LETTERS &&
                    adminButton(t("Retry"), () => retry(selection), "primary"),
                adminButton(t("Move"), () => move(selection)),
                adminButton(t("Delete"), () => purge(selection), "danger"),
            ),
        ),
        h("div.pair.uneven", null, headers(message), body()),
    ];
    function view() {
        story ??= feed.data ? journey(node, feed.data) : undefined;
        const gone = feed.error instanceof Refusal && feed.error.code === "not-found";
        return [
            gone ? notice("plain", t("This message is no longer in the queue.")) : loaded(feed, present),
            story?.(),
        ];
    }
    return { ...heading, view };
}
