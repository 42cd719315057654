// How an application's connection, or a gateway, puts and takes messages.
//
// To the broker a message is opaque bytes. Every callback runs inside Broker::advance(), never inside
// the call that caused it, and never after its handle is destroyed. Handles die before the broker.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/names.hpp"
#include "base/result.hpp"
#include "base/time.hpp"

namespace ferry::broker {

struct Send {
    std::string address;
    Priority priority = default_priority;
    std::optional<Duration> time_to_live;
    // Once the message is synced, or refused. Called after end(), in the order of sending.
    std::function<void(Result<>)> on_committed;
    // Optional, and only after a commit: once the message is in its destination queue, or has become
    // a dead letter here.
    std::function<void(Result<>)> on_arrived;
};

// Sends messages one after another: begin(), any number of write(), then end() or abort().
// Destroying it drops those that still wait for room; what is being committed stays.
class Producer {
public:
    virtual ~Producer() = default;

    virtual void begin(Send send) = 0;
    // An error means that the message will be refused, with the same error. Further bytes are dropped.
    virtual Result<> write(Bytes part) = 0;
    virtual void end() = 0;
    virtual void abort() = 0;

    // True while the disk is behind or a full queue holds messages back. Stop writing until woken.
    [[nodiscard]] virtual bool backed_up() const = 0;
};

enum class DeliveryId : std::uint64_t {};

struct Delivery {
    DeliveryId id{};
    std::uint64_t size = 0;
    std::uint32_t failed_deliveries = 0;   // above zero: an application may have seen it before
    std::optional<Duration> time_to_live;  // what is left of it
    std::string origin;                    // the node that accepted it
    std::string dead_reason;               // for a dead letter: why, and where it was going
    std::string dead_address;
};

enum class Outcome {
    accepted,  // remove it
    released,  // put it back in its place, unseen
    failed,    // put it back in its place, and count a failed delivery
    rejected,  // make it a dead letter
};

// Takes messages from one queue. Destroying it releases what is unsettled.
class Consumer {
public:
    virtual ~Consumer() = default;

    // How many more messages the application will take. Each next() that yields one uses one up.
    virtual void set_credit(std::uint64_t messages) = 0;
    // The next message, or nothing until woken.
    virtual std::optional<Delivery> next() = 0;
    // After next() gave nothing: true if the queue has nothing to give, false if it waits for the disk.
    [[nodiscard]] virtual bool exhausted() const = 0;

    // Bytes of an unsettled delivery from `offset`, which is below its size: at most 128 KiB, or none
    // until woken. Reading in order is fastest. On an error the message has been quarantined, and the
    // delivery is over.
    virtual Result<Bytes> read(DeliveryId id, std::uint64_t offset) = 0;

    // `reason`, which a rejection must give, is kept with the dead letter. An id that is already settled is
    // ignored.
    virtual void settle(DeliveryId id, Outcome outcome, std::string_view reason) = 0;
    // Calls `done` once every outcome given so far is synced.
    virtual void when_synced(std::function<void()> done) = 0;
};

class Applications {
public:
    virtual ~Applications() = default;

    // Whether messages can be sent to this address.
    [[nodiscard]] virtual Result<> check_target(std::string_view address) const = 0;

    // `wake` says that a call which gave nothing, or backed_up(), may now answer otherwise.
    virtual std::unique_ptr<Producer> open_producer(std::function<void()> wake) = 0;
    virtual Result<std::unique_ptr<Consumer>> open_consumer(std::string_view address,
                                                            std::function<void()> wake) = 0;
};

}  // namespace ferry::broker
