// A lane is a numbered row of stored messages: one priority of a local queue, or one stream in a
// transmit queue. Only its counters are in memory, so a backlog costs no memory and no time at start.
// A damaged message is quarantined when it is read, and leaves a gap like a removed one.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "queue/message.hpp"
#include "queue/room.hpp"
#include "queue/store/staged.hpp"

namespace ferry::queue {

// A later lane has a higher id.
enum class LaneId : std::uint64_t {};

struct Numbered {
    std::uint64_t number = 0;
    Message message;
};

// Bounds the messages that one commit removes. More would stall the loop, fill memory with the copies
// that become dead letters, and leave LMDB a huge free list.
class RemovalBudget {
public:
    [[nodiscard]] bool left() const { return spent_.messages < 4096 && spent_.bytes < 8 * mebibyte; }
    void spend(std::uint64_t bytes) { spent_.add({1, bytes}); }

private:
    Usage spent_;
};

class LaneOwner {
public:
    virtual ~LaneOwner() = default;
    // More messages are synced, or may be handed out.
    virtual void on_lane_synced() = 0;
    virtual void on_expired(Priority priority, const Numbered& expired) = 0;
};

class Lanes;

class Lane {
public:
    struct State {
        std::string queue;
        Priority priority = 0;
        std::uint64_t end = 0;  // the next message's number
        Usage usage;
        std::uint64_t handed_below = 0;
    };

    Lane(Lanes& lanes, LaneId id, State state);
    // Before anything else. From then on its messages count against the room.
    void attach(LaneOwner& owner, Room& room);

    std::uint64_t append(const Message& message);
    void remove(const Numbered& stored);
    // Sets aside a message whose body cannot be read, and keeps the file.
    void quarantine(const Numbered& stored, const Error& why);
    // The first synced message with from <= number < to.
    [[nodiscard]] std::optional<Numbered> first(std::uint64_t from, std::uint64_t to = unlimited);
    [[nodiscard]] std::optional<Numbered> at(std::uint64_t number) { return first(number, number + 1); }

    // After a crash nobody knows which messages an application had been given. So a mark is synced ahead
    // of the deliveries, and a restart treats every message below it as seen.
    void set_handed_below(std::uint64_t number);
    [[nodiscard]] bool may_hand_out(std::uint64_t number) const { return number < handed_below_.synced(); }

    [[nodiscard]] LaneId id() const { return id_; }
    [[nodiscard]] const State& state() const { return state_; }
    [[nodiscard]] std::uint64_t synced_end() const { return end_.synced(); }
    [[nodiscard]] std::string key(store::Table table) const;
    [[nodiscard]] std::string key(store::Table table, std::uint64_t number) const;

private:
    friend class Lanes;
    void save();
    void count_out(std::uint64_t size);
    [[nodiscard]] std::string expiry_key(WallTime expires, std::uint64_t number) const;

    Lanes& lanes_;
    store::Journal& journal_;
    LaneId id_;
    State state_;
    store::Staged<std::uint64_t> end_;
    store::Staged<std::uint64_t> handed_below_;
    std::uint64_t lowest_ = 0;  // no message has a lower number
    LaneOwner* owner_ = nullptr;
    Room* room_ = nullptr;
};

// All of a node's lanes, and the index by which their messages expire.
class Lanes {
public:
    explicit Lanes(store::Journal& journal);
    [[nodiscard]] Result<> load();

    Lane& create(std::string queue, Priority priority);
    // The lane must be empty.
    void destroy(Lane& lane);
    [[nodiscard]] const std::map<LaneId, std::unique_ptr<Lane>>& all() const { return lanes_; }

private:
    friend class Lane;
    void watch(WallTime expires);
    void expire();

    store::Journal& journal_;
    std::map<LaneId, std::unique_ptr<Lane>> lanes_;
    std::uint64_t last_id_ = 0;
    bool awaiting_commit_ = false;
    Timer expiring_;
    Lifeline lifeline_;
};

}  // namespace ferry::queue
