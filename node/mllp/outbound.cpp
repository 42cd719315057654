#include "node/mllp/outbound.hpp"

#include "io/charset.hpp"
#include "node/mllp/framing.hpp"

namespace ferry::node::mllp {
namespace {

constexpr std::uint64_t max_converted_bytes = 4 * mebibyte;

// Empty unless the content type names one that is known.
std::string declared_charset(const amqp::Head& head) {
    constexpr std::string_view key = "charset=";
    std::string_view name = head.properties.field(amqp::property::content_type).text().value_or("");
    const std::size_t at = name.find(key);
    if (at == std::string_view::npos) {
        return {};
    }
    name.remove_prefix(at + key.size());
    name.remove_prefix(name.starts_with('"') ? 1 : 0);
    name = name.substr(
        0, name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"));
    return !name.empty() && io::check_charset(name) ? std::string(name) : "";
}

}  // namespace

Outbound::Outbound(broker::Consumer& consumer, broker::Delivery delivery, std::string charset)
    : body_(consumer, std::move(delivery)), charset_(std::move(charset)) {}

// Bytes go as they are. A text has no bytes of its own, so it goes in the receiver's charset.
bool Outbound::converts() const {
    return body_.kind() == amqp::BodyKind::text && !charset_.empty();
}

Result<bool> Outbound::check() {
    if (Result<bool> prepared = body_.prepare(); !prepared || !*prepared) {
        return prepared;
    }
    if (converts() && body_.size() > max_converted_bytes) {
        return fail(Code::too_large, "a text above {} is not converted to {}; send it as bytes",
                    format_size(max_converted_bytes), charset_);
    }
    while (checked_bytes_ < body_.size()) {
        const Result<Bytes> bytes = body_.read(checked_bytes_);
        if (!bytes || bytes->empty()) {
            return bytes.map([](const Bytes&) { return false; });
        }
        if (const Result<> frameable = check_frameable(bytes->view()); !frameable) {
            return fail(frameable.error());
        }
        converts() ? static_cast<void>(text_.append(bytes->view())) : keep_start(start_, bytes->view());
        checked_bytes_ += bytes->size();
    }
    return read_header().map([] { return true; });
}

Result<> Outbound::read_header() {
    std::string charset = body_.kind() == amqp::BodyKind::text ? "utf-8" : declared_charset(body_.head());
    if (converts()) {
        Result<std::string> converted = io::from_utf8(charset_, text_);
        if (!converted) {
            return fail(converted.error());
        }
        text_ = std::move(*converted);
        keep_start(start_, text_);
    }
    return Header::guess(start_, converts() || charset.empty() ? charset_ : charset)
        .map([this](Header header) { header_ = std::move(header); });
}

Result<std::string> Outbound::take() {
    const Result<Bytes> bytes = converts() ? Bytes(std::move(text_)) : body_.read(taken_bytes_);
    if (!bytes || bytes->empty()) {
        return bytes.map([](const Bytes&) { return std::string(); });
    }
    std::string piece(taken_bytes_ == 0 ? frame_start : "");
    taken_bytes_ += bytes->size();
    all_taken_ = converts() || taken_bytes_ == body_.size();
    return piece.append(bytes->view()).append(all_taken_ ? frame_end : "");
}

}  // namespace ferry::node::mllp
