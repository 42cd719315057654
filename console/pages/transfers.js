// What is on its way between nodes: how far it has come, how long it will take, or why it waits.

import { incomingRate, streamRate } from "../model/history.js";
import { liveStatuses, network } from "../model/network.js";
import { t } from "../texts/language.js";
import { h } from "../ui/dom.js";
import { count, duration, NONE, size, speed } from "../ui/format.js";
import { badge, causeOr, link, nodeLink, twoLines } from "../ui/parts.js";
import { figures, tableCard } from "../ui/table.js";

/**
 * `size` and `arrived` are of the message at the front, and `bytes` of all. Only the origin knows the rest.
 * @typedef {object} Transfer
 * @property {string} origin
 * @property {string} address
 * @property {number} size
 * @property {number} arrived
 * @property {number} bytes
 * @property {number | null} rate
 * @property {{queue: string, stream: Stream}} [source]
 */

/**
 * @param {string} node
 * @param {Queue} queue
 * @returns {Transfer[]}
 */
export function transfersOf(node, queue) {
    return queue.streams.map((stream) => ({
        origin: node,
        address: stream.address,
        size: stream.oldest_size,
        arrived: stream.oldest_arrived_bytes,
        bytes: stream.bytes,
        rate: streamRate(node, stream),
        source: { queue: queue.name, stream },
    }));
}

/** @type {(transfer: Transfer) => number | null} */
const timeLeft = ({ bytes, arrived, rate }) => (rate ? (bytes - arrived) / rate : null);

/** @param {Transfer} transfer */
function progress({ size: whole, arrived }) {
    const percent = Math.floor((100 * arrived) / Math.max(1, whole));
    return twoLines(
        h("progress", { max: 100, value: percent, "aria-label": t("Progress") }),
        `${size(arrived)} / ${size(whole)} · ${percent}%`,
    );
}

/** @param {Transfer[]} rows */
export function transfersCard(rows) {
    /** @param {Transfer} transfer */
    const way = ({ source }) =>
        source &&
        t("By way of {hop}, priority {priority}", {
            hop: source.stream.next_hop ?? NONE,
            priority: source.stream.priority,
        });
    return tableCard(t("On their way"), null, {
        id: "transfers",
        rows,
        key: (row) => `${row.origin} ${row.address} ${row.source?.stream.priority}`,
        none: t("Nothing is on its way between nodes."),
        columns: [
            {
                label: t("From"),
                value: (row) => row.origin,
                cell: ({ origin, source }) =>
                    source ? link(origin, "queue", { node: origin, queue: source.queue }) : origin,
                kind: "narrow",
            },
            { label: t("To"), value: (row) => row.address, cell: (row) => twoLines(row.address, way(row)) },
            {
                ...figures(t("Messages"), (row) => row.bytes),
                cell: (row) => twoLines(count(row.source?.stream.depth), size(row.bytes)),
            },
            { label: t("Progress"), cell: progress, kind: "narrow" },
            figures(t("Rate"), (row) => row.rate, speed),
            figures(t("Time left"), timeLeft, duration),
            {
                label: t("State"),
                cell: (row) => causeOr(row.source?.stream.waiting ?? null, badge("sending")),
                kind: "subject",
            },
        ],
    });
}

/** @param {Status[]} statuses */
function relayedCard(statuses) {
    const rows = statuses.flatMap(({ node, relayed }) => relayed.map((one) => ({ ...one, node })));
    return tableCard(t("Passing through relays"), null, {
        id: "relayed",
        rows,
        key: (row) => `${row.node} ${row.origin} ${row.address} ${row.priority}`,
        none: t("No relay holds a part of another node's messages."),
        columns: [
            { label: t("Relay"), value: (row) => row.node, cell: (row) => nodeLink(row.node) },
            { label: t("From"), value: (row) => row.origin },
            { label: t("To"), value: (row) => row.address },
            { label: t("Next hop"), value: (row) => row.next_hop },
            figures(t("Size"), (row) => row.bytes, size),
            { label: t("State"), cell: (row) => causeOr(row.waiting, badge("sending")), kind: "subject" },
        ],
    });
}

export function transfersPage() {
    function view() {
        const statuses = network.data ? liveStatuses(network.data) : [];
        const seen = new Set(statuses.map((status) => status.node));
        const outgoing = statuses.flatMap(({ node, queues }) =>
            queues.flatMap((queue) => transfersOf(node, queue)),
        );
        // What comes from a node that does not report here is known from its destination.
        const incoming = statuses.flatMap(({ node, incoming: parts }) =>
            parts
                .filter((part) => !seen.has(part.origin))
                .map((part) => ({
                    origin: part.origin,
                    address: `${part.queue}@${node}`,
                    size: part.size,
                    arrived: part.received_bytes,
                    bytes: part.size,
                    rate: incomingRate(node, part),
                })),
        );
        return [transfersCard([...outgoing, ...incoming]), relayedCard(statuses)];
    }
    return { title: t("Transfers"), view };
}
