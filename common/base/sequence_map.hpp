// A map for sequence numbers, as a sliding window: keys are added in rising order, and mostly removed oldest
// first. Then each step takes constant time, and seldom allocates. Removing from the middle moves entries, so
// keep it to a few thousand.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>

#include "common/base/result.hpp"

namespace ferry {

template <class Key, class Value>
class SequenceMap {
public:
    Value& add(Key key, Value value) {
        FERRY_ASSERT(entries_.empty() || entries_.back().first < key);
        return entries_.emplace_back(key, std::move(value)).second;
    }

    // Null if there is no such key. Valid until the next removal.
    [[nodiscard]] Value* find(Key key) {
        const auto found = locate(key);
        return found == entries_.end() ? nullptr : &found->second;
    }

    std::optional<Value> remove(Key key) {
        std::optional<Value> value;
        if (!entries_.empty() && entries_.front().first == key) {
            value = std::move(entries_.front().second);
            entries_.pop_front();
        } else if (const auto found = locate(key); found != entries_.end()) {
            value = std::move(found->second);
            entries_.erase(found);
        }
        return value;
    }
    void remove_newest() { entries_.pop_back(); }
    void clear() { entries_.clear(); }

    [[nodiscard]] bool empty() const { return entries_.empty(); }
    [[nodiscard]] std::size_t size() const { return entries_.size(); }
    [[nodiscard]] auto begin() const { return entries_.begin(); }
    [[nodiscard]] auto end() const { return entries_.end(); }

private:
    using Entry = std::pair<Key, Value>;

    auto locate(Key key) {
        if (entries_.empty() || entries_.front().first == key) {
            return entries_.begin();
        }
        if (entries_.back().first == key) {
            return std::prev(entries_.end());
        }
        const auto found = std::ranges::lower_bound(entries_, key, {}, &Entry::first);
        return found != entries_.end() && found->first == key ? found : entries_.end();
    }

    std::deque<Entry> entries_;
};

}  // namespace ferry
