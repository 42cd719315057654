// One priority of a local queue: which of its messages are in receivers' hands, and which have come back.
// Each receiver has a view, by which it looks at any message only once, however many it passes over.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "queue/lane.hpp"

namespace ferry::queue {

struct View {
    std::uint64_t cursor = 0;         // what is below it has been looked at, unless it has come back since
    std::uint64_t returned_from = 0;  // the same among those that have come back
    std::uint64_t foreign_from = unlimited;  // the first that it passed over as being of another's group
    std::set<std::uint64_t> unwanted;

    void pass_over(std::uint64_t number) { (number < cursor ? returned_from : cursor) = number + 1; }
    // Groups have lost their receivers.
    void rewind() {
        cursor = std::min(cursor, foreign_from);
        returned_from = std::min(returned_from, std::exchange(foreign_from, unlimited));
    }
};

class Tier {
public:
    Tier(store::Journal& journal, Lane& lane);

    // The first message that nobody holds and that this view has not passed over.
    [[nodiscard]] std::optional<Numbered> peek(View& view);
    // `group` is 0 for none.
    void lease(std::uint64_t number, std::uint64_t group);
    void give_back(std::uint64_t number);
    void remove(const Numbered& stored);
    // For a message that has left the lane in another way.
    void forget(std::uint64_t number);

    // Both return how often the message has now been delivered in vain.
    std::uint64_t count_failure(const Numbered& stored);
    std::uint64_t count_declined(std::uint64_t number);
    // As a receiver is told: with one more if an earlier run may have handed it out.
    [[nodiscard]] std::uint32_t failures(std::uint64_t number) const;

    // Moves the lane's mark so that `credit` more messages can be handed out, from `number` or the last one.
    void mark_ahead(std::uint64_t credit, std::uint64_t number = 0);
    // Nobody receives, so a restart need take no more for seen than it did the last time.
    void withdraw_mark();

    [[nodiscard]] Lane& lane() const { return lane_; }
    [[nodiscard]] const std::map<std::uint64_t, std::uint64_t>& leased() const { return leased_; }
    [[nodiscard]] std::uint64_t lowest_unheld();

private:
    struct Attempts {
        std::uint32_t failed = 0;
        std::uint32_t declined = 0;
        bool recorded = false;
    };

    store::Journal& journal_;
    Lane& lane_;
    std::uint64_t next_ = 0;          // messages below it are leased, returned or gone
    std::uint64_t leased_below_ = 0;  // none beyond it has been leased in this run
    std::uint64_t seen_below_;
    std::map<std::uint64_t, std::uint64_t> leased_;  // number: group
    std::set<std::uint64_t> returned_;
    std::map<std::uint64_t, Attempts> attempts_;
};

}  // namespace ferry::queue
