// Draws the network: links by their state and traffic, and nodes by their worst alarm.

import { word } from "../texts/language.js";
import { h } from "../ui/dom.js";
import { speed } from "../ui/format.js";
import { Labels } from "./labels.js";

/** @typedef {import("../model/network.js").Site} Site */
/** @typedef {import("../model/network.js").Edge} Edge */
/** @typedef {{site: Site, x: number, y: number, radius: number, hub: boolean, parent: string | null}} Dot */

/**
 * @typedef {object} Scene
 * @property {import("../model/network.js").Network} whole
 * @property {Map<string, import("./layout.js").Place>} places
 * @property {import("./camera.js").Camera} camera
 * @property {string} chosen
 * @property {Set<string> | null} found by the search; null if there is none
 * @property {(node: string) => void} choose
 */

// Heartbeats and the console's own questions stay below this many bytes a second.
const BUSY_RATE = 1500;
// Beyond this many nodes, spare links show only for the chosen node, and leaves are no stops of the Tab key.
const CROWD = 40;

/**
 * @param {Edge} edge
 * @param {Dot} a
 * @param {Dot} b
 * @param {boolean} spare
 */
function drawEdge(edge, a, b, spare) {
    const rate = edge.forth + edge.back;
    const [from, to] = edge.forth >= edge.back ? [a, b] : [b, a];
    // A spare link bows, so that it does not pass for one through the nodes between its ends.
    const bow = spare ? `Q${(a.x + b.x) / 2 + (b.y - a.y) / 7} ${(a.y + b.y) / 2 - (b.x - a.x) / 7} ` : "L";
    const d = `M${from.x} ${from.y}${bow}${to.x} ${to.y}`;
    const busy = edge.state === "up" && rate >= BUSY_RATE;
    const width = busy ? Math.min(7, 2.5 + Math.log10(rate / BUSY_RATE)).toFixed(1) : null;
    const [one, other] = edge.ends;
    return h(
        "g.edge",
        {
            key: edge.ends.join(),
            class: `${edge.state}${busy ? " busy" : ""}`,
            "data-ends": edge.ends.join(" "),
        },
        h(
            "title",
            null,
            `${word(edge.state)}\n${one} → ${other}: ${speed(edge.forth)}\n${other} → ${one}: ${speed(edge.back)}`,
        ),
        h("path.wire", { d, "stroke-width": width ?? 1.5 }),
        busy && h("path.flow", { d }),
    );
}

/**
 * @param {Dot} dot
 * @param {Scene} scene
 */
function drawDot({ site, x, y, radius, hub }, { whole, chosen, found, choose }) {
    const { node, tone } = site;
    const label = `${node}: ${word(site.condition)}`;
    const classes = [tone, hub && "hub", node === chosen && "chosen", found && !found.has(node) && "faded"];
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
        if (event.key === "Enter" || event.key === " ") {
            event.preventDefault();
            choose(node);
        }
    };
    const square = { x: -radius, y: -radius, width: 2 * radius, height: 2 * radius, rx: radius / 3 };
    return h(
        "g.dot",
        {
            key: node,
            class: classes.filter(Boolean).join(" "),
            transform: `translate(${x} ${y})`,
            role: "button",
            tabindex: hub || whole.sites.size <= CROWD ? 0 : -1,
            "aria-label": label,
            "data-node": node,
            onclick: () => choose(node),
            onkeydown,
        },
        h("title", null, label),
        h("circle.halo", { r: radius + (hub ? 8 : 5) }),
        hub ? h("rect.body", square) : h("circle.body", { r: radius }),
        site.alarms.length > 0 && radius >= 6 && h("text.mark", { y: 4 }, "!"),
    );
}

/**
 * @param {Dot[]} dots those in view
 * @param {{edge: Edge, a: Dot, b: Dot, spare: boolean}[]} lines
 * @param {Scene} scene
 */
function drawLabels(dots, lines, { whole, chosen, found, camera }) {
    const labels = new Labels(dots);
    /** @type {(dot: Dot) => number} */
    const weight = ({ site, hub }) =>
        [site.node === chosen, found?.has(site.node), hub, site.alarms.length > 0, true].findIndex(Boolean);
    const roomy = whole.sites.size <= CROWD || camera.scale >= 0.8;
    const named = dots.filter((dot) => roomy || weight(dot) < 4).sort((a, b) => weight(a) - weight(b));
    const names = named.map((dot) => {
        const { node } = dot.site;
        const at = labels.place(node, dot, dot.hub || node === chosen);
        return at && h("text.name", { key: node, class: dot.hub && "hub", x: at.x, y: at.y + 4 }, node);
    });
    const rates = lines.map(({ edge, a, b, spare }) => {
        const rate = edge.forth + edge.back;
        const shown =
            !spare && edge.state === "up" && rate >= BUSY_RATE && Math.hypot(a.x - b.x, a.y - b.y) > 90;
        const middle = { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, radius: 2 };
        const at = shown && labels.place(speed(rate), middle, false);
        return at && h("text.rate", { key: edge.ends.join(), x: at.x, y: at.y + 4 }, speed(rate));
    });
    return h("g.labels", { "aria-hidden": "true" }, rates, names);
}

/** @param {Scene} scene */
export function drawNetwork(scene) {
    const { whole, places, camera, chosen } = scene;
    const leaf = Math.max(3.5, Math.min(9, camera.scale * 13));
    /** @type {Map<string, Dot>} */
    const dots = new Map();
    for (const [name, site] of whole.sites) {
        const place = places.get(name);
        if (place) {
            const radius = place.hub ? leaf + 3.5 : leaf + (site.alarms.length > 0 && leaf < 6 ? 1 : 0);
            dots.set(name, { ...place, ...camera.onScreen(place), site, radius });
        }
    }
    const lines = whole.edges.flatMap((edge) => {
        const [a, b] = edge.ends.map((name) => dots.get(name));
        if (!a || !b) {
            return [];
        }
        const spare = a.parent !== b.site.node && b.parent !== a.site.node;
        const inUse = edge.forth + edge.back >= BUSY_RATE;
        const hidden =
            spare && dots.size > CROWD && !(a.hub && b.hub) && !inUse && !edge.ends.includes(chosen);
        return hidden ? [] : [{ edge, a, b, spare }];
    });
    const all = [...dots.values()];
    const inView = all.filter(({ x, y }) => x > 0 && y > 0 && x < camera.width && y < camera.height);
    return [
        lines.map(({ edge, a, b, spare }) => drawEdge(edge, a, b, spare)),
        all.map((dot) => drawDot(dot, scene)),
        drawLabels(inView, lines, scene),
    ];
}
