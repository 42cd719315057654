#include "common/base/names.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace ferry {
namespace {

const ReasonCode<2> bad_node_name{
    "bad-node-name", R"({name} is not a node name; use 1 to {limit} ASCII letters, digits, "-", "_" and ".")",
    "{name} 不是合法的节点名称；请使用 1 至 {limit} 个 ASCII 字母、数字、\"-\"、\"_\" 和 \".\""};
const ReasonCode<2> bad_queue_name{
    "bad-queue-name",
    "{name} is not a queue name; use 1 to {limit} bytes of UTF-8 without @ : / * # or white space",
    "{name} 不是合法的队列名称；请使用 1 至 {limit} 字节的 UTF-8 文本，不含 @ : / * # 和空白字符"};

bool is_white_space(char32_t character) {
    constexpr std::u32string_view singles = U" \u00A0\u1680\u2028\u2029\u202F\u205F\u3000\uFEFF";
    return singles.find(character) != std::u32string_view::npos ||
           (character >= 0x2000 && character <= 0x200B);
}

}  // namespace

Result<> check_node_name(std::string_view name) {
    const auto allowed = [](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' ||
               c == '_' || c == '.';
    };
    // A node's name also names its folder and its certificate file.
    if (name.empty() || name.size() > max_node_name_bytes || name == "." || name == ".." ||
        !std::all_of(name.begin(), name.end(), allowed)) {
        return fail(Code::invalid, bad_node_name(quote(name), max_node_name_bytes));
    }
    return {};
}

Result<> check_queue_name(std::string_view name) {
    constexpr std::u32string_view reserved = U"@:/*#";
    bool valid = !name.empty() && name.size() <= max_queue_name_bytes;
    for (std::string_view rest = name; valid && !rest.empty();) {
        const auto character = take_character(rest);
        valid = character && !is_control(*character) && !is_white_space(*character) &&
                reserved.find(*character) == std::u32string_view::npos;
    }
    if (!valid) {
        return fail(Code::invalid, bad_queue_name(quote(name), max_queue_name_bytes));
    }
    return {};
}

Result<Address> Address::parse(std::string_view text) {
    const std::size_t at = text.find('@');
    Address address{std::string(text.substr(0, at)), {}};
    Result<> checked = check_queue_name(address.queue);
    if (checked && at != std::string_view::npos) {
        address.node = text.substr(at + 1);
        checked = check_node_name(address.node);
    }
    if (!checked) {
        return fail(checked.error());
    }
    return address;
}

std::string Address::text() const {
    return node.empty() ? queue : queue + '@' + node;
}

std::string MessageTag::text() const {
    return fmt::format("{}-{}-{:08x}", partition, number, salt);
}

std::string node_in_address(std::string_view address) {
    const std::size_t at = address.rfind('@');
    return std::string(at == std::string_view::npos ? "" : address.substr(at + 1));
}

std::string_view without_node(std::string_view address, std::string_view node) {
    const std::size_t at = address.rfind('@');
    return at != std::string_view::npos && address.substr(at + 1) == node ? address.substr(0, at) : address;
}

std::string Endpoint::text() const {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                               : fmt::format("[{}]:{}", host, port);
}

}  // namespace ferry
