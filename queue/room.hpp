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
    [[nodiscard]] Error disk_shortage() const;
    [[nodiscard]] const config::Limits& limits() const { return limits_; }

private:
    friend class Room;
    friend class Claim;
    void grant();

    store::Journal& journal_;
    config::Limits limits_;
    Usage taken_;  // stored or reserved
    std::uint64_t promised_disk_bytes_ = 0;
    std::map<std::string, Room*> contended_;
    Timer granting_;
};

// A place in line, and then a reservation, until it is destroyed.
class Claim {
public:
    // `unwritten_bytes` is the part of the message that has yet to reach the disk. `on_granted` is not
    // called if the claim is granted at once.
    Claim(Room& room, std::uint64_t size, std::uint64_t unwritten_bytes, std::function<void()> on_granted);
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    [[nodiscard]] bool granted() const { return granted_; }
    void wrote(std::uint64_t bytes);

private:
    friend class Room;
    void grant();

    Room& room_;
    std::uint64_t size_;
    std::uint64_t unwritten_bytes_;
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
    [[nodiscard]] bool admits(std::uint64_t size, std::uint64_t unwritten_bytes) const;
    // Which limit stands in the way of the oldest waiter, or else of a message of this size.
    [[nodiscard]] Shortage shortage(std::uint64_t size) const;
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
    [[nodiscard]] bool fits(std::uint64_t size, std::uint64_t unwritten_bytes) const;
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
