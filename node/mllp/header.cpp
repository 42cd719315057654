#include "node/mllp/header.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/text.hpp"
#include "io/charset.hpp"

namespace ferry::node::mllp {
namespace {

constexpr std::string_view escape_letters = "FSRET";
constexpr std::size_t escape_place = escape_letters.find('E');
// It takes any bytes, and gives them back unchanged.
const std::string any_bytes_charset = "iso-8859-1";
// In these a character may end in the byte of a delimiter.
constexpr std::array<const char*, 2> wide_charsets{"gb18030", "big5"};

// From HL7's table 0211, and as senders also write them.
std::string charset_named(std::string name) {
    std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
    std::ranges::transform(name, name.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
    if (name.starts_with("gb") || name == "cp936") {
        return "gb18030";
    }
    for (const std::string prefix : {"windows", "cp"}) {
        if (name.starts_with(prefix + "125") && io::check_charset("windows-" + name.substr(prefix.size()))) {
            return "windows-" + name.substr(prefix.size());
        }
    }
    name.erase(0, name.starts_with("iso8859") ? 3 : 0);
    if (name.starts_with("8859") && io::check_charset("iso-8859-" + name.substr(4))) {
        return "iso-8859-" + name.substr(4);
    }
    if (name == "big5") {
        return name;
    }
    return name == "ksx1001" ? "euc-kr" : "utf-8";
}

bool are_delimiters(const std::string& characters) {
    return std::ranges::all_of(characters, [&](char character) {
        return std::ispunct(static_cast<unsigned char>(character)) != 0 &&
               std::ranges::count(characters, character) == 1;
    });
}

}  // namespace

void keep_start(std::string& start, std::string_view bytes) {
    if (!start.ends_with('\r')) {
        bytes = bytes.substr(0, minus(max_header_bytes + 1, start.size()));
        const std::size_t end = bytes.find_first_of("\r\n");
        start.append(bytes.substr(0, end)).append(end == std::string_view::npos ? "" : "\r");
    }
}

std::vector<std::string> split_at(std::string_view text, char separator) {
    std::vector<std::string> parts(1);
    for (const char character : text) {
        character == separator ? parts.emplace_back() : parts.back() += character;
    }
    return parts;
}

Result<Header> Header::read_as(std::string_view start, const std::string& charset) {
    start.remove_suffix(start.ends_with('\r') ? 1 : 0);
    if (!start.starts_with("MSH") || start.size() < 5) {
        const bool batch = start.starts_with("FHS") || start.starts_with("BHS");
        return fail(Code::invalid, "the message does not begin with an MSH segment{}",
                    batch ? "; send a batch's messages one by one" : "");
    }
    if (start.size() > max_header_bytes) {
        return fail(Code::invalid, "the MSH segment is longer than {}", format_size(max_header_bytes));
    }
    const Result<std::string> text = io::to_utf8(charset, start);
    if (!text || !text->starts_with(start.substr(0, 3))) {
        return fail(Code::invalid, "the MSH segment is not in the charset {}, nor in one that MSH-18 names",
                    charset);
    }
    Header header;
    header.charset_ = charset;
    header.separator_ = start[3];
    header.fields_ = split_at(*text, header.separator_);
    const std::string characters = header.field(msh::encoding_characters);
    if (characters.empty() || !are_delimiters(header.separator_ + characters)) {
        return fail(Code::invalid, "MSH-1 and MSH-2 are not distinct ASCII delimiters");
    }
    return header;
}

bool Header::makes_sense() const {
    const std::string type = field(msh::type);
    return !type.empty() && std::isalpha(static_cast<unsigned char>(type[0])) != 0 &&
           component(msh::processing_id, 1).size() <= 1 && field(msh::version).find('.') != std::string::npos;
}

bool Header::is_misread(std::string_view start) const {
    if (makes_sense()) {
        return false;
    }
    const bool swallowed_a_separator = fields_.size() != split_at(start, separator_).size();
    return swallowed_a_separator || std::ranges::any_of(wide_charsets, [&](const char* charset) {
               const Result<Header> wide = read_as(start, charset);
               return wide && wide->makes_sense();
           });
}

// Where MSH-18 stands depends on the charset that it names, so a reading counts if it bears itself out.
std::optional<Header> Header::read_as_declared(std::string_view start) {
    const auto named_in = [](const Result<Header>& header) -> std::string {
        if (!header || header->field(msh::charset).empty()) {
            return "";
        }
        // The field may repeat, and its first value is the message's own charset.
        const std::string names = header->field(msh::charset);
        return charset_named(names.substr(0, names.find_first_of(header->delimiters().substr(2, 1))));
    };
    std::vector<std::string> candidates(wide_charsets.begin(), wide_charsets.end());
    // A name that is not known counts as UTF-8, so that comes last.
    if (const std::string named = named_in(read_as(start, any_bytes_charset)); !named.empty()) {
        candidates.insert(named == "utf-8" ? candidates.end() : candidates.begin(), named);
    }
    for (const std::string& candidate : candidates) {
        if (const Result<Header> header = read_as(start, candidate); named_in(header) == candidate) {
            return *header;
        }
    }
    return std::nullopt;
}

Result<Header> Header::read(std::string_view start, const std::string& charset) {
    const std::optional<Header> named = charset.empty() ? read_as_declared(start) : std::nullopt;
    Result<Header> header = named ? *named : read_as(start, charset.empty() ? "utf-8" : charset);
    if (header && !header->is_misread(start)) {
        return header;
    }
    if (const std::optional<Header> declared = read_as_declared(start); declared && declared->makes_sense()) {
        return *declared;
    }
    return header.and_then([](const Header& misread) -> Result<Header> {
        return fail(Code::invalid,
                    "MSH-9, MSH-11 and MSH-12 make no sense in the charset {}, nor in one that MSH-18 names",
                    misread.charset_);
    });
}

Result<Header> Header::guess(std::string_view start, const std::string& charset) {
    if (Result<Header> header = read(start, charset)) {
        return header;
    }
    for (const char* candidate : {"utf-8", wide_charsets[0], wide_charsets[1]}) {
        if (Result<Header> header = read_as(start, candidate); header && header->makes_sense()) {
            return header;
        }
    }
    return read_as(start, any_bytes_charset);
}

Header Header::stand_in() {
    return *read_as("MSH|^~\\&|||||||||P|2.5", "utf-8");
}

std::string Header::field(std::size_t number) const {
    return number <= fields_.size() ? fields_[number - 1] : "";
}

std::string Header::component(std::size_t field_number, std::size_t number) const {
    const std::vector<std::string> components = split_at(field(field_number), component_separator());
    return number <= components.size() ? components[number - 1] : "";
}

std::string Header::delimiters() const {
    return (separator_ + field(msh::encoding_characters)).substr(0, escape_letters.size());
}

std::string Header::escape(std::string_view text) const {
    const std::string reserved = delimiters();
    std::string written;
    for (const char character : text) {
        const std::size_t place = reserved.find(character);
        if (place == std::string::npos) {
            written += character;
        } else if (reserved.size() > escape_place) {
            written += {reserved[escape_place], escape_letters[place], reserved[escape_place]};
        } else {
            written += ' ';
        }
    }
    return written;
}

std::string Header::unescape(std::string_view written) const {
    const std::string reserved = delimiters();
    std::string text;
    while (!written.empty()) {
        const bool bracketed = reserved.size() > escape_place && written.size() >= 3 &&
                               written[0] == reserved[escape_place] && written[2] == written[0];
        const std::size_t place = bracketed ? escape_letters.find(written[1]) : std::string_view::npos;
        text += place < reserved.size() ? reserved[place] : written[0];
        written.remove_prefix(place < reserved.size() ? 3 : 1);
    }
    return text;
}

std::vector<std::pair<std::string, std::string>> Header::properties() const {
    struct Lifted {
        const char* name;
        std::size_t field;
        std::size_t component;  // 0: the whole field
    };
    constexpr std::array<Lifted, 11> lifted{{
        {"hl7_sending_application", msh::sending_application, 0},
        {"hl7_sending_facility", msh::sending_facility, 0},
        {"hl7_receiving_application", msh::receiving_application, 0},
        {"hl7_receiving_facility", msh::receiving_facility, 0},
        {"hl7_time", msh::time, 1},
        {"hl7_type", msh::type, 1},
        {"hl7_event", msh::type, 2},
        {"hl7_structure", msh::type, 3},
        {"hl7_control_id", msh::control_id, 0},
        {"hl7_processing_id", msh::processing_id, 1},
        {"hl7_version", msh::version, 1},
    }};
    std::vector<std::pair<std::string, std::string>> found;
    for (const Lifted& one : lifted) {
        const std::string written =
            one.component == 0 ? field(one.field) : component(one.field, one.component);
        if (!written.empty()) {
            found.emplace_back(one.name, unescape(written));
        }
    }
    return found;
}

}  // namespace ferry::node::mllp
