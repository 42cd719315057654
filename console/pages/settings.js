// The settings that are in force on a node, and where each came from.

import { change, look } from "../model/api.js";
import { watch } from "../model/feed.js";
import { t, word } from "../texts/language.js";
import { openDialog } from "../ui/dialog.js";
import { adminButton, badge, code, loaded, notice } from "../ui/parts.js";
import { outcomeOf } from "../ui/settings_form.js";
import { tableCard } from "../ui/table.js";

/** @param {string} node */
function reload(node) {
    openDialog({
        title: t("Reload the node file of {node}?", { node }),
        text: t("The node applies what has changed in its file. A wrong file changes nothing."),
        verb: t("Reload"),
        async submit() {
            const changed = await change("reload", { node });
            return outcomeOf(
                changed,
                t("Settings changed: {count}", { count: changed.changes?.length ?? 0 }),
            );
        },
    });
}

/** @param {import("../ui/route.js").Route} route */
export function settingsPage({ node }) {
    const feed = watch(() => look("config.show", { node }), 10);
    /** @param {Replies["config.show"]} reply */
    const list = ({ values, needs_restart: keys }) => [
        keys.length > 0 && notice("warning", t("These take a restart: {keys}", { keys: keys.join(", ") })),
        tableCard(
            t("Settings"),
            adminButton(t("Reload"), () => reload(node)),
            {
                id: "settings",
                rows: values,
                key: (row) => row.key,
                none: "",
                columns: [
                    { label: t("Key"), value: (row) => row.key, cell: (row) => code(row.key) },
                    { label: t("Value"), value: (row) => row.value },
                    {
                        label: t("Source"),
                        value: (row) => word(`source ${row.source}`),
                        cell: (row) => badge(`source ${row.source}`),
                        kind: "narrow",
                    },
                ],
            },
        ),
    ];
    return { title: t("Settings"), view: () => loaded(feed, list) };
}
