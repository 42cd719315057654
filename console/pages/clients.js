// Who is connected to a node.

import { act, isAdmin, look } from "../model/api.js";
import { watch } from "../model/feed.js";
import { t, word } from "../texts/language.js";
import { openDialog } from "../ui/dialog.js";
import { duration, moment, NONE } from "../ui/format.js";
import { button, loaded, notice, twoLines } from "../ui/parts.js";
import { actions, tableCard } from "../ui/table.js";

/**
 * @param {string} node
 * @param {Client} client
 */
function disconnect(node, { id, user, address }) {
    const name = user ? `${user} (${address})` : address;
    openDialog({
        title: t("Disconnect {name}?", { name }),
        text: t("Messages that it has not acknowledged are delivered again. It may connect again at once."),
        verb: t("Disconnect"),
        danger: true,
        submit: () => act("client.disconnect", { node, id }).then(() => t("Disconnected {name}.", { name })),
    });
}

/** @param {import("../ui/route.js").Route} route */
export function clientsPage({ node }) {
    const feed = watch(() => look("client.ls", { node }));
    /** @param {Replies["client.ls"]} reply */
    const list = ({ clients, total }) => [
        total > clients.length && notice("plain", t("There are more than can be shown here.")),
        tableCard(t("Connections"), null, {
            id: "clients",
            rows: clients,
            key: (client) => String(client.id),
            none: t("No application is connected."),
            columns: [
                { label: t("User"), value: (client) => client.user },
                {
                    label: t("Address"),
                    value: (client) => client.address,
                    cell: (client) => twoLines(client.address, word(`protocol ${client.protocol}`)),
                },
                {
                    label: t("Program"),
                    value: (client) => client.program,
                    cell: (client) => twoLines(client.program ?? NONE, client.client_id),
                },
                {
                    label: t("Since"),
                    value: (client) => client.since,
                    cell: (client) => twoLines(moment(client.since), duration(client.age_seconds)),
                    kind: "narrow",
                },
                { label: t("Sends to"), value: (client) => client.sends_to.join(", ") || null },
                { label: t("Receives from"), value: (client) => client.receives_from.join(", ") || null },
                isAdmin() &&
                    actions((client) => button(t("Disconnect"), () => disconnect(node, client), "danger")),
            ],
        }),
    ];
    return { title: t("Clients"), view: () => loaded(feed, list) };
}
