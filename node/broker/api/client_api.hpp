// Client API: producers, consumers and transactions, for applications' connections and for gateways.
//
// A message is its AMQP bytes. The broker reads only the head, for selectors and groups. Every callback runs
// inside Broker::advance(): never inside the call that caused it, and never after its handle is destroyed.
// Destroy all handles before the broker. Everything done between two calls of advance() goes into one commit
// (group commit), unless it must wait for quota, for a body's file, or for a less busy turn.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/bytes.hpp"
#include "common/base/event.hpp"
#include "common/base/memory_budget.hpp"
#include "common/base/names.hpp"
#include "common/base/result.hpp"
#include "common/base/time.hpp"

namespace ferry::broker {

// The caller's identity. The caller checks authorization; the broker does not.
struct Client {
    std::string id;                // its own name: AMQP's container, JMS's ClientID
    std::string user;              // empty: the local socket, or a gateway
    bool admin = false;            // may join, replace or delete other users' subscriptions
    std::uint64_t connection = 0;  // unique in this run; owns temporary queues and topics
};

// Sends and outcomes that take effect together or not at all. Destroying it rolls it back.
class Transaction {
public:
    virtual ~Transaction() = default;

    // Waits for the transaction's unfinished sends and for quota, and calls `done` once the commit is synced.
    // On an error the transaction has been rolled back. After commit(), only roll_back() may be called.
    virtual void commit(std::function<void(Result<>)> done) = 0;
    // Drops the sends, and requeues the received messages in their old positions as failed deliveries. It
    // does nothing once the commit is being written. commit()'s `done` is not called afterwards.
    virtual void roll_back() = 0;
    // Rolls back for an application that has disconnected. If the transaction received several messages, each
    // counts as `suspected`, not `failed`.
    virtual void abandon() = 0;
    // Rolls back for an application that the node has disconnected. No failure is counted.
    virtual void interrupt() = 0;
    // Makes commit() fail with this error. A send that the broker refuses has the same effect.
    virtual void mark_rollback_only(Error why) = 0;
};

// Receipts are messages that tell a sender what happened to its message. A sender that asks for either kind
// is also told if the message is dead-lettered.
struct Receipts {
    bool arrival = false;
    bool consumption = false;
    std::string to;  // a queue on this node
};

// A key-value record that a gateway keeps in the node's store; see GatewayApi.
struct GatewayState {
    std::string key;
    std::optional<std::string> value;  // none: erase it
};

// A whole message that a gateway has already written and synced as a file in the store; see AdoptedBody.
struct BodyFile {
    std::uint64_t id = 0;
    std::uint64_t size = 0;
    std::uint64_t checksum = 0;
    Bytes start;                         // its head, and the opening of its body
    std::uint64_t content_checksum = 0;  // of the application's bytes; a send with a key needs it
};

constexpr std::size_t max_key_bytes = 255;

struct Send {
    std::string address;
    Priority priority = default_priority;
    std::optional<Duration> time_to_live;
    // Called after end(), in the order of sending, once the message is synced or refused. In a transaction:
    // once the transaction holds the message.
    std::function<void(Result<>)> on_committed;
    // Optional, and not for transactions. Called after the commit, once every copy of the message is in its
    // queue, or a copy is dead-lettered on this node, or no subscription took a copy (Code::unrouted).
    std::function<void(Result<>)> on_arrived;

