#include "common/amqp/message.hpp"

#include <doctest/doctest.h>

#include "common/amqp/body.hpp"
#include "common/amqp/codes.hpp"
#include "common/amqp/head_rewriter.hpp"
#include "common/amqp/writer.hpp"

using namespace ferry;
using namespace ferry::amqp;

namespace {

Head whole_head(std::string_view message) {
    return scan_head(message, true).value().value();
}

std::string map_section(std::uint64_t code, const Writer& pairs) {
    return Writer().described(code).map(pairs).take();
}

}  // namespace

TEST_CASE("a text message is durable and has a string body") {
    const std::string message = text_message("血常规");
    const Head head = whole_head(message);
    CHECK(head.header().durable);
    CHECK(head.header().priority == default_priority);
    CHECK(message.substr(head.body_offset) == Writer().described(section::value).string("血常规").bytes());
}

TEST_CASE("the head is known once the body begins, however the bytes are cut") {
    const std::string head =
        encode_head({.priority = 7, .time_to_live = 90s, .id = "m1", .properties = {{"ward", "3"}}});
    const std::string start = head + data_prefix(3 * gibibyte);
    for (std::size_t size = 0; size < start.size(); ++size) {
        CHECK_FALSE(scan_head(start.substr(0, size), false).value());
    }
    const Head scanned = scan_head(start, false).value().value();
    CHECK(scanned.body_offset == head.size());
    CHECK(scanned.header().priority == 7);
    CHECK(scanned.time_to_live(WallTime()) == 90s);
    CHECK(scanned.application_properties.find("ward").text() == "3");
    CHECK(whole_head(head).body_offset == head.size());
    CHECK_FALSE(scan_head(head.substr(0, head.size() - 1), true));
}

TEST_CASE("a head that is too large is refused before it has come") {
    const std::string section = map_section(section::application_properties,
                                            Writer().string("k").string(std::string(max_head_bytes, 'v')));
    CHECK(scan_head(section.substr(0, 20), false).error().code == Code::too_large);
}

TEST_CASE("sections out of order, of the wrong type or unknown are refused") {
    const std::string annotations = map_section(section::message_annotations, Writer());
    CHECK_FALSE(scan_head(annotations + annotations, true));
    CHECK_FALSE(scan_head(annotations + text_message("x"), true));
    CHECK_FALSE(scan_head(map_section(section::header, Writer()), true));
    CHECK_FALSE(scan_head(map_section(0x79, Writer()), true));
    CHECK_FALSE(scan_head("plain text", true));
}

TEST_CASE("a time to live too long for the header travels as an absolute time") {
    const WallTime now(1'000'000h);
    const std::string message = encode_head({.time_to_live = 2400h, .now = now});
    CHECK_FALSE(whole_head(message).header().ttl_ms);
    CHECK(whole_head(message).time_to_live(now + 400h) == 2000h);
    CHECK(whole_head(message).time_to_live(now + 9000h) == 1ms);
}

TEST_CASE("a delivery keeps the sender's annotations, except those that only a node may set") {
    const std::string bare =
        map_section(section::application_properties, Writer().string("k").uint(1)) + text_section("x");
    const std::string sent =
        map_section(section::delivery_annotations, Writer().symbol("for-this-hop").null()) +
        map_section(section::message_annotations, Writer()
                                                      .symbol("x-opt-colour")
                                                      .string("red")
                                                      .symbol(origin_annotation)
                                                      .string("forged")
                                                      .symbol(dead_reason_annotation)
                                                      .string("forged")) +
        bare;
    const Head head = whole_head(sent);
    CHECK(sent.substr(head.bare_offset) == bare);

    const std::string delivered =
        rewrite_head(head, {.failed_deliveries = 2, .time_to_live = 10us, .origin = "hospital"}) + bare;
    const Head stamped = whole_head(delivered);
    CHECK(stamped.header().delivery_count == 2);
    CHECK(stamped.header().ttl_ms == 1);
    CHECK(stamped.annotations.items().size() == 4);
    CHECK(stamped.annotations.find("x-opt-colour").text() == "red");
    CHECK(stamped.annotations.find(origin_annotation).text() == "hospital");
    CHECK(delivered.find("for-this-hop") == std::string::npos);
}

TEST_CASE("a cached rewrite equals a fresh one, whatever changes from message to message") {
    const std::vector<std::string> heads{encode_head({.id = "1"}), encode_head({.id = "2"}),
                                         encode_head({.priority = 9}), encode_head({.delay = 1s}), ""};
    const std::vector<DeliveryFields> stamps{{.origin = "a"},
                                             {.origin = "b"},
                                             {.failed_deliveries = 1, .origin = "a"},
                                             {.origin = "a", .body_bytes = mebibyte},
                                             {.origin = "a", .addresses = {.to = "q"}}};
    HeadRewriter rewriter;
    const auto check = [&](const std::string& sent, const DeliveryFields& stamp) {
        const Head head = whole_head(sent);
        CHECK(rewriter.rewrite(sent, head, stamp) == rewrite_head(head, stamp));
    };
    for (const std::string& sent : heads) {
        for (const DeliveryFields& stamp : stamps) {
            check(heads.front(), stamps.front());
            check(sent, stamp);
        }
    }
}

TEST_CASE("a message's group is found without a scan of its whole head") {
    CHECK(group_in(encode_head({.id = "1", .group = "ward-3"}) + text_section("x")) == "ward-3");
    CHECK(group_in(text_message("x")).empty());
    CHECK(group_in("not AMQP").empty());
}

TEST_CASE("the properties of a message can be read alone") {
    const std::string message = encode_head({.id = "1", .properties = {{"ward", "3"}}}) + text_section("x");
    CHECK(properties_in(message).properties.field(property::message_id).text() == "1");
    CHECK(properties_in(message).application_properties.find("ward").text() == "3");
    CHECK(properties_in("not AMQP").properties.is_null());
}

TEST_CASE("data sections are joined, whatever the cuts, and the footer is left out") {
    const std::string first(300, 'a');
    const std::string sections = data_prefix(300) + first + data_prefix(0) + data_prefix(2) + "bc" +
                                 map_section(section::footer, Writer().symbol("sum").uint(1));
    for (std::size_t step = 1; step < 12; ++step) {
        BodyReader reader;
        std::string body;
        for (std::size_t at = 0; at < sections.size(); at += step) {
            for (std::string_view cut = std::string_view(sections).substr(at, step); !cut.empty();) {
                body += reader.take(cut).value();
            }
        }
        CHECK(reader.finish());
        CHECK(reader.kind() == BodyKind::data);
        CHECK(body == first + "bc");
    }
}

TEST_CASE("a body that is cut short or mixes its kinds is an error") {
    CHECK(read_body("").value().empty());
    CHECK_FALSE(read_body(data_prefix(5) + "abcd"));
    CHECK_FALSE(read_body(data_prefix(1) + "a" + text_section("b")));
    CHECK_FALSE(read_body(text_section("a") + text_section("b")));
}

TEST_CASE("a small head cannot claim a great many parts") {
    const auto head_with_nulls = [](std::uint32_t count) {
        std::string array("\xf0\0\0\0\x05", 5);
        append_big_endian(array, count, 4);
        array += static_cast<char>(type_code::null);
        return map_section(section::application_properties, Writer().string("k").encoded(array));
    };
    CHECK(scan_head(head_with_nulls(spare_values), true));
    const auto refused = scan_head(head_with_nulls(262'000) + text_section(std::string(300'000, 'x')), true);
    REQUIRE_FALSE(refused);
    CHECK(refused.error().message.ends_with("too many parts"));
}
