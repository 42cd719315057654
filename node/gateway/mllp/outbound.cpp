#include "node/gateway/mllp/outbound.hpp"

#include "common/io/os/charset.hpp"
#include "node/gateway/mllp/answer.hpp"
#include "node/gateway/mllp/framing.hpp"

namespace ferry::node::mllp {
namespace {

const ReasonCode<2> text_too_large_to_convert{
    "text-too-large-to-convert", "a text above {limit} is not converted to {charset}; send it as bytes",
    "超过 {limit} 的文本不会转换为 {charset}；请以字节形式发送"};
const ReasonCode<0> no_msh_segment{"no-msh-segment", "it holds no MSH segment", "其中没有 MSH 段"};
const ReasonCode<3> in_message_of_batch{"in-message-of-batch", "message {number} of {count}: {cause}",
                                        "第 {number} 条消息（共 {count} 条）：{cause}"};

constexpr std::uint64_t max_converted_bytes = 4 * mebibyte;

}  // namespace

Outbound::Outbound(broker::Consumer& consumer, broker::Delivery delivery, std::string charset)
    : body_(consumer, std::move(delivery)), charset_(std::move(charset)) {
    fingerprint_.add(body_.delivery().tag.text());
}

Result<bool> Outbound::check() {
    if (Result<bool> prepared = body_.prepare(); !prepared || !*prepared) {
        return prepared;
    }
    // A binary body keeps its charset. A text body is converted to the receiver's charset.
    converts_ = body_.kind() == amqp::BodyKind::text && !charset_.empty();
    if (converts_ && body_.size() > max_converted_bytes) {
        return fail(Code::too_large, text_too_large_to_convert(format_size(max_converted_bytes), charset_));
    }
    while (checked_bytes_ < body_.size()) {
        const Result<Bytes> bytes = body_.read(checked_bytes_);
        if (!bytes || bytes->empty()) {
            return bytes.map([](const Bytes&) { return false; });
        }
        if (const Result<> frameable = check_frameable(bytes->view()); !frameable) {
            return fail(frameable.error());
        }
        converts_ ? static_cast<void>(text_.append(bytes->view())) : splitter_.add(bytes->view());
        fingerprint_.add(bytes->view());
        checked_bytes_ += bytes->size();
    }
    return (converts_ ? convert() : Result<>())
        .and_then([this] { return splitter_.finish(); })
        .and_then([this] { return check_messages(); })
        .map([] { return true; });
}

// Byte order marks are removed first, since other charsets lack them or write them differently.
Result<> Outbound::convert() {
    const std::string text = std::exchange(text_, {});
    std::string unmarked;
    for (std::size_t from = 0; from < text.size();) {
        const std::size_t mark = std::min(text.find(byte_order_mark, from), text.size());
        unmarked.append(text, from, mark - from);
        from = mark + byte_order_mark.size();
    }
    return io::from_utf8(charset_, unmarked).map([this](std::string bytes) {
        converted_ = Bytes(std::move(bytes));
        splitter_.add(converted_.view());
    });
}

Result<> Outbound::check_messages() {
    if (message_count() == 0) {
        return fail(Code::invalid, no_msh_segment());
    }
    const std::string own = body_.kind() == amqp::BodyKind::text ? "utf-8" : declared_charset(body_.head());
    if (!converts_ && !own.empty()) {
        charset_ = own;
    }
    for (std::size_t index = 0; index < message_count(); ++index) {
        if (const Result<Header> read = Header::read(splitter_.messages()[index].msh, charset_); !read) {
            return message_count() == 1
                       ? fail(read.error())
                       : fail(Code::invalid, in_message_of_batch(index + 1, message_count(), read.error()));
        }
    }
    return {};
}

void Outbound::select(std::size_t index) {
    const MessageSpan& message = splitter_.messages()[index];
    // check() has read it. Only a lack of memory in iconv could fail now.
    Result<Header> read = Header::read(message.msh, charset_);
    header_ = read ? std::move(*read) : Header::undecoded(message.msh);
    filter_.emplace(message);
    begin_ = offset_ = message.begin;
    end_ = message.end;
}

Result<std::string> Outbound::take() {
    std::string piece;
    while (piece.empty() && !all_taken()) {
        const Result<Bytes> bytes = converts_ ? converted_.slice(offset_) : body_.read(offset_);
        if (!bytes || bytes->empty()) {
            return bytes.map([](const Bytes&) { return std::string(); });
        }
        const std::string_view within = bytes->view().substr(0, end_ - offset_);
        piece = offset_ == begin_ ? frame_start : "";
        filter_->append(piece, within);
        offset_ += within.size();
    }
    return piece.append(all_taken() ? frame_end : "");
}

}  // namespace ferry::node::mllp
