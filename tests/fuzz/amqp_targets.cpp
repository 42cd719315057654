// What an application sends: its login and frames, its messages' sections, and selectors.
#include "common/amqp/body.hpp"
#include "common/amqp/codes.hpp"
#include "common/amqp/control.hpp"
#include "common/amqp/engine.hpp"
#include "common/amqp/message.hpp"
#include "common/amqp/sasl.hpp"
#include "common/amqp/selector/selector.hpp"
#include "common/amqp/writer.hpp"
#include "node/gateway/amqp/jms_addresses.hpp"
#include "node/gateway/amqp/source_terminus.hpp"
#include "tests/fuzz/targets.hpp"

namespace ferry::amqp {
namespace {

std::string sample_message() {
    return encode_head({.time_to_live = 5s, .id = "id-1", .properties = {{"ward", "三号"}}}) +
           text_section("HGB 135");
}

void serve_link(Link& link) {
    while (const auto part = link.read()) {
        link.settle(part->id, {.state = State::accepted, .transaction = part->transaction});
    }
    while (link.poll_disposition()) {
    }
    if (link.ending()) {
        link.close();
    } else if (link.sends() && link.can_begin()) {
        link.begin();
        static_cast<void>(link.write("message"));
        link.end();
    }
}

bool take_connection(std::string_view bytes) {
    std::string answer(bytes);
    static_cast<void>(SaslClient({"app", "secret"}).receive(answer));
    SaslServer sasl(true);
    Engine engine({});
    std::vector<std::shared_ptr<Link>> links;
    std::string input;
    constexpr std::size_t slice_bytes = 24;
    for (std::size_t at = 0; at < bytes.size() && !engine.finished(); at += slice_bytes) {
        input += bytes.substr(at, slice_bytes);
        if (sasl.stage() != SaslServer::Stage::admitted && !sasl.receive(input)) {
            return false;
        }
        if (sasl.stage() == SaslServer::Stage::verdict) {
            sasl.admit();
        }
        if (sasl.stage() != SaslServer::Stage::admitted) {
            continue;
        }
        engine.receive(input);
        engine.advance(Instant(1s));
        while (const auto link = engine.poll_attach()) {
            static_cast<void>(node::read_source(*link->terminus(), "link", {}));
            links.emplace_back(link)->accept(*link->terminus());
            if (!link->sends()) {
                link->grant(10);
            }
        }
        for (const auto& link : links) {
            serve_link(*link);
        }
        static_cast<void>(engine.take_output());
    }
    return engine.ending() && engine.ending()->orderly;
}

std::string sample_connection() {
    const auto frame = [](std::uint64_t code, const Writer& fields, const std::string& payload = "") {
        return encode_frame(FrameKind::amqp, 0, Writer().described(code).list(fields).take() + payload);
    };
    const auto attach = [&](std::uint32_t handle, bool receives) {
        constexpr std::uint64_t source_code = 0x28;
        Writer fields;
        fields.string(receives ? "out" : "in").uint(handle).boolean(receives).null().null();
        fields.described(source_code)
            .list(Writer().string("q"))
            .described(source_code + 1)
            .list(Writer().string("q"));
        return frame(performative::attach, fields.null().null().uint(0));
    };
    const std::string plain("\0app\0secret", 11);
    return SaslClient({}).take_output() +
           encode_frame(FrameKind::sasl, 0,
                        Writer()
                            .described(performative::sasl_mechanisms + 1)
                            .list(Writer().symbol("PLAIN").binary(plain))
                            .take()) +
           std::string(amqp_protocol_header) + frame(performative::open, Writer().string("peer")) +
           frame(performative::begin, Writer().null().uint(0).uint(1000).uint(1000)) + attach(0, false) +
           attach(1, true) +
           frame(performative::flow, Writer().uint(0).uint(1000).uint(0).uint(1000).uint(1).uint(0).uint(2)) +
           frame(performative::transfer, Writer().uint(0).uint(0).binary("tag"), sample_message()) +
           frame(performative::disposition, Writer()
                                                .boolean(true)
                                                .uint(0)
                                                .uint(1)
                                                .boolean(true)
                                                .described(state_code::accepted)
                                                .list({})) +
           frame(performative::detach, Writer().uint(0).boolean(true)) + frame(performative::end, {}) +
           frame(performative::close, {});
}

// What a receiver is given has a head that can be read again, and the same body behind it.
bool take_sections(std::string_view input) {
    const auto scanned = scan_head(input, true);
    if (!scanned) {
        return false;
    }
    const Head& head = scanned->value();
    const DeliveryFields stamp{.origin = "hub", .drops_expiry = input.size() % 2 == 0};
    const std::string stamped =
        rewrite_head(head, stamp).append(input.substr(replaced_head_bytes(head, stamp)));
    const auto again = scan_head(stamped, true, stamped.size());
    FERRY_ASSERT(again && stamped.substr(again->value().body_offset) == input.substr(head.body_offset));
    static const Selector selector =
        Selector::parse("ward LIKE '_号' OR JMSPriority + JMSTimestamp > 4").value();
    static_cast<void>(selector.selects(head));
    static_cast<void>(jms_message_id(head));
    static_cast<void>(node::address_of(head));
    return read_control(input) || read_body(input.substr(head.body_offset));
}

// A condition and its negation never both hold.
bool take_selector(std::string_view input) {
    const auto selector = Selector::parse(input);
    const auto negation = Selector::parse(fmt::format("NOT ({})", input));
    static const std::string message = sample_message();
    static const Head head = scan_head(message, true)->value();
    FERRY_ASSERT(!selector || !negation || !selector->selects(head) || !negation->selects(head));
    return selector.has_value();
}

}  // namespace
}  // namespace ferry::amqp

namespace ferry::fuzz {

std::vector<Target> amqp_targets() {
    using namespace amqp;
    return {{"amqp", take_connection, {sample_connection()}},
            {"sections",
             take_sections,
             {sample_message(), encode_head({}) + data_prefix(3) + "abc",
              encode_control({.discharges = true, .transaction = "7"})}},
            {"selector",
             take_selector,
             {"ward LIKE '%号_\\%' ESCAPE '\\' AND NOT JMSPriority BETWEEN -1 AND 4.5e1",
              "\"ward\" IN ('a', 'b''c') OR (age IS NULL AND 0x10 * 9223372036854775807 / -1 <> 010)"}}};
}

}  // namespace ferry::fuzz
