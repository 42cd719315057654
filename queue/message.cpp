// message:   | text: origin | time: accepted | flag, time: expires | flag, time: due | envelope |
//            | text: forwarder | text: cluster | text: key's record |
//            | flag, fixed: the source's stream, number: its number | text: head | audience |
//            and then, for a dead letter:
//            | number: priority when it died | text: where it was going | text: why, in English |
//            | text: the packed code |
//            The log stores the body beside this.
// envelope:  | number: forwards | text: topic | text: temporary | number: flags | text: receipts' queue |
//            | time: born | number: its zone in minutes, plus a day's | flag, time: due at its origin |
// audience:  | fixed: own | flag: rest | number: count | count x fixed: other |, or nothing if it is all
//            and nothing follows
// on the wire (encode_envelope):
//            | text: origin, or empty | envelope | audience | whatever a later version adds |
#include "queue/message.hpp"

#include <algorithm>

#include "common/amqp/message.hpp"
#include "common/base/topic.hpp"

namespace ferry::queue {
namespace {

void encode_moment(Encoder& out, const std::optional<WallTime>& moment) {
    out.flag(moment.has_value());
    if (moment) {
        out.time(*moment);
    }
}

std::optional<WallTime> decode_moment(Decoder& in) {
    return in.flag() ? std::optional(in.time()) : std::nullopt;
}

void write_envelope_fields(Encoder& out, const Envelope& envelope) {
    out.number(envelope.forwards).text(envelope.topic).text(envelope.temporary);
    out.number((envelope.arrival_receipt ? 1 : 0) + (envelope.consumption_receipt ? 2 : 0) +
               (envelope.redelivered ? 4 : 0) + (envelope.replayed ? 8 : 0));
    out.text(envelope.receipts_to).time(envelope.born).number((envelope.zone + 24h).count());
    encode_moment(out, envelope.due_at_origin);
}

// Most texts are empty, and assigning costs a call even then.
void read_text(Decoder& in, std::string& text) {
    if (const std::string_view read = in.text(); !read.empty() || !text.empty()) {
        text = read;
    }
}

void read_envelope_fields(Decoder& in, Envelope& envelope) {
    envelope.forwards = in.number();
    read_text(in, envelope.topic);
    read_text(in, envelope.temporary);
    const std::uint64_t flags = in.number();
    envelope.arrival_receipt = (flags & 1) != 0;
    envelope.consumption_receipt = (flags & 2) != 0;
    envelope.redelivered = (flags & 4) != 0;
    envelope.replayed = (flags & 8) != 0;
    read_text(in, envelope.receipts_to);
    envelope.born = std::clamp(in.time(), WallTime(), WallTime(10 * max_duration));
    envelope.zone = std::chrono::minutes(in.number(48h / 1min)) - 24h;
    envelope.due_at_origin = decode_moment(in);
}

void encode_audience(Encoder& out, const Audience& audience, bool ends_record) {
    if (ends_record && audience == Audience()) {
        return;
    }
    out.fixed(audience.own).flag(audience.rest).number(audience.others.size());
    for (const std::uint64_t pattern : audience.others) {
        out.fixed(pattern);
    }
}

void decode_audience(Decoder& in, Audience& audience) {
    if (in.more()) {
        audience.own = in.fixed();
        audience.rest = in.flag();
        audience.others.resize(in.number(Audience::max_patterns));
        std::ranges::generate(audience.others, [&in] { return in.fixed(); });
    }
}

}  // namespace

bool Audience::includes(std::uint64_t stream_key) const {
    return rest ? std::ranges::count(others, stream_key) == 0 : stream_key == own;
}

amqp::Head Message::read_head() const {
    const auto scanned = amqp::scan_head(start().view(), true);
    return scanned && *scanned ? **scanned : amqp::Head();
}

store::LogEntry Message::encode(std::uint64_t number) const {
    const bool dead = !dead_reason.empty() || !dead_address.empty() || dead_priority != default_priority;
    Encoder out;
    out.reserve(origin.size() + key_record.size() + 48);
    encode_moment(out.text(origin).time(accepted), expires);
    encode_moment(out, due);
    write_envelope_fields(out, envelope);
    const bool with_source = source.stream != 0 && (due || !cluster.empty() || !envelope.topic.empty());
    if (out.text(forwarder).text(cluster).text(key_record).flag(with_source); with_source) {
        out.fixed(source.stream).number(source.number);
    }
    out.text(body.file ? head.view() : std::string_view());
    encode_audience(out, audience, !dead);
    if (dead) {
        out.number(dead_priority)
            .text(dead_address)
            .text(dead_reason.sentence())
            .text(pack_code(dead_reason));
    }
    return {number, out.take(), body};
}

std::optional<Message> Message::decode(const store::LogEntry& entry) {
    Message message;
    return message.read(entry) ? std::optional(std::move(message)) : std::nullopt;
}

bool Message::read(const store::LogEntry& entry) {
    Decoder in(entry.metadata);
    body = entry.body;
    origin = in.text();
    accepted = in.time();
    expires = decode_moment(in);
    due = decode_moment(in);
    read_envelope_fields(in, envelope);
    read_text(in, forwarder);
    read_text(in, cluster);
    read_text(in, key_record);
    source = in.flag() ? StreamPlace{in.fixed(), in.number()} : StreamPlace();
    if (const std::string_view copy = in.text(); !copy.empty()) {
        head = Bytes(std::string(copy));
    }
    decode_audience(in, audience);
    if (in.more()) {
        dead_priority = static_cast<Priority>(in.number(highest_priority));
        dead_address = in.text();
        std::string sentence(in.text());
        const std::string_view code = in.text();
        dead_reason =
            code.empty() ? Reason::verbatim(std::move(sentence)) : unpack_code(code, std::move(sentence));
    }
    return in.finished();
}

Bytes Message::encode_envelope(const std::string& node) const {
    if (origin == node && envelope == Envelope()) {
        return {};
    }
    Encoder out;
    out.reserve(32);
    write_envelope_fields(out.text(origin == node ? "" : origin), envelope);
    encode_audience(out, audience, true);
    return Bytes(out.take());
}

bool Message::decode_envelope(const Bytes& sealed, const std::string& node) {
    origin = node;
    if (sealed.empty()) {
        return true;
    }
    Decoder in(sealed.view());
    if (const std::string_view first = in.text(); !first.empty() && first != node) {
        in.require(check_node_name(first).has_value());
        forwarder = std::exchange(origin, first);
    }
    read_envelope_fields(in, envelope);
    decode_audience(in, audience);
    in.require(envelope.topic.empty() || check_topic_name(envelope.topic));
    in.require(envelope.temporary.empty() ||
               (envelope.temporary.starts_with(temporary_prefix) && check_queue_name(envelope.temporary)));
    in.require(envelope.receipts_to.empty() || check_queue_name(envelope.receipts_to));
    return in.ok();
}

}  // namespace ferry::queue
