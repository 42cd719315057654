// What an admin can do to a queue and to its messages.

import { act, change } from "../model/api.js";
import { t, word } from "../texts/language.js";
import { attempt, openDialog } from "../ui/dialog.js";
import { count } from "../ui/format.js";
import { href } from "../ui/route.js";
import { openSettings, outcomeOf } from "../ui/settings_form.js";

export const DEAD_LETTERS = "sys.dead-letters";

/** @typedef {import("../ui/settings_form.js").Key} Key */

/** @type {(names: string[]) => [string, string][]} */
const options = (names) => names.map((name) => [name, word(name)]);

/** @type {Key["item"]} */
const weightedMember = {
    write: (item) =>
        typeof item === "string" || Array.isArray(item)
            ? String(item)
            : `${item.address} ${item.weight ?? 1}`,
    read(line) {
        const [, address, weight] = /^(\S+)\s+(.*)$/.exec(line) ?? [];
        return weight ? { address, weight } : line;
    },
};

/**
 * @param {string} [fixedType] of a queue that exists
 * @returns {Key[]}
 */
function queueKeys(fixedType) {
    /** @type {(types: string, key: Key) => Key} */
    const only = (types, key) => ({
        ...key,
        when: (values) => types.split(" ").includes(fixedType ?? values.type),
    });
    /** @type {(types: string, name: string, label: string, example: string) => Key} */
    const limit = (types, name, label, example) =>
        only(types, { name, label, example: t("No limit, or e.g. {example}", { example }) });
    const policies = ["round-robin", "weighted", "least-backlog", "hash", "failover", "all"];
    const whenFull = ["block", "reject", "drop-oldest", "drop-lowest-priority"];
    return [
        ...(fixedType
            ? []
            : [
                  {
                      name: "type",
                      label: t("Type"),
                      options: options(["local", "remote", "cluster", "event"]),
                  },
              ]),
        only("remote", { name: "target", label: t("Target"), example: "results@centre", required: true }),
        only("cluster", { name: "policy", label: t("Policy"), options: options(policies) }),
        only("cluster", {
            name: "members",
            label: t("Members"),
            kind: "lines",
            hint: t("One on each line. A weight may follow: intake@dc1 3"),
            item: weightedMember,
            required: true,
        }),
        only("event", {
            name: "events",
            label: t("Events"),
            kind: "lines",
            hint: t("One pattern on each line, such as link.*"),
        }),
        limit("local transmit", "max_messages", t("Most messages"), "100000"),
        only("event", { name: "max_messages", label: t("Most messages"), example: "10000" }),
        limit("local transmit event", "max_bytes", t("Most bytes"), "50GiB"),
        limit("local transmit", "max_message_size", t("Largest message"), "4GiB"),
        only("local transmit", { name: "when_full", label: t("When full"), options: options(whenFull) }),
        limit("local transmit event", "max_age", t("Messages expire after"), "30d"),
        limit("local", "max_deliveries", t("Most failed deliveries"), "10"),
        only("local transmit", { name: "depth_high", label: t("Warn at this depth") }),
        only("local transmit", { name: "depth_low", label: t("End the warning at this depth") }),
        limit("local transmit remote cluster", "max_senders", t("Most senders"), "50"),
        limit("local event", "max_receivers", t("Most receivers"), "50"),
        only("local remote cluster", {
            name: "from",
            label: t("Nodes that may send to it"),
            kind: "lines",
            hint: t("One name or pattern on each line. Empty admits every node, and [] none."),
        }),
    ];
}

/**
 * @param {string} node
 * @param {Queue} [queue] without it, one is added
 */
export function editQueue(node, queue) {
    const own = [{ name: "queue", label: t("Name"), required: true }];
    const title = queue
        ? t("Edit {name} on {node}", { name: queue.name, node })
        : t("Add a queue on {node}", { node });
    return openSettings(
        title,
        { noun: "queue", member: "queue", own, keys: queueKeys(queue?.type) },
        node,
        queue?.name,
    );
}

/**
 * @param {string} node
 * @param {Queue} queue
 */
