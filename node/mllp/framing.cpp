#include "node/mllp/framing.hpp"

#include <algorithm>

namespace ferry::node::mllp {

Result<> check_frameable(std::string_view bytes) {
    for (const char reserved : {frame_start[0], frame_end[0]}) {
        if (bytes.find(reserved) != std::string_view::npos) {
            return fail(Code::invalid, "the message holds the byte 0x{:02X}, which MLLP keeps for framing",
                        static_cast<int>(reserved));
        }
    }
    return {};
}

Result<Deframer::Piece> Deframer::take(std::string_view& input) {
    if (place_ == Place::between) {
        constexpr std::string_view blanks("\r\n\t \0", 5);
        input.remove_prefix(std::min(input.find_first_not_of(blanks), input.size()));
        if (input.starts_with(frame_start)) {
            input.remove_prefix(1);
            place_ = Place::inside;
        } else if (!input.empty()) {
            return fail(Code::invalid, "it sent bytes outside an MLLP frame, which starts with 0x0B");
        }
        return Piece{};
    }
    if (place_ == Place::after_end_byte) {
        const bool ends = input[0] == frame_end[1];
        input.remove_prefix(ends ? 1 : 0);
        place_ = ends ? Place::between : Place::inside;
        return Piece{ends ? "" : frame_end.substr(0, 1), ends};
    }
    const std::string_view bytes = input.substr(0, input.find(frame_end[0]));
    input.remove_prefix(bytes.size());
    if (!input.empty()) {
        input.remove_prefix(1);
        place_ = Place::after_end_byte;
    }
    return Piece{bytes};
}

}  // namespace ferry::node::mllp
