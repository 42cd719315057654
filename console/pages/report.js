// One day's messages, counted for each origin and queue.

import { look } from "../model/api.js";
import { watch } from "../model/feed.js";
import { t } from "../texts/language.js";
import { h, valueIn } from "../ui/dom.js";
import { loaded, notice } from "../ui/parts.js";
import { remember } from "../ui/route.js";
import { figures, tableCard } from "../ui/table.js";

/** @param {Replies["report"]} report */
function counts({ day, rows, more }) {
    return [
        more && notice("plain", t("There are more than can be shown here.")),
        tableCard(t("Messages accepted on {day}", { day }), null, {
            id: "report",
            rows,
            key: (row) => `${row.origin} ${row.queue} ${row.destination}`,
            none: t("No message was accepted on that day."),
            columns: [
                { label: t("Origin"), value: (row) => row.origin },
                { label: t("Queue"), value: (row) => `${row.queue}@${row.destination}` },
                figures(t("Accepted"), (row) => row.accepted),
                figures(t("Arrived"), (row) => row.arrived),
                figures(t("Consumed"), (row) => row.consumed),
                figures(t("Dead letters"), (row) => row.dead),
                figures(t("Removed"), (row) => row.removed),
                figures(t("Pending"), (row) => row.pending),
            ],
        }),
    ];
}

/** @param {import("../ui/route.js").Route} route */
export function reportPage({ node, query }) {
    let day = query.get("day") ?? "";
    const feed = watch(() => look("report", { node, day }), 30);
    /** @param {Event} event */
    function onchange(event) {
        day = valueIn(event);
        remember({ day });
        return feed.restart();
    }
    const view = () => [
        h(
            "label.search",
            null,
            t("Day"),
            h("input", { type: "date", value: day || feed.data?.day, onchange }),
        ),
        loaded(feed, counts),
    ];
    return { title: t("Daily report"), view };
}
