#include "config/source.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/text.hpp"

namespace ferry::config {
namespace {

// Without a byte-order mark, the first character is taken to be ASCII, as YAML prescribes.
const char* utf16_kind(std::string_view bytes) {
    if (bytes.size() < 2) {
        return nullptr;
    }
    if (bytes.starts_with("\xFE\xFF") || bytes[0] == '\0') {
        return "UTF-16BE";
    }
    return bytes.starts_with("\xFF\xFE") || bytes[1] == '\0' ? "UTF-16LE" : nullptr;
}

std::string from_utf16(std::string bytes, const char* kind, Problems& problems) {
    std::string text(bytes.size() * 2, '\0');
    char* in = bytes.data();
    char* out = text.data();
    std::size_t in_left = bytes.size();
    std::size_t out_left = text.size();
    if (iconv_t converter = iconv_open("UTF-8", kind); reinterpret_cast<std::intptr_t>(converter) != -1) {
        iconv(converter, &in, &in_left, &out, &out_left);
        iconv_close(converter);
    }
    text.resize(text.size() - out_left);
    if (in_left > 0) {
        problems.add(Place::at(text, text.size()), "this cannot be read as {}; save the file as UTF-8", kind);
    }
    return text;
}

std::string with_plain_line_ends(std::string_view text) {
    std::string plain;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text[at] != '\r') {
            plain += text[at];
        } else if (!text.substr(at).starts_with("\r\n")) {
            plain += '\n';
        }
    }
    return plain;
}

void check_characters(std::string_view text, Problems& problems) {
    for (std::string_view rest = text; !rest.empty() && problems.empty();) {
        const std::size_t offset = text.size() - rest.size();
        const auto character = take_character(rest);
        if (!character) {
            problems.add(Place::at(text, offset),
                         "this is not UTF-8 (it may be GBK or Latin-1); save the file in the encoding UTF-8");
        } else if (is_control(*character) && *character != '\n' && *character != '\t') {
            problems.add(Place::at(text, offset),
                         "control character U+{:04X}; remove it, and save the file as plain text in UTF-8",
                         static_cast<std::uint32_t>(*character));
        }
    }
}

struct Lookalike {
    std::string_view typed;
    std::string_view name;
    std::string_view meant;
};

constexpr std::array lookalikes{
    Lookalike{"：", R"(full-width colon "：")", R"(":" and a space)"},
    Lookalike{"，", R"(full-width comma "，")", R"(",")"},
    Lookalike{"、", R"(ideographic comma "、")", R"(",")"},
    Lookalike{"＃", R"(full-width "＃")", R"("#")"},
    Lookalike{"｛", R"(full-width brace "｛")", R"("{")"},
    Lookalike{"［", R"(full-width bracket "［")", R"("[")"},
    Lookalike{"【", R"(full-width bracket "【")", R"("[")"},
    Lookalike{"“", "curly quote “", "a straight quote"},
    Lookalike{"‘", "curly quote ‘", "a straight quote"},
    Lookalike{"\u3000", "full-width space", "a plain space"},
    Lookalike{"\u00A0", "no-break space", "a plain space"},
    Lookalike{"\u200B", "zero-width space", "nothing here"},
    Lookalike{"\uFEFF", "byte-order mark inside the file", "nothing here"},
};

bool is_among(char character, std::string_view set) {
    return set.find(character) != std::string_view::npos;
}

// Knows just enough YAML to tell comments and quoted text from the rest.
class SlipFinder {
public:
    SlipFinder(std::string_view text, Problems& problems) : text_(text), problems_(problems) {}

    void run() {
        while (at_ < text_.size() && !problems_.overflowing()) {
            if (at_ == 0 || text_[at_ - 1] == '\n') {
                check_indentation();
            }
            step();
        }
    }

private:
    [[nodiscard]] Place here() const { return Place::at(text_, at_); }
    [[nodiscard]] char ahead(std::size_t distance) const {
        return at_ + distance < text_.size() ? text_[at_ + distance] : '\n';
    }

    void check_indentation() {
        const std::size_t end = text_.find_first_not_of(" \t", at_);
        if (brackets_ > 0 || end == std::string_view::npos || is_among(text_[end], "\n#")) {
            return;
        }
        if (const std::size_t tab = text_.substr(at_, end - at_).find('\t'); tab != std::string_view::npos) {
            problems_.add(Place::at(text_, at_ + tab), "a tab indents this line; indent with spaces");
        }
    }

    void step() {
        const char character = text_[at_];
        if (character == '#' && (at_ == 0 || is_among(text_[at_ - 1], " \t\n"))) {
            at_ = text_.find('\n', at_);
            return;
        }
        if (value_may_start_ && is_among(character, "\"'")) {
            skip_quoted(character);
        } else if ((value_may_start_ || brackets_ > 0) && is_among(character, "[{")) {
            check_bracketed_address();
            ++brackets_;
            value_may_start_ = true;
        } else if (brackets_ > 0 && is_among(character, "]},")) {
            brackets_ -= character == ',' ? 0 : 1;
            value_may_start_ = true;
        } else if (character == '\n' || (character == ':' && is_among(ahead(1), " \t"))) {
            value_may_start_ = true;
        } else if (!is_among(character, " \t") && !(character == '-' && ahead(1) == ' ')) {
            check_lookalike();
            value_may_start_ = false;
        }
        ++at_;
    }

    // Stops on the closing quote.
    void skip_quoted(char mark) {
        const std::size_t start = at_;
        for (++at_; at_ < text_.size() && text_[at_] != mark; ++at_) {
            if (mark != '"' || text_[at_] != '\\') {
                continue;
            }
            if (!is_among(ahead(1), "\"\\/ \nuUx") && !problems_.overflowing()) {
                problems_.add(here(), "a backslash in double quotes starts an escape; use single quotes");
            }
            ++at_;
        }
        if (at_ >= text_.size()) {
            problems_.add(Place::at(text_, start), "this quote is never closed; end the text with {}", mark);
        }
    }

    void check_bracketed_address() {
        constexpr std::size_t longest_address_bytes = 64;
        const std::string_view rest = text_.substr(at_ + 1, longest_address_bytes);
        const std::size_t end = rest.find_first_not_of("0123456789abcdefABCDEF:.");
        if (end != std::string_view::npos && rest.substr(end).starts_with("]:")) {
            problems_.add(here(), R"("[" starts a list; put an IPv6 address in quotes, like "[::]:7420")");
        }
    }

    void check_lookalike() {
        for (const Lookalike& lookalike : lookalikes) {
            if (text_.substr(at_).starts_with(lookalike.typed)) {
                problems_.add(here(), "{}; type {}, or put the text in quotes if it is meant", lookalike.name,
                              lookalike.meant);
            }
        }
    }

    std::string_view text_;
    Problems& problems_;
    std::size_t at_ = 0;
    std::size_t brackets_ = 0;
    bool value_may_start_ = true;
};

}  // namespace

std::string decode_text(std::string_view bytes, Problems& problems) {
    const char* kind = utf16_kind(bytes);
    std::string text = with_plain_line_ends(kind != nullptr ? from_utf16(std::string(bytes), kind, problems)
                                                            : std::string(bytes));
    constexpr std::string_view byte_order_mark = "\uFEFF";
    if (text.starts_with(byte_order_mark)) {
        text.erase(0, byte_order_mark.size());
    }
    check_characters(text, problems);
    return text;
}

void find_slips(std::string_view text, Problems& problems) {
    SlipFinder(text, problems).run();
}

}  // namespace ferry::config