    bool persistent = true;         // if not, a queue with `non_persistent: memory` does not store it
    std::optional<Duration> delay;  // before it may be received
    // Idempotency key, for deduplication. If this user has already sent the same body to this address with
    // this key, nothing is stored: the optional `on_repeated` is called, and the send succeeds. A different
    // body fails with Code::conflict.
    std::string key;
    std::function<void()> on_repeated;
    Receipts receipts;
    std::shared_ptr<Transaction> transaction;
    std::optional<GatewayState> note;  // committed with the message, even with a duplicate
    std::optional<BodyFile> file;      // in place of write(); the broker owns it from begin() on
    // Deduplication by sequence number, in place of a key and outside transactions: the sender's own name,
    // and its number for the message, counted from 1.
    std::string sender;
    std::uint64_t serial = 0;
    // Optional. Called for a topic message that matches no known subscription, except in a transaction. The
    // send still succeeds.
    std::function<void(const Error& why)> on_unrouted;
    // Dead-letter an unrouted message, now or when it is later found to be unrouted. This is for gateways
    // that cannot tell their sender.
    bool keep_unrouted = false;
};

// Sends messages one after another: begin(), any number of write(), then end() or abort(). Destroying the
// producer drops the messages that still wait for quota, but not those being committed.
class Producer {
public:
    virtual ~Producer() = default;

    // Checks that the producer can send to this address, and counts it against the address's `max_senders`
    // from now on. begin() does the same, so call this only to learn of a refusal early.
    [[nodiscard]] virtual Result<> prepare(std::string_view address) = 0;

    virtual void begin(Send&& send) = 0;
    // An error means that the message will be refused, with the same error. Further bytes are dropped.
    virtual Result<> write(Bytes part) = 0;
    virtual void end() = 0;
    virtual void abort() = 0;
    // Drops the messages that have ended but are not being committed yet, without calling their callbacks.
    // These are always the latest messages. Returns their number.
    virtual std::size_t withdraw() = 0;

    // Back pressure: true while the disk is behind or a full queue blocks messages. Stop writing until
    // `wake`.
    [[nodiscard]] virtual bool backed_up() const = 0;
};

enum class DeliveryId : std::uint64_t {};

// The file in the store that holds a large delivery.
struct DeliveredFile {
    std::uint64_t id = 0;
    std::uint64_t checksum = 0;
    bool shared = true;  // another message or a browser uses the file too
    bool fresh = false;  // it was written and checksummed just now
};

struct Delivery {
    DeliveryId id{};
    std::uint64_t size = 0;
    std::uint32_t failed_deliveries = 0;   // above zero: an application may have seen it before
    std::optional<Duration> time_to_live;  // what is left of it
    std::string origin;                    // the node that first accepted it
    Reason dead_reason;                    // for a dead letter: why, and where it was going
    std::string dead_address;
    std::string forwarder;  // the last node that resent it, if not its origin
    std::string topic;      // to which it was published
    MessageTag tag;
    bool replayed = false;  // an operator has sent it again
};

// Every outcome except `accepted` and `rejected` requeues the message in its old position. From `interrupted`
// on, the next delivery is marked as redelivered.
enum class Outcome {
    accepted,     // remove it
    released,     // the application has not seen it
    interrupted,  // the delivery ended through no fault of the message or the receiver
    postponed,    // retry after a delay; no failure is counted
    suspected,    // it may have caused a failure, so it is next delivered alone
    abandoned,    // its receiver is gone: `failed` if it was delivered alone, or else `suspected`
    failed,       // count a failed delivery, toward `max_deliveries`
    unwanted,     // like `failed`, and never deliver it to this consumer again
    rejected,     // make it a dead letter
};

// Takes messages from one queue. Destroying it releases what is unsettled and in no transaction.
class Consumer {
public:
    virtual ~Consumer() = default;

    // Credit (prefetch): how many more messages the application will take. Each delivery uses one.
    virtual void set_credit(std::uint64_t messages) = 0;
    // The next message, or nothing until woken.
    virtual std::optional<Delivery> next() = 0;
    // After next() returned nothing: true if no message is available, false if the queue does not know yet.
    [[nodiscard]] virtual bool exhausted() const = 0;
    // Set once the queue has been deleted. `wake` is called then.
    [[nodiscard]] virtual std::optional<Error> ended() const = 0;
    // How many messages its queue holds.
    [[nodiscard]] virtual std::uint64_t depth() const = 0;

