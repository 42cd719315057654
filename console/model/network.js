// The whole network, put together from each node's own status: its nodes, the links between them, its alarms.

import { look } from "./api.js";
import { Feed, watch } from "./feed.js";
import { linkRates, record } from "./history.js";

/**
 * A node that does not let this one manage it is known only by its neighbours' links.
 * @typedef {NodeReport & {alarms: NodeAlarm[], condition: string, tone: Tone}} Site
 * @typedef {Cause & {node: string, subject: string, level?: Alarm["level"]}} Trouble
 * @typedef {Alarm & {node: string}} NodeAlarm
 * @typedef {{ends: [string, string], state: string, cost: number, forth: number, back: number}} Edge
 * @typedef {{home: string, sites: Map<string, Site>, edges: Edge[], alarms: NodeAlarm[]}} Network
 */

// Of what a link's two ends say, the later in this list counts.
const LINK_STATES = ["unknown", "up", "idle", "connecting", "down", "stopped"];

export const byName = new Intl.Collator("en", { numeric: true }).compare;

/** @type {Feed<Network>} */
export const network = new Feed(async () => {
    const { nodes } = await look("status.all");
    for (const report of nodes) {
        if (report.status) {
            record(report.status, report.age_seconds ?? 0);
        }
    }
    // The answer grows with the network.
    network.seconds = Math.max(2, nodes.length / 40);
    return assemble(nodes);
}, 2);

/**
 * @param {NodeReport[]} reports the first is of the node that serves the console
 * @returns {Network}
 */
function assemble(reports) {
    const edges = joinLinks(reports);
    const known = new Map(reports.map((report) => [report.node, report]));
    for (const node of edges.flatMap((edge) => edge.ends)) {
        if (!known.has(node)) {
            known.set(node, { node, state: "refused", age_seconds: null, problem: null, status: null });
        }
    }
    const sites = [...known.values()]
        .sort((a, b) => byName(a.node, b.node))
        .map((report) => siteOf(report, edges));
    const alarms = sites.flatMap((site) => site.alarms);
    alarms.sort((a, b) => Number(b.level === "error") - Number(a.level === "error"));
    return { home: reports[0].node, sites: new Map(sites.map((site) => [site.node, site])), edges, alarms };
}

/**
 * @param {NodeReport} report
 * @param {Edge[]} edges
 * @returns {Site}
 */
function siteOf(report, edges) {
    const { node, state, status } = report;
    let condition = `node ${state}`;
    /** @type {NodeAlarm[]} */
    let alarms = [];
    if (state === "live" && status) {
        alarms = alarmsOf(status);
        condition = alarms.length > 0 ? "alarmed" : condition;
    } else if (
        state === "unreachable" &&
        edges.some((edge) => edge.state === "idle" && edge.ends.includes(node))
    ) {
        condition = "node asleep";
    } else if (state === "unreachable") {
        const why = report.problem ?? "";
        const advice = "check that the node runs, and that the links toward it are up";
        alarms = [{ node, level: "error", code: "node-unreachable", subject: node, why, advice }];
    }
    const worst = alarms.find((alarm) => alarm.level === "error") ?? alarms[0];
    return { ...report, alarms, condition, tone: worst?.level ?? (state === "live" ? "good" : "plain") };
}

/**
 * Each with the code of the wait that it stems from, which tells more than its own.
 * @param {Status} status
 * @returns {NodeAlarm[]}
 */
export function alarmsOf(status) {
    const waits = waitsOf(status);
    return status.alarms.map((alarm) => ({
        ...alarm,
        node: status.node,
        because: waits.find((wait) => wait.why === alarm.why)?.code,
    }));
}

/** @param {NodeReport[]} reports */
function joinLinks(reports) {
    /** @type {Map<string, Edge>} */
    const edges = new Map();
    for (const { node, state, status } of reports) {
        for (const link of status?.links ?? []) {
            /** @type {[string, string]} */
            const ends = node < link.peer ? [node, link.peer] : [link.peer, node];
            const edge = edges.get(ends.join()) ?? { ends, state: "unknown", cost: 0, forth: 0, back: 0 };
            edges.set(ends.join(), edge);
            edge.cost = Math.max(edge.cost, link.cost);
            if (state === "live") {
                const { sent, received } = linkRates(node, link.peer);
                edge.forth = Math.max(edge.forth, (node === ends[0] ? sent : received) ?? 0);
                edge.back = Math.max(edge.back, (node === ends[0] ? received : sent) ?? 0);
                if (LINK_STATES.indexOf(link.state) > LINK_STATES.indexOf(edge.state)) {
                    edge.state = link.state;
                }
            }
        }
    }
    return [...edges.values()].sort((a, b) => byName(a.ends.join(), b.ends.join()));
}

/**
 * The statuses that are current.
 * @param {Network} whole
 */
export function liveStatuses(whole) {
    return [...whole.sites.values()].flatMap(({ state, status }) =>
        state === "live" && status ? [status] : [],
    );
}

/**
 * A node's status for the page that is shown. Until it comes, or if it does not, the last known one stands in.
 * @param {string} node
 */
export function watchStatus(node) {
    const feed = watch(async () => {
        const status = await look("status", { node });
        record(status, 0);
        return status;
    });
    feed.data = network.data?.sites.get(node)?.status ?? null;
    return feed;
}

/**
 * Events are not waiting for anyone.
 * @param {Status} status
 */
export function backlog(status) {
    return sum(status.queues, (queue) => (queue.type === "event" ? 0 : queue.depth));
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} value
 */
export function sum(items, value) {
    return items.reduce((total, item) => total + value(item), 0);
}

/**
 * All that is held back on a node.
 * @param {Status} status
 * @returns {Trouble[]}
 */
export function waitsOf({ node, queues, links, folders, mllp, relayed }) {
    /** @type {(subject: string, one: {waiting: Cause | null}) => Trouble[]} */
    const wait = (subject, { waiting }) => (waiting ? [{ ...waiting, node, subject }] : []);
    return [
        ...queues.flatMap((queue) => [queue, ...queue.streams].flatMap((one) => wait(queue.name, one))),
        ...links.flatMap((one) => wait(one.peer, one)),
        ...folders.flatMap((one) => wait(one.path, one)),
        ...mllp.flatMap((one) => wait(one.endpoint, one)),
        ...relayed.flatMap((one) => wait(`${one.origin} → ${one.address}`, one)),
    ];
}
