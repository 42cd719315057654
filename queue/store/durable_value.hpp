// Commit-gated value: a new value becomes visible in synced() only once the database changes made with it are
// durable. Use it for anything that is acknowledged or promised to others.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "common/base/weak_guard.hpp"
#include "queue/store/database.hpp"

namespace ferry::store {

template <class T>
class DurableValue {
public:
    // `on_synced` runs whenever synced() has changed, and may destroy this object.
    DurableValue(Database& database, T value, std::function<void()> on_synced)
        : database_(database), synced_(std::move(value)), on_synced_(std::move(on_synced)) {}

    // Call it after making the changes that record the value.
    void set(T value, Urgency urgency = Urgency::normal) {
        if (!pending_.empty() && pending_.back().first == database_.pending_commit()) {
            pending_.back().second = std::move(value);
            database_.expedite(urgency);
            return;
        }
        pending_.emplace_back(database_.pending_commit(), std::move(value));
        database_.after_commit(weak_guard_.guard([this] {
            synced_ = std::move(pending_.front().second);
            pending_.erase(pending_.begin());
            call_copy(on_synced_);
        }),
                               urgency);
    }

    // Takes effect at once, without a commit. Only for a value that promises less than every earlier value.
    void reset(T value) {
        weak_guard_.cut();
        pending_.clear();
        synced_ = std::move(value);
    }

    [[nodiscard]] const T& latest() const { return pending_.empty() ? synced_ : pending_.back().second; }
    [[nodiscard]] const T& synced() const { return synced_; }
    [[nodiscard]] bool pending() const { return !pending_.empty(); }

private:
    Database& database_;
    T synced_;
    std::vector<std::pair<CommitNumber, T>> pending_;
    std::function<void()> on_synced_;
    WeakGuard weak_guard_;
};

}  // namespace ferry::store
