#include "base/checksum.hpp"

#include <xxhash.h>

#include "base/codec.hpp"

namespace ferry {

std::uint64_t checksum(std::string_view bytes, std::uint64_t seed) {
    return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t checksum(std::uint64_t value, std::uint64_t seed) {
    const std::array<char, 8> bytes = big_endian(value);
    return checksum({bytes.data(), bytes.size()}, seed);
}

}  // namespace ferry
