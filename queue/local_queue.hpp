// A queue that applications read: highest priority first, and within one priority in order. A message
// that is given back returns to its place.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "queue/lane.hpp"

namespace ferry::queue {

// Copies a message to the dead letters, with the address that it was for and the reason.
using Bury = std::function<void(Message message, std::string address, std::string reason)>;

// A message in a receiver's hands. It stays stored until it is removed, so the holder may drop the
// body's bytes.
struct Lease {
    Priority priority = 0;
    Numbered stored;
    std::uint32_t failures = 0;
};

struct Receiver {
    std::function<void()> wake;  // it must not call back into the queue
    std::uint64_t credit = 0;
};

class LocalQueue final : private LaneOwner {
public:
    LocalQueue(store::Journal& journal, Lanes& lanes, Space& space, std::string name, config::Queue settings,
               Bury bury);
    // Takes over a lane that an earlier run left.
    void adopt(Lane& lane);

    // The caller has made sure of the room.
    void put(Priority priority, const Message& message);
    // Drops the oldest message that nobody holds.
    void drop_oldest();

    void attach(Receiver& receiver);
    // The receiver has returned its leases.
    void detach(Receiver& receiver);
    void set_credit(Receiver& receiver, std::uint64_t credit);
    [[nodiscard]] std::optional<Lease> take(Receiver& receiver);
    // Whether take() last gave nothing only because it waits for the disk.
    [[nodiscard]] bool held_up() const { return held_up_; }

    // Nothing if it has been damaged since, which ends the lease.
    [[nodiscard]] std::optional<Message> reread(const Lease& lease);
    void remove(const Lease& lease);
    void give_back(const Lease& lease, bool failed);
    void reject(const Lease& lease, std::string reason);
    void quarantine(const Lease& lease, const Error& why);

    [[nodiscard]] Room& room() { return room_; }
    [[nodiscard]] std::size_t receivers() const { return receivers_.size(); }
    [[nodiscard]] std::optional<WallTime> oldest();

private:
    // One priority. Messages below `next` are leased, returned or gone.
    struct Level {
        Lane* lane = nullptr;
        std::uint64_t next = 0;
        std::uint64_t seen_below = 0;  // an earlier run may have handed these out
        std::set<std::uint64_t> returned;
        std::map<std::uint64_t, std::uint32_t> failures;
    };

    void on_lane_synced() override { waking_.soon(); }
    void on_expired(Priority priority, const Numbered& expired) override;

    static std::optional<Numbered> peek(Level& level);
    void mark_ahead(Level& level, std::uint64_t from) const;
    void forget(Level& level, std::uint64_t number);
    void wake_receivers();

    store::Journal& journal_;
    Lanes& lanes_;
    Room room_;
    Bury bury_;
    std::map<Priority, Level, std::greater<>> levels_;
    std::list<Receiver*> receivers_;
    std::uint64_t credit_ = 0;  // of all receivers
    bool held_up_ = false;
    bool burying_ = false;  // a commit full of expired messages is under way
    Timer waking_;
    Lifeline lifeline_;
};

}  // namespace ferry::queue
