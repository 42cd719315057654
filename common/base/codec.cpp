#include "common/base/codec.hpp"

#include <algorithm>
#include <cstring>

#include "common/base/names.hpp"

namespace ferry {

[[gnu::always_inline]] inline char* Encoder::extend(std::size_t count) {
    constexpr std::size_t max_spare_bytes = 256;
    if (bytes_.size() - size_ < count) [[unlikely]] {
        bytes_.resize(std::max(size_ + count, std::min(size_ + max_spare_bytes, bytes_.capacity())));
    }
    return bytes_.data() + std::exchange(size_, size_ + count);
}

Encoder& Encoder::long_number(std::uint64_t value) {
    char* out = extend((std::bit_width(value | 1) + 6) / 7);
    for (; value >= 0x80; value >>= 7) {
        *out++ = static_cast<char>(value | 0x80);
    }
    *out = static_cast<char>(value);
    return *this;
}

Encoder& Encoder::fixed(std::uint64_t value) {
    std::memcpy(extend(sizeof(value)), big_endian(value).data(), sizeof(value));
    return *this;
}

Encoder& Encoder::raw(std::string_view value) {
    if (value.size() <= bytes_.size() - size_) {
        value.copy(extend(value.size()), value.size());
    } else {
        bytes_.resize(size_);
        size_ = bytes_.append(value).size();
    }
    return *this;
}

Encoder& Encoder::duration(Duration value) {
    const std::int64_t count = value.count();
    return number(static_cast<std::uint64_t>(count) << 1 ^ static_cast<std::uint64_t>(count >> 63));
}

std::uint64_t Decoder::long_number(std::uint64_t most) {
    std::uint64_t value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
        const std::uint64_t byte = static_cast<unsigned char>(rest_.front());
        rest_.remove_prefix(1);
        value |= (byte & 0x7F) << shift;
        if (byte < 0x80) {
            require(value <= most && (shift < 63 || byte <= 1));
            return ok_ ? value : 0;
        }
    }
    require(false);
    return 0;
}

std::uint64_t Decoder::fixed() {
    std::array<char, 8> bytes{};
    if (const std::string_view taken = raw(bytes.size()); !taken.empty()) {
        std::copy_n(taken.begin(), bytes.size(), bytes.begin());
    }
    return std::bit_cast<std::uint64_t>(big_endian(std::bit_cast<std::uint64_t>(bytes)));
}

std::string Decoder::node_name() {
    const std::string_view name = text(max_node_name_bytes);
    require(check_node_name(name).has_value());
    return std::string(name);
}

Duration Decoder::duration() {
    const std::uint64_t coded = number();
    return Duration(static_cast<std::int64_t>(coded >> 1) ^ -static_cast<std::int64_t>(coded & 1));
}

}  // namespace ferry
