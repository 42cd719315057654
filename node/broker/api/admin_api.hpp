// Administration API: what an operator can do to queues, subscriptions and their messages. The caller checks
// authorization. Every `done` runs once, inside Broker::advance(), after the change is synced.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/amqp/body.hpp"
#include "common/base/bytes.hpp"
#include "common/base/names.hpp"
#include "common/base/result.hpp"
#include "common/base/time.hpp"
#include "common/base/units.hpp"

namespace ferry::broker {

// Selects the messages that are in the queue when the operation starts and that meet every given condition.
// The queue may be of any type that stores messages: local, event, subscription, temporary or transmit.
struct Selection {
    std::string queue;
    std::string id;  // a message's own id, or its tag
    std::string selector;
    std::uint64_t most = unlimited;
    std::string address;     // the target address of a dead letter, or of a message in a transmit queue
    std::string search;      // a part of its id, file name, subject or correlation id
    std::string through;     // Counted::through: leaves out what has arrived since that count
    std::uint64_t skip = 0;  // browse() leaves out this many selected messages
};

struct Counted {
    std::uint64_t messages = 0;
    std::string through;  // the queue's high-water mark; valid until the node restarts
    std::map<std::string, std::uint64_t> addresses;  // by Selection::address; at most 1,000
};

struct StoredMessage {
    enum class State {
        waiting,
        delayed,
        held,  // by a receiver
        sent,  // to another node, which may have it already
    };

    std::string tag;  // see MessageTag
    State state = State::waiting;
    Priority priority = 0;
    bool persistent = true;
    std::uint64_t size = 0;
    Bytes start;  // its first bytes: all of a small message, and the head of a large one
    std::string origin;
    std::string forwarder;
    std::string topic;
    std::string address;  // in a transmit queue: where it is going
    Duration age{};
    std::optional<Duration> time_to_live;
    std::optional<Duration> delay;  // the remaining delay
    std::uint32_t failed_deliveries = 0;
    Reason dead_reason;
    std::string dead_address;
};

// A range of a message's body, without its AMQP framing.
struct BodyPart {
    StoredMessage message;
    amqp::BodyKind kind = amqp::BodyKind::none;
    std::string content;
    bool more = false;
};

// A page ends at the selection's limit, at 1,000 messages, or when their `start` fields add up to 1 MiB.
struct Page {
    std::vector<StoredMessage> messages;
    std::string next;  // the `after` of the next page; empty: this is the last
    std::uint64_t skipped = 0;
};

// What happened to the selected messages. Messages that stay in the queue are counted by reason.
struct BulkResult {
    std::uint64_t done = 0;
    std::uint64_t held = 0;              // stay, because a receiver holds them
    std::uint64_t may_have_arrived = 0;  // stay; with `force` or in a purge, they also count as `done`
    std::optional<Error> problem;        // the first error in resending a message
    std::uint64_t refused = 0;           // stay, because of such an error
    std::uint64_t dropped = 0;  // by the `when_full` of subscriptions, to make room for resent messages
    std::uint64_t copies = 0;   // retained copies that a purge has deleted too
    bool cancelled = false;
    Bytes start;  // as in StoredMessage, of the message that Selection::id chose
};

// Selects the retained copies of the messages that this node has sent to an address.
struct ReplayOrder {
    std::string address;
    std::optional<WallTime> since;  // these two: when the message was sent, by the wall clock
    std::optional<WallTime> until;
    std::string id;
    std::string selector;
    std::uint64_t most = unlimited;
    std::string to;        // empty: each goes where it went before
    bool dry_run = false;  // only count them
};

class AdminApi {
public:
    template <class T>
    using Done = std::function<void(Result<T>)>;

    virtual ~AdminApi() = default;

    // Highest priority first, and then in order.
    virtual void browse(const Selection& selection, const std::string& after, Done<Page> done) = 0;
    virtual void count(const Selection& selection, bool by_address, Done<Counted> done) = 0;
    // Reads from the first selected message.
    virtual void read(const Selection& selection, std::uint64_t offset, std::uint64_t length,
                      Done<BodyPart> done) = 0;
    // Without Selection::most, it also deletes the retained copies that the selection matches.
    virtual void purge(const Selection& selection, Done<BulkResult> done) = 0;
    // Resends the messages to any address. A message that may have reached another node moves only with
    // `force`, because it may then be delivered twice. Once a target is full, or would drop a message to make
    // room, the later messages for it stay too, so that they keep their order.
    virtual void move(const Selection& selection, const std::string& address, bool force,
                      Done<BulkResult> done) = 0;
    // Resends dead letters to their original addresses. A dead letter whose reason says that it may have
    // arrived is resent only with `force`.
    virtual void retry(const Selection& selection, bool force, Done<BulkResult> done) = 0;
    // Sends the copies again as new messages, oldest first within a priority. It stops at the first that
    // cannot be sent, and counts the rest as refused. It is refused whole if the destination says that it
    // takes none.
    virtual void replay(const ReplayOrder& order, Done<BulkResult> done) = 0;
    // Ends the purges, moves, retries and replays of this queue or address at their next message. Returns how
    // many there are.
    virtual std::uint64_t cancel(const std::string& queue) = 0;

    // `settings` is the queue's entry as in a node file, in YAML or JSON. The queue survives restarts, until
    // it is removed or the node file declares its name.
    virtual void add_queue(const std::string& name, const std::string& settings, Done<void> done) = 0;
    // Replaces the settings of a queue created by add_queue().
    virtual void change_queue(const std::string& name, const std::string& settings, Done<void> done) = 0;
    // The settings of the queues created by add_queue(), by name.
    [[nodiscard]] virtual std::map<std::string, std::string> added_queues() = 0;
    // A stopped queue accepts messages but delivers none. It stays stopped after a restart.
    virtual void set_queue_stopped(const std::string& name, bool stopped, Done<void> done) = 0;
    // Removes a queue that add_queue() created, or that the node file no longer declares. Without `force`,
    // the queue must have no messages and no receivers.
    virtual void remove_queue(const std::string& name, bool force, Done<void> done) = 0;
    // `name` is SubscriptionStatus::queue, or the subscription's name if that is unique. `force` is as above.
    virtual void remove_subscription(const std::string& name, bool force, Done<void> done) = 0;
    // Stops publishing to a node that has left the network. If the node is still there, its subscriptions
    // return.
    virtual void forget_subscriber(const std::string& node, Done<void> done) = 0;
};

}  // namespace ferry::broker
