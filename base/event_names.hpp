// Every event that a node can raise, as docs/events.md describes them. An event queue's patterns are checked
// against this list, so that a misspelt one is refused and does not silently match nothing.
#pragma once

#include <array>

namespace ferry {

// clang-format off
inline constexpr std::array event_names{
    "client.connected",
    "client.disconnected",
    "client.refused",
    "cluster.moved",
    "config.changed",
    "config.needs_restart",
    "config.overruled",
    "config.refused",
    "config.rolled_back",
    "disk.full",
    "disk.low",
    "disk.ok",
    "folder.returned",
    "folder.stuck",
    "folder.uncleared",
    "folder.unplaced",
    "folder.unsent",
    "folder.vanished",
    "link.down",
    "link.started",
    "link.stopped",
    "link.up",
    "message.dead",
    "message.dropped",
    "message.expired",
    "message.purged",
    "message.unwanted",
    "mllp.cut",
    "mllp.denied",
    "mllp.down",
    "mllp.refused",
    "mllp.rejected",
    "mllp.up",
    "node.duplicate",
    "origin.restored",
    "program.exited",
    "program.failed",
    "program.missed",
    "program.resumed",
    "program.stalled",
    "program.started",
    "program.stopped",
    "program.timed_out",
    "queue.added",
    "queue.full",
    "queue.high",
    "queue.low",
    "queue.removed",
    "queue.started",
    "queue.stopped",
    "relay.dropped",
    "store.damaged",
    "stream.gap",
    "stream.refused",
    "subscriber.refused",
    "subscription.added",
    "subscription.removed",
};
// clang-format on

}  // namespace ferry
