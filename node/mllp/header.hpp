// The MSH segment that begins an HL7 v2 message.
//
// It is decoded before it is split, since in GBK, GB18030 and Big5 a character's second byte may be `|`, `^`,
// `~` or the backslash. No charset that MLLP can carry has a carriage return there, so segments split as
// bytes.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.hpp"
#include "base/units.hpp"

namespace ferry::node::mllp {

constexpr std::size_t max_header_bytes = 16 * kibibyte;

// Fields by their numbers in the standard.
namespace msh {
constexpr std::size_t encoding_characters = 2;
constexpr std::size_t sending_application = 3;
constexpr std::size_t sending_facility = 4;
constexpr std::size_t receiving_application = 5;
constexpr std::size_t receiving_facility = 6;
constexpr std::size_t time = 7;
constexpr std::size_t type = 9;
constexpr std::size_t control_id = 10;
constexpr std::size_t processing_id = 11;
constexpr std::size_t version = 12;
constexpr std::size_t accept_acknowledgement = 15;
constexpr std::size_t application_acknowledgement = 16;
constexpr std::size_t charset = 18;
}  // namespace msh

// Adds to `start` as much of a message's next bytes as Header needs.
void keep_start(std::string& start, std::string_view bytes);

[[nodiscard]] std::vector<std::string> split_at(std::string_view text, char separator);

class Header {
public:
    // `start` is from keep_start(). An empty charset means the one that MSH-18 names, or else UTF-8.
    // A segment that makes no sense in the given charset is read in MSH-18's, if it makes sense in that.
    [[nodiscard]] static Result<Header> read(std::string_view start, const std::string& charset);
    // The same, but bytes that are not in that charset are read in one that makes sense of them.
    [[nodiscard]] static Result<Header> guess(std::string_view start, const std::string& charset);
    // To answer a message that has none.
    [[nodiscard]] static Header stand_in();

    [[nodiscard]] const std::string& charset() const { return charset_; }
    [[nodiscard]] char field_separator() const { return separator_; }
    [[nodiscard]] char component_separator() const { return field(msh::encoding_characters)[0]; }
    // In UTF-8, with its escapes. Empty if it is absent. Numbers start at 1.
    [[nodiscard]] std::string field(std::size_t number) const;
    [[nodiscard]] std::string component(std::size_t field_number, std::size_t number) const;

    // Between text and its form in a field.
    [[nodiscard]] std::string escape(std::string_view text) const;
    [[nodiscard]] std::string unescape(std::string_view written) const;

    // Those that are not empty.
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> properties() const;

private:
    [[nodiscard]] static Result<Header> read_as(std::string_view start, const std::string& charset);
    // In the charset that MSH-18 names. Nothing if it names none, or the segment is not in that one.
    [[nodiscard]] static std::optional<Header> read_as_declared(std::string_view start);
    // MSH-9, MSH-11 and MSH-12 look like what they are.
    [[nodiscard]] bool makes_sense() const;
    // It makes no sense, and the charset may be why. A sender that only leaves fields out is let be.
    [[nodiscard]] bool is_misread(std::string_view start) const;
    // In the order of the letters that stand for them in an escape.
    [[nodiscard]] std::string delimiters() const;

    std::string charset_;
    char separator_ = '|';
    std::vector<std::string> fields_;  // "MSH", and then from MSH-2 on
};

}  // namespace ferry::node::mllp
