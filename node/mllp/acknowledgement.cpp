#include "node/mllp/acknowledgement.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "io/charset.hpp"
#include "io/random.hpp"
#include "node/mllp/framing.hpp"

namespace ferry::node::mllp {
namespace {

// The standard's lengths for MSA-3 and ERR-8.
constexpr std::size_t short_text_characters = 80;
constexpr std::size_t long_text_characters = 250;

bool wanted(const std::string& condition, bool success) {
    return condition == "AL" || condition == (success ? "SU" : "ER");
}

// AE: the message is at fault. AR: it may be taken later.
std::string code_for(const Header& message, const Result<>& outcome) {
    if (wanted(message.field(msh::accept_acknowledgement), outcome.has_value())) {
        return outcome ? "CA" : "CE";
    }
    if (outcome) {
        return "AA";
    }
    return outcome.error().code == Code::invalid || outcome.error().code == Code::too_large ? "AE" : "AR";
}

std::string joined(std::vector<std::string> parts, char separator) {
    while (parts.back().empty()) {
        parts.pop_back();
    }
    std::string text = parts[0];
    std::for_each(parts.begin() + 1, parts.end(), [&](const std::string& part) { text += separator + part; });
    return text;
}

// Local time: 20300131160000+0800.
std::string hl7_time(Now now) {
    std::string digits = format_time(now.wall + now.utc_offset).substr(0, 19);
    std::erase_if(digits, [](char character) { return character < '0' || character > '9'; });
    const auto minutes = std::chrono::abs(now.utc_offset) / 1min;
    return fmt::format("{}{}{:02}{:02}", digits, now.utc_offset < 0s ? '-' : '+', minutes / 60, minutes % 60);
}

std::string cause_for(const Header& message, const Error& why, std::size_t most_characters) {
    const std::string whole = printable(why.message);
    std::string cause;
    for (std::string_view rest = whole; !rest.empty() && most_characters-- > 0;) {
        const std::string_view before = rest;
        take_character(rest);
        const std::string_view character = before.substr(0, before.size() - rest.size());
        cause += character.size() == 1 || io::from_utf8(message.charset(), character) ? character : "?";
    }
    return message.escape(cause);
}

std::vector<std::string> fields_of(std::string_view segment, const std::string& charset) {
    std::vector<std::string> fields =
        split_at(io::to_utf8(charset, segment).value_or(std::string(segment)), segment[3]);
    fields.resize(std::max<std::size_t>(fields.size(), 9));
    return fields;
}

}  // namespace

bool asks_for_answer(const Header& message, bool on_success) {
    const std::string accept = message.field(msh::accept_acknowledgement);
    const std::string application = message.field(msh::application_acknowledgement);
    const auto declines = [&](const std::string& condition) {
        return condition == "NE" || condition == (on_success ? "ER" : "SU");
    };
    // Whatever is not a clear refusal of an answer gets one, since its sender may be waiting.
    return !declines(accept) || (!application.empty() && !declines(application));
}

std::string acknowledge(const Header& message, const Result<>& outcome, Now now) {
    const char bar = message.field_separator();
    const char caret = message.component_separator();
    const std::string event = message.component(msh::type, 2);
    const std::string structure = message.component(msh::type, 3).empty() ? "" : "ACK";
    std::string text = joined(
        {"MSH", message.field(msh::encoding_characters), message.field(msh::receiving_application),
         message.field(msh::receiving_facility), message.field(msh::sending_application),
         message.field(msh::sending_facility), message.escape(hl7_time(now)), "",
         joined({"ACK", event, structure}, caret), io::random_hex(10), message.field(msh::processing_id),
         message.field(msh::version), "", "", "", "", "", message.field(msh::charset)},
        bar);
    text += fmt::format("\rMSA{0}{1}{0}{2}", bar, code_for(message, outcome), message.field(msh::control_id));
    if (!outcome) {
        text += bar + cause_for(message, outcome.error(), short_text_characters) + '\r';
        text += joined({"ERR", "", "", joined({"207", "Application internal error", "HL70357"}, caret), "E",
                        "", "", "", cause_for(message, outcome.error(), long_text_characters)},
                       bar);
    }
    // What is echoed may hold the very bytes for which the message is refused.
    std::erase_if(text, [](char byte) { return byte == frame_start[0] || byte == frame_end[0]; });
    text += '\r';
    return fmt::format("{}{}{}", frame_start, io::from_utf8(message.charset(), text).value_or(text),
                       frame_end);
}

std::optional<Acknowledgement> read_acknowledgement(std::string_view bytes, const std::string& charset) {
    std::string lines(bytes);
    std::ranges::replace(lines, '\n', '\r');
    std::optional<Acknowledgement> found;
    for (const std::string& segment : split_at(lines, '\r')) {
        if (segment.size() > 3 && segment.starts_with("MSA") && !found) {
            const std::vector<std::string> fields = fields_of(segment, charset);
            found = Acknowledgement{fields[1], fields[2], fields[3]};
        } else if (segment.size() > 3 && segment.starts_with("ERR") && found && found->text.empty()) {
            const std::vector<std::string> fields = fields_of(segment, charset);
            found->text = !fields[8].empty() ? fields[8] : fields[3] + fields[1];
        }
    }
    const std::vector<std::string> codes{"AA", "AE", "AR", "CA", "CE", "CR"};
    return found && std::ranges::count(codes, found->code) > 0 ? found : std::nullopt;
}

}  // namespace ferry::node::mllp
