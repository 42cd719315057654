// Figures over time: a chart with axes, and a line small enough for a table's cell.

import { CHART_SECONDS } from "../model/history.js";
import { t } from "../texts/language.js";
import { h } from "./dom.js";
import { moment } from "./format.js";

/** @typedef {import("../model/history.js").Curve} Curve */

const WIDTH = 540;
const HEIGHT = 132;
const PLOT = { left: 52, right: WIDTH - 8, top: 8, bottom: HEIGHT - 22 };

/**
 * The time that is shown grows in steps, so that a young chart is not one sliver.
 * @param {Curve} points
 */
function timeSpan(points) {
    const end = Math.max(...points.map((point) => point.time));
    const known = end - Math.min(...points.map((point) => point.time));
    const seconds = [60, 120, 300, 600].find((step) => step >= known) ?? CHART_SECONDS;
    return { start: end - seconds, seconds };
}

/**
 * The least round number that holds them all, and whose half is round too.
 * @param {Curve} points
 */
function ceiling(points) {
    const most = Math.max(2, ...points.map((point) => point.value));
    const unit = 10 ** Math.floor(Math.log10(most));
    return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= most) ?? 10);
}

/**
 * @param {Curve} curve
 * @param {Curve} all that share its axes
 * @param {typeof PLOT} plot
 */
function drawCurve(curve, all, { left, right, top, bottom }) {
    const { start, seconds } = timeSpan(all);
    const most = ceiling(all);
    const points = curve.map(({ time, value }) => [
        (left + (Math.max(0, time - start) / seconds) * (right - left)).toFixed(1),
        (bottom - (value / most) * (bottom - top)).toFixed(1),
    ]);
    const line = `M${points.join("L")}`;
    return (
        points.length > 1 && [
            h("path.area", { d: `${line}V${bottom}H${points[0][0]}z` }),
            h("path.line", { d: line }),
        ]
    );
}

/**
 * @param {string} title
 * @param {{label: string, curve: Curve}[]} series one or two
 * @param {(value: number | undefined) => string} format
 */
export function chart(title, series, format) {
    const all = series.flatMap(({ curve }) => curve);
    const legend = series.map(({ label, curve }, index) =>
        h("span.key", { class: `series-${index}` }, label, h("b", null, format(curve.at(-1)?.value))),
    );
    const header = h("header", null, h("h2", null, title), h("div.tools", null, legend));
    if (series[0].curve.length < 2) {
        return h("section.card.chart", null, header, h("p.empty", null, t("Collecting figures…")));
    }
    const { start, seconds } = timeSpan(all);
    const axes = [0, 0.5, 1].map((part) => {
        const y = PLOT.bottom - part * (PLOT.bottom - PLOT.top);
        const x = PLOT.left + part * (PLOT.right - PLOT.left);
        const time = moment((start + part * seconds) * 1000).slice(11);
        return [
            h("path.grid", { d: `M${PLOT.left} ${y}H${PLOT.right}` }),
            h("text", { x: PLOT.left - 8, y: y + 4, "text-anchor": "end" }, format(part * ceiling(all))),
            h("text", { x, y: HEIGHT - 4, "text-anchor": ["start", "middle", "end"][part * 2] }, time),
        ];
    });
    const curves = series.map(({ curve }, index) =>
        h("g", { class: `series-${index}` }, drawCurve(curve, all, PLOT)),
    );
    const picture = h(
        "svg",
        { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
        axes,
        curves,
    );
    return h("section.card.chart", null, header, picture);
}

/** @param {Curve} curve */
export function sparkline(curve) {
    return h(
        "svg.sparkline.series-0",
        { viewBox: "0 0 88 22", "aria-hidden": "true" },
        drawCurve(curve, curve, { left: 1, right: 87, top: 2, bottom: 20 }),
    );
}
