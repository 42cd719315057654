#include "queue/store/body/read_ahead.hpp"

#include <algorithm>

namespace ferry::store {
namespace {

constexpr std::uint64_t read_ahead_bytes = mebibyte;  // at least what a BodyReader holds
// A reader that has read this much and still waits for the disk is a fast one. It gets more, but only while
// little is in use, so that a few fast readers do not make the pool tight.
constexpr std::uint64_t fast_reader_bytes = 8 * mebibyte;
constexpr std::uint64_t deep_read_ahead_bytes = 8 * mebibyte;
constexpr std::uint64_t max_used_bytes_to_deepen = 16 * mebibyte;
constexpr std::uint64_t max_tight_piece_bytes = 32 * kibibyte;
constexpr Duration max_reader_idle = 100ms;
constexpr Duration reader_time_slice = 250ms;
constexpr Duration eviction_interval = 20ms;

}  // namespace

void ReadAheadPool::serve_waiters() {
    while (!waiters_.empty()) {
        if (PooledReader& first = *waiters_.front(); first.fits()) {
            first.open();
            first.wake_();
        } else if (!evict_one()) {
            serving_.after(eviction_interval);
            return;
        }
    }
}

bool ReadAheadPool::evict_one() {
    const Instant now = database_.context().now.instant;
    const auto found = std::ranges::find_if(holders_, [now](const PooledReader* holder) {
        return (!holder->awaits_disk_ && now - holder->active_at_ >= max_reader_idle) ||
               now - holder->first_bytes_at_.value_or(now) >= reader_time_slice;
    });
    if (found == holders_.end()) {
        return false;
    }
    PooledReader& holder = **found;
    holder.leave();
    holder.wake_();  // it may have been waiting for its BodyReader
    return true;
}

PooledReader::PooledReader(ReadAheadPool& pool, Body body, std::function<void()> wake)
    : pool_(pool),
      context_(pool.database_.context()),
      body_(std::move(body)),
      wake_(std::move(wake)),
      charge_(context_.memory, pool.use_) {}

Result<Bytes> PooledReader::read(std::uint64_t offset) {
    if (!body_.file) {
        return body_.bytes.slice(offset);
    }
    if (list_ == nullptr && pool_.waiters_.empty() && fits()) {
        open();
    } else if (list_ == nullptr) {
        join(pool_.waiters_);
        pool_.serving_.soon();
    }
    if (!reader_) {
        return Bytes();
    }
    Result<Bytes> bytes = reader_->read(offset);
    active_at_ = bytes ? context_.now.instant : active_at_;
    awaits_disk_ = bytes && bytes->empty();
    if (awaits_disk_ && first_bytes_at_ && offset > fast_reader_bytes && !charge_.share().tight() &&
        charge_.share().used_bytes() <= max_used_bytes_to_deepen) {
        charge_.set(deep_read_ahead_bytes);
        reader_->allow(deep_read_ahead_bytes);
    }
    if (!bytes || awaits_disk_) {
        return bytes;
    }
    first_bytes_at_ = first_bytes_at_.value_or(active_at_);
    // A slice would keep its whole buffer alive after an eviction, for as long as a slow receiver holds it.
    return charge_.share().tight() ? Bytes(std::string(bytes->view().substr(0, max_tight_piece_bytes)))
                                   : *bytes;
}

bool PooledReader::fits() const {
    return charge_.share().fits(std::min(body_.size, read_ahead_bytes));
}

void PooledReader::open() {
    join(pool_.holders_);
    charge_.set(std::min(body_.size, read_ahead_bytes));
    awaits_disk_ = false;
    active_at_ = context_.now.instant;
    first_bytes_at_.reset();
    reader_.emplace(
        pool_.database_, body_,
        [this] {
            awaits_disk_ = false;
            active_at_ = context_.now.instant;
            wake_();
        },
        failures_);
}

void PooledReader::join(std::list<PooledReader*>& list) {
    leave();
    list_ = &list;
    place_ = list.insert(list.end(), this);
}

void PooledReader::leave() {
    if (list_ != nullptr) {
        std::exchange(list_, nullptr)->erase(place_);
    }
    if (reader_) {
        failures_ = reader_->failures();
    }
    if (reader_ && !pool_.waiters_.empty()) {
        pool_.serving_.soon();
    }
    reader_.reset();
    charge_.set(0);
}

}  // namespace ferry::store
