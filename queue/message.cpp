// message:  | text: origin | time: accepted | flag, time: expires |
//           | text: why it is dead | text: where it was going | the body |
#include "queue/message.hpp"

namespace ferry::queue {

std::string Message::encode() const {
    Encoder out;
    out.reserve(body.bytes.size() + origin.size() + 64);
    out.text(origin).time(accepted).flag(expires.has_value());
    if (expires) {
        out.time(*expires);
    }
    body.encode(out.text(dead_reason).text(dead_address));
    return out.take();
}

std::optional<Message> Message::decode(const Bytes& record) {
    Decoder in(record.view());
    Message message;
    message.origin = in.text();
    message.accepted = in.time();
    if (in.flag()) {
        message.expires = in.time();
    }
    message.dead_reason = in.text();
    message.dead_address = in.text();
    message.body = store::Body::decode(in, record);
    return in.finished() ? std::optional(std::move(message)) : std::nullopt;
}

}  // namespace ferry::queue
