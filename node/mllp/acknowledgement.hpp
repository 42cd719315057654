// HL7's ACK messages: whether one is due, writing one, and reading one.
//
// With MSH-15 and MSH-16 both empty, the mode is the original one, and every message gets AA, AE or AR.
// Otherwise MSH-15 says when CA or CE is wanted, and MSH-16 when AA, AE or AR is: AL always, NE never, SU on
// success, ER on an error. A node gives one answer at most, the first kind for preference.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "node/mllp/header.hpp"

namespace ferry::node::mllp {

[[nodiscard]] bool asks_for_answer(const Header& message, bool on_success);

// The frame that answers a message, in its own charset and delimiters.
[[nodiscard]] std::string acknowledge(const Header& message, const Result<>& outcome, Now now);

struct Acknowledgement {
    std::string code;        // MSA-1
    std::string control_id;  // MSA-2, with its escapes
    std::string text;        // MSA-3, or what an ERR segment says

    [[nodiscard]] bool positive() const { return code == "AA" || code == "CA"; }
};

// Nothing unless it has an MSA segment with one of the six codes.
[[nodiscard]] std::optional<Acknowledgement> read_acknowledgement(std::string_view bytes,
                                                                  const std::string& charset);

}  // namespace ferry::node::mllp
