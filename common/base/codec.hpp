// Binary serialisation with varints.
// The encoding of stored records and channel frames.
//   number  unsigned LEB128          fixed  8 bytes, big-endian, so keys sort by it
//   text    a number, then that many bytes
//   time    a number of microseconds, zigzag-coded
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/time.hpp"
#include "common/base/units.hpp"

namespace ferry {

[[nodiscard]] inline std::array<char, 8> big_endian(std::uint64_t value) {
    return std::bit_cast<std::array<char, 8>>(
        std::endian::native == std::endian::big ? value : __builtin_bswap64(value));
}

class Encoder {
public:
    Encoder() = default;
    Encoder(const Encoder&) = default;
    Encoder(Encoder&& other) noexcept
        : bytes_(std::move(other.bytes_)), size_(std::exchange(other.size_, 0)) {}
    Encoder& operator=(Encoder other) noexcept {
        bytes_.swap(other.bytes_);
        size_ = other.size_;
        return *this;
    }
    ~Encoder() = default;

    Encoder& number(std::uint64_t value) {
        if (value >= 0x80 || size_ == bytes_.size()) {
            return long_number(value);
        }
        bytes_[size_++] = static_cast<char>(value);
        return *this;
    }
    Encoder& fixed(std::uint64_t value);
    Encoder& flag(bool value) { return number(value ? 1 : 0); }
    Encoder& text(std::string_view value) {
        return value.empty() ? number(0) : number(value.size()).raw(value);
    }
    Encoder& raw(std::string_view value);
    Encoder& duration(Duration value);
    Encoder& time(WallTime value) { return duration(value.time_since_epoch()); }
    template <class Enum>
    Encoder& choice(Enum value) {
        return number(static_cast<std::uint64_t>(value));
    }

    void reserve(std::size_t bytes) { bytes_.reserve(bytes); }
    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] std::string_view view() const { return {bytes_.data(), size_}; }
    // Keeps the capacity.
    void clear() { size_ = 0; }
    [[nodiscard]] std::string take() {
        bytes_.resize(std::exchange(size_, 0));
        return std::move(bytes_);
    }

private:
    Encoder& long_number(std::uint64_t value);
    // Adds this many bytes, for the caller to fill.
    [[nodiscard]] char* extend(std::size_t count);

    std::string bytes_;  // the output and then some spare bytes, so that most fields need no call of append()
    std::size_t size_ = 0;
};

// Reads untrusted bytes. Errors are sticky: after the first, every read returns zero or empty. So a caller
// reads a whole record, and then checks ok() once.
class Decoder {
public:
    // Numbers stay below this unless the caller allows more, so that sums of a few cannot overflow.
    static constexpr std::uint64_t largest_number = std::uint64_t{1} << 61;

    explicit Decoder(std::string_view bytes) : rest_(bytes) {}

    std::uint64_t number(std::uint64_t most = largest_number) {
        const std::uint64_t first = rest_.empty() ? 0x80 : static_cast<unsigned char>(rest_.front());
        if (first >= 0x80 || first > most) {
            return long_number(most);
        }
        rest_.remove_prefix(1);
        return first;
    }
    std::uint64_t fixed();
    bool flag() { return number(1) == 1; }
    std::string_view text(std::uint64_t max_bytes = largest_number) { return raw(number(max_bytes)); }
    std::string node_name();
    std::string_view raw(std::uint64_t length) {
        require(length <= rest_.size());
        const std::string_view taken = rest_.substr(0, static_cast<std::size_t>(length));
        rest_.remove_prefix(taken.size());
        return taken;
    }
    std::string_view rest() { return raw(rest_.size()); }
    Duration duration();
    WallTime time() { return WallTime(duration()); }
    template <class Enum>
    Enum choice(Enum last) {
        return static_cast<Enum>(number(static_cast<std::uint64_t>(last)));
    }

    void require(bool condition) {
        if (!condition) {
            ok_ = false;
            rest_ = {};
        }
    }
    [[nodiscard]] bool ok() const { return ok_; }
    [[nodiscard]] bool more() const { return !rest_.empty(); }
    [[nodiscard]] bool finished() const { return ok_ && rest_.empty(); }

private:
    std::uint64_t long_number(std::uint64_t most);

    std::string_view rest_;
    bool ok_ = true;
};

}  // namespace ferry
