// Cooperative scheduling by a work quantum: bounds the work in one turn of the event loop, where a little
// input can cause much work, as in a topic's fan-out. Work that does not fit waits for a later turn, in FIFO
// order. The unit is the cost of storing one copy of a small message. A turn ends when the time is set.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include "common/base/timer.hpp"

namespace ferry {

class TurnBudget {
public:
    static constexpr std::uint64_t max_work = 4096;

    struct Waiter {
        std::function<void()> wake;
        bool admitted = false;
    };
    // A place among the waiters. Destroying it gives the place up.
    using Ticket = std::shared_ptr<Waiter>;

    TurnBudget(TimerQueue& timers, const Instant& now)
        : now_(now), admitting_(timers, [this] { admit_next(); }) {}

    void spend(std::uint64_t work) {
        spent_ = spent() + work;
        turn_ = now_;
    }
    [[nodiscard]] bool left() const { return spent() < max_work; }
    [[nodiscard]] bool admits_at_once() const { return waiters_.empty() && left(); }
    // Whether the caller may do one piece of work now. If not, it asks again with the same ticket after
    // `wake`.
    [[nodiscard]] bool admit(Ticket& ticket, const std::function<void()>& wake);

private:
    [[nodiscard]] std::uint64_t spent() const { return turn_ == now_ ? spent_ : 0; }
    void admit_next();

    const Instant& now_;
    Instant turn_;
    std::uint64_t spent_ = 0;
    std::list<std::weak_ptr<Waiter>> waiters_;
    Timer admitting_;
};

}  // namespace ferry
