// Memory accounting: one budget for all that a node holds in memory for its clients. Each use has its own
// share, so no use can starve another, and nothing that holds memory waits for a different use.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

namespace ferry {

enum class MemoryUse : std::uint8_t {
    messages,      // non-persistent ones; further messages are stored
    transactions,  // their messages, outcomes and copies; a transaction that does not fit is refused
    incoming,      // bytes that clients have sent, until they are committed
    outgoing,      // bytes that clients have not read yet
    read_ahead,    // of body files; further readers take turns
    sending,       // the same, for other nodes
    leases,        // of delivered messages, until they are settled; receivers then get only a few each
};

class MemoryShare {
public:
    explicit MemoryShare(std::uint64_t limit_mebibytes) : limit_bytes_(limit_mebibytes << 20) {}

    void set_limit(std::uint64_t bytes) { limit_bytes_ = bytes; }
    void add(std::uint64_t bytes) { used_bytes_ += bytes; }
    void remove(std::uint64_t bytes) { used_bytes_ -= bytes; }

    [[nodiscard]] std::uint64_t used_bytes() const { return used_bytes_; }
    [[nodiscard]] std::uint64_t limit_bytes() const { return limit_bytes_; }
    [[nodiscard]] bool fits(std::uint64_t bytes) const { return used_bytes_ + bytes <= limit_bytes_; }
    // Over half is used. Its users then keep to small buffers.
    [[nodiscard]] bool tight() const { return used_bytes_ > limit_bytes_ / 2; }
    [[nodiscard]] bool exceeded() const { return !fits(0); }

private:
    std::uint64_t used_bytes_ = 0;
    std::uint64_t limit_bytes_;
};

class MemoryBudget {
public:
    [[nodiscard]] MemoryShare& of(MemoryUse use) { return shares_.at(static_cast<std::size_t>(use)); }

private:
    std::array<MemoryShare, 7> shares_{MemoryShare(64), MemoryShare(512), MemoryShare(256), MemoryShare(64),
                                       MemoryShare(64), MemoryShare(64),  MemoryShare(256)};
};

// Bytes that count against a share until this object is destroyed.
class MemoryCharge {
public:
    MemoryCharge(MemoryBudget& budget, MemoryUse use) : share_(budget.of(use)) {}
    MemoryCharge(const MemoryCharge&) = delete;
    MemoryCharge& operator=(const MemoryCharge&) = delete;
    ~MemoryCharge() { set(0); }

    void set(std::uint64_t bytes) {
        share_.remove(std::exchange(bytes_, bytes));
        share_.add(bytes);
    }
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
    [[nodiscard]] const MemoryShare& share() const { return share_; }

private:
    MemoryShare& share_;
    std::uint64_t bytes_ = 0;
};

}  // namespace ferry
