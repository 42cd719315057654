// MLLP's frames, read from bytes that may be split anywhere.
//
//   | 0x0B | the message | 0x1C | 0x0D |
#pragma once

#include <string_view>

#include "base/result.hpp"

namespace ferry::node::mllp {

constexpr std::string_view frame_start = "\x0b";
constexpr std::string_view frame_end = "\x1c\r";

// A message that holds 0x0B or 0x1C could pass for two, or for the end of one that was cut off.
[[nodiscard]] Result<> check_frameable(std::string_view bytes);

class Deframer {
public:
    struct Piece {
        std::string_view bytes;  // may be empty
        bool last = false;
    };

    // Removes bytes from `input`, which is not empty. Only white space may stand between frames: anything
    // else is some other protocol, in which a frame must not be found by chance.
    [[nodiscard]] Result<Piece> take(std::string_view& input);
    [[nodiscard]] bool inside() const { return place_ != Place::between; }

private:
    enum class Place { between, inside, after_end_byte };

    Place place_ = Place::between;
};

}  // namespace ferry::node::mllp
