#include "common/base/turn_budget.hpp"

namespace ferry {

bool TurnBudget::admit(Ticket& ticket, const std::function<void()>& wake) {
    if (ticket ? ticket->admitted : admits_at_once()) {
        ticket.reset();
        return true;
    }
    if (!ticket) {
        ticket = std::make_shared<Waiter>(Waiter{wake});
        waiters_.push_back(ticket);
        admitting_.soon();
    }
    return false;
}

// Timers fire in the order of arming, so a waiter that wakes by a timer works before the next is admitted.
void TurnBudget::admit_next() {
    if (waiters_.empty()) {
        return;
    }
    if (!left()) {
        admitting_.after(Duration(1));
        return;
    }
    const Ticket first = waiters_.front().lock();
    waiters_.pop_front();
    if (first) {
        first->admitted = true;
        first->wake();
    }
    admitting_.soon();
}

}  // namespace ferry
