// The list of all nodes, and the summary of one: its alarms, gateways and routes.

import { look } from "../model/api.js";
import { watch } from "../model/feed.js";
import { alarmsOf, backlog, network, sum, watchStatus } from "../model/network.js";
import { t, word } from "../texts/language.js";
import { count, duration, NONE, size } from "../ui/format.js";
import { badge, causeOr, code, loaded, nodeLink, tiles, twoLines } from "../ui/parts.js";
import { href } from "../ui/route.js";
import { figures, tableCard } from "../ui/table.js";
import { troubleCard } from "./alarms.js";

/** @type {(status: Status) => string} */
const linksUp = ({ links }) => `${links.filter((link) => link.state === "up").length} / ${links.length}`;

export function nodesPage() {
    const view = () =>
        tableCard(t("Nodes"), null, {
            id: "nodes",
            rows: [...(network.data?.sites.values() ?? [])],
            key: (site) => site.node,
            none: t("Loading…"),
            columns: [
                {
                    label: t("Node"),
                    value: (site) => site.node,
                    cell: (site) => (site.state === "refused" ? site.node : nodeLink(site.node)),
                },
                {
                    label: t("State"),
                    value: (site) => word(site.condition),
                    cell: (site) => twoLines(badge(site.condition, site.tone), site.problem),
                    kind: "subject",
                },
                figures(t("Last heard"), (site) => site.age_seconds, duration),
                figures(t("Alarms"), (site) => site.alarms.length),
                {
                    label: t("Links up"),
                    cell: ({ status }) => (status ? linksUp(status) : NONE),
                    kind: "figure",
                },
                figures(t("Messages waiting"), ({ status }) => status && backlog(status)),
                figures(t("Free disk"), ({ status }) => status?.free_disk_bytes ?? null, size),
                figures(t("Running for"), ({ status }) => status?.uptime_seconds ?? null, duration),
                { label: t("Version"), value: ({ status }) => status?.version ?? null },
            ],
        });
    return { title: t("Nodes"), view };
}

/** @param {Status} status */
function gateways(status) {
    const rows = [
        ...status.folders.map((one) => ({ ...one, place: one.path, done: one.files })),
        ...status.mllp.map((one) => ({ ...one, place: one.endpoint, done: one.messages })),
    ];
    return (
        rows.length > 0 &&
        tableCard(t("Folders and HL7"), null, {
            id: "gateways",
            rows,
            key: (row) => `${row.role} ${row.place}`,
            none: "",
            columns: [
                { label: t("Kind"), value: (row) => word(row.role) },
                { label: t("Where"), value: (row) => row.place, cell: (row) => code(row.place) },
                { label: t("Address"), value: (row) => row.address },
                figures(t("Handled"), (row) => row.done),
                { label: t("State"), cell: (row) => causeOr(row.waiting, badge(row.state)) },
            ],
        })
    );
}

/** @param {Replies["route.ls"]} reply */
function routesCard({ routes }) {
    return tableCard(t("Routes"), null, {
        id: "routes",
        rows: routes,
        key: (route) => route.destination,
        none: t("This node knows no other."),
        columns: [
            { label: t("Destination"), value: (route) => route.destination },
            { label: t("Next hop"), value: (route) => route.next_hop },
            figures(t("Cost"), (route) => route.cost),
            {
                label: t("Path"),
                cell: (route) => badge(route.cost === null ? "unknown" : route.live ? "up" : "down"),
            },
        ],
    });
}

/** @param {import("../ui/route.js").Route} route */
export function nodePage({ node }) {
    const feed = watchStatus(node);
    const routes = watch(() => look("route.ls", { node }), 5);
    /** @param {Status} status */
    const summary = (status) => [
        tiles([
            {
                label: t("Messages waiting"),
                value: count(backlog(status)),
                note: size(sum(status.queues, (queue) => (queue.type === "event" ? 0 : queue.bytes))),
                href: href("queues", { node }),
            },
            { label: t("Links up"), value: linksUp(status), href: href("links", { node }) },
            { label: t("Free disk"), value: size(status.free_disk_bytes) },
            {
                label: t("Running for"),
                value: duration(status.uptime_seconds),
                note: `Ferry ${status.version}`,
            },
        ]),
        status.alarms.length > 0 && troubleCard("alarms", t("Alarms"), alarmsOf(status)),
        gateways(status),
        feed.error === null && loaded(routes, routesCard),
    ];
    return { title: t("Summary"), view: () => loaded(feed, summary) };
}
