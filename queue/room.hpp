// Who may put how much: a queue's limits, the node's, and the disk's. Room is reserved whole before a
// message comes, and goes to the oldest waiter first.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>

#include "config/node_config.hpp"
#include "queue/store/journal.hpp"

namespace ferry::queue {

struct Usage {
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;

    void add(Usage more) { *this = {messages + more.messages, bytes + more.bytes}; }
    void remove(Usage less) { *this = {minus(messages, less.messages), minus(bytes, less.bytes)}; }
};

// What a message asks of a room.
struct Need {
    std::uint64_t size = 0;
    std::uint64_t unwritten_bytes = 0;  // the part that has yet to reach the disk
};

struct Shortage {
    Error error;
    bool of_disk = false;
};

class Room;

// What all of a node's rooms share.
class Space {
public:
    Space(store::Journal& journal, const config::Limits& limits);

    // What may still be written, keeping `min_free_disk` and what is promised to messages on their way.
    [[nodiscard]] std::uint64_t disk_bytes() const;
    [[nodiscard]] Error disk_shortage(std::uint64_t needed_bytes = 0) const;
    [[nodiscard]] const config::Limits& limits() const { return limits_; }

private:
    friend class Room;
    friend class Claim;
    void grant();

    store::Journal& journal_;
    config::Limits limits_;
    Usage taken_;                          // stored or reserved
    std::uint64_t outgoing_messages_ = 0;  // those of them in transmit queues
    std::uint64_t promised_disk_bytes_ = 0;
    std::map<std::string, Room*> contended_;
    Timer granting_;
};

// A place in line, and then a reservation, until it is destroyed.
class Claim {
public:
    // `on_granted` is not called if the claim is granted at once.
    Claim(Room& room, const Need& need, std::function<void()> on_granted);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    [[nodiscard]] bool granted() const { return granted_; }
    [[nodiscard]] const Need& need() const { return need_; }
    void wrote(std::uint64_t bytes);

private:
    friend class Room;
    void grant();

    Room& room_;
    Need need_;
    std::function<void()> on_granted_;
    bool granted_ = false;
    std::list<Claim*>::iterator place_;
};

class Room {
public:
    Room(Space& space, std::string name, config::Queue settings);
    Room(const Room&) = delete;
    Room& operator=(const Room&) = delete;

    // An error if a message of this size can never fit.
    [[nodiscard]] Result<> check_size(std::uint64_t size) const;
    // Whether one fits now, with nobody waiting ahead of it.
    [[nodiscard]] bool admits(const Need& need) const;
    // Which limit stands in the way of this message, or of those that wait ahead of it.
    [[nodiscard]] Shortage shortage(const Need& need) const;
    // The same for the oldest waiter, of which there is one.
    [[nodiscard]] Shortage shortage() const { return shortage(line_.front()->need()); }
    // What a newcomer could put now.
    [[nodiscard]] Usage vacancy() const;
    [[nodiscard]] bool contended() const { return !line_.empty(); }
    [[nodiscard]] bool rejects() const { return settings_.when_full == config::WhenFull::reject; }

    // When a message put now expires, given its own deadline and the queue's `max_age`.
    [[nodiscard]] std::optional<WallTime> deadline(std::optional<WallTime> own) const;

    void add(Usage usage);
    void remove(Usage usage);
    [[nodiscard]] Usage stored() const { return stored_; }
    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const config::Queue& settings() const { return settings_; }

private:
    friend class Space;
    friend class Claim;
    [[nodiscard]] Usage unreserved() const;
    [[nodiscard]] bool fits(const Need& need) const;
    [[nodiscard]] Claim* next_in_line() const;
    void take(Usage usage);
    void give_back(Usage usage);
    void grant();

    Space& space_;
    std::string name_;
    config::Queue settings_;
    Usage stored_;
    Usage taken_;  // stored or reserved
    std::list<Claim*> line_;
};

}  // namespace ferry::queue