export function removeQueue(node, { name, depth }) {
    const label = t("Also delete its messages for good ({count})", { count: count(depth) });
    openDialog({
        title: t("Delete {name} on {node}?", { name, node }),
        text: t(
            "Applications can then no longer use this queue, and other nodes' messages for it will wait.",
        ),
        fields: depth > 0 ? [{ name: "force", label, kind: "tick" }] : [],
        verb: t("Delete"),
        danger: true,
        async submit(values) {
            const changed = await change("queue.rm", { node, queue: name, force: values.force === "true" });
            location.assign(href("queues", { node }));
            return outcomeOf(changed, t("Deleted {name} on {node}.", { name, node }));
        },
    });
}

/**
 * @param {string} node
 * @param {Queue} queue
 */
export function switchQueue(node, { name, stopped }) {
    const submit = async () => {
        await act(stopped ? "queue.start" : "queue.stop", { node, queue: name });
        return stopped
            ? t("Started {name} on {node}.", { name, node })
            : t("Stopped {name} on {node}.", { name, node });
    };
    if (stopped) {
        return attempt(submit);
    }
    return openDialog({
        title: t("Stop {name} on {node}?", { name, node }),
        text: t("It goes on taking messages, but hands none out until it is started."),
        verb: t("Stop"),
        danger: true,
        submit,
    });
}

/**
 * @param {Tally} tally
 * @param {string} done
 */
function tallyOutcome(tally, done) {
    const remarks = [
        tally.held > 0 && t("Left, since a receiver has them: {count}", { count: tally.held }),
        tally.may_have_arrived > 0 &&
            t("May have reached another node already: {count}", { count: tally.may_have_arrived }),
        tally.refused > 0 && t("Left, since they could not be sent: {count}", { count: tally.refused }),
        tally.problem,
    ].filter(Boolean);
    return remarks.length > 0 || tally.done === 0 ? { warning: [done, ...remarks].join("\n") } : done;
}

/** @typedef {{node: string, queue: string, id?: string}} Selection without an id, all of the queue's messages */

/** @param {Selection} selection */
function narrowing({ id }) {
    const hint = t("Empty means every message. For example: ward = 'ICU'");
    return id ? [] : [{ name: "selector", label: t("Only those that match"), hint }];
}

/**
 * @param {Selection} selection
 * @param {import("../ui/dialog.js").Values} values
 */
function narrowed(selection, values) {
    return { ...selection, selector: values.selector?.trim() || undefined };
}

/** @type {() => import("../ui/dialog.js").Field} */
const forcing = () => ({
    name: "force",
    kind: "tick",
    label: t("Also those that may have arrived already, and so may arrive twice"),
});

/** @param {Selection} selection */
export function purge(selection) {
    const { node, queue: name, id } = selection;
    openDialog({
        title: id ? t("Delete this message?") : t("Purge {name} on {node}?", { name, node }),
        text: t("What is deleted cannot be brought back."),
        fields: narrowing(selection),
        verb: id ? t("Delete") : t("Purge"),
        danger: true,
        async submit(values) {
            const tally = await act("queue.purge", narrowed(selection, values));
            return tallyOutcome(tally, t("Messages deleted: {count}", { count: count(tally.done) }));
        },
    });
}

/** @param {Selection} selection */
export function retry(selection) {
    openDialog({
        title: selection.id ? t("Send this dead letter again?") : t("Send the dead letters again?"),
        text: t("A dead letter goes to the address that it was for."),
        fields: [...narrowing(selection), forcing()],
        verb: t("Retry"),
        async submit(values) {
            const tally = await act("queue.retry", {
                ...narrowed(selection, values),
                force: values.force === "true",
            });
            return tallyOutcome(tally, t("Messages sent again: {count}", { count: count(tally.done) }));
        },
    });
}

/** @param {Selection} selection */
export function move(selection) {
    const { node, queue: name, id } = selection;
    openDialog({
        title: id ? t("Move this message?") : t("Move the messages of {name} on {node}?", { name, node }),
        fields: [
            { name: "to", label: t("To"), example: "results@centre", required: true },
            ...narrowing(selection),
            forcing(),
        ],
        verb: t("Move"),
        async submit(values) {
            const where = { to: values.to.trim(), force: values.force === "true" };
            const tally = await act("queue.move", { ...narrowed(selection, values), ...where });
            return tallyOutcome(tally, t("Messages moved: {count}", { count: count(tally.done) }));
        },
    });
}