    // Bytes of an unsettled delivery from `offset`, which is below its size: at most 128 KiB, or none
    // until woken. Reading in order is fastest. On an error the message has been quarantined, and the
    // delivery is over.
    virtual Result<Bytes> read(DeliveryId id, std::uint64_t offset) = 0;

    // For a consumer that can take a large body as a file, in place of read(). Nothing for a small body.
    [[nodiscard]] virtual std::optional<DeliveredFile> file_of(DeliveryId /*id*/) { return std::nullopt; }

    // `reason`, which a rejection must give, is kept with the dead letter. An id that is already settled is
    // ignored. A browser's deliveries are settled too, with no effect on the queue.
    virtual void settle(DeliveryId id, Outcome outcome, const Reason& reason) = 0;

    // Like settle(), but takes effect when the transaction commits. The transaction holds the message until
    // then, even if this consumer is destroyed.
    virtual void settle_in(Transaction& transaction, DeliveryId id, Outcome outcome,
                           const Reason& reason) = 0;
    // Calls `done` once every outcome given so far is synced.
    virtual void when_synced(std::function<void()> done) = 0;
};

// Durable and non-durable subscriptions have separate namespaces. So do each client's names and global names.
struct SubscriptionName {
    std::string name;    // 1 to 255 bytes
    std::string client;  // the Client::id that it belongs to; empty: it is global
};

struct Subscribe {
    SubscriptionName name;
    bool durable = false;  // if not, it ends with its last consumer
    bool shared = false;   // if not, it takes one consumer at a time
    // If an idle subscription of this name has another topic or selector, delete it with its messages, as JMS
    // requires. Without this flag the request is refused.
    bool replaces = false;
    bool keeps_messages = false;  // replace a subscription only if it is empty
};

struct Receive {
    std::string address;                    // a queue, `topic:PATTERN`, or a temporary queue or topic
    std::string selector;                   // empty: none
    bool browse = false;                    // for a queue: copies, each once, and nothing is removed
    bool no_local = false;                  // for a topic: nothing that this client publishes
    std::optional<Subscribe> subscription;  // for a topic; if unset, the subscription ends with this consumer
    bool backs_off = true;  // false: the consumer paces its own retries, so requeued messages are not delayed
};

// A queue or topic that lasts as long as this handle. Anyone can send to its address, from any node. Only
// its owner's connection receives from it.
class Temporary {
public:
    enum class Kind { queue, topic };

    virtual ~Temporary() = default;
    [[nodiscard]] virtual const std::string& address() const = 0;
};

class ClientApi {
public:
    virtual ~ClientApi() = default;

    // `wake` signals that backed_up(), or a call that returned nothing, may now give a different result.
    virtual std::unique_ptr<Producer> open_producer(const Client& client, std::function<void()> wake) = 0;
    // A new durable subscription is synced once the consumer's when_synced() calls back.
    virtual Result<std::unique_ptr<Consumer>> open_consumer(const Client& client, const Receive& receive,
                                                            std::function<void()> wake) = 0;
    virtual std::shared_ptr<Transaction> begin_transaction() = 0;
    virtual Result<std::unique_ptr<Temporary>> make_temporary(const Client& client, Temporary::Kind kind) = 0;

    // The address of a durable subscription's topic, or Code::not_found.
    [[nodiscard]] virtual Result<std::string> subscribed_to(const SubscriptionName& name) const = 0;
    // Deletes a durable subscription that has no consumer, with its messages.
    virtual Result<> unsubscribe(const Client& client, const SubscriptionName& name) = 0;

    // Calls `done` once everything done so far is synced. No handle cancels it, so wrap `done` in a
    // WeakGuard.
    virtual void when_synced(std::function<void()> done) = 0;
    // Logs the event, and puts it in the matching event queues. docs/reference/events.md lists all events.
    virtual void raise(Event event) = 0;
    // A server charges its connections' buffers to it.
    [[nodiscard]] virtual MemoryBudget& memory() = 0;
};

}  // namespace ferry::broker
