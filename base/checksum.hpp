// XXH3, 64 bits. It finds damage; it is no defence against forgery.
#pragma once

#include <cstdint>
#include <string_view>

namespace ferry {

[[nodiscard]] std::uint64_t checksum(std::string_view bytes, std::uint64_t seed = 0);

// The checksum of `value` as eight big-endian bytes.
[[nodiscard]] std::uint64_t checksum(std::uint64_t value, std::uint64_t seed);

}  // namespace ferry
