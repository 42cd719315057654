#include "common/amqp/engine.hpp"

#include <doctest/doctest.h>

#include <random>

#include "common/amqp/codes.hpp"
#include "common/amqp/writer.hpp"

using namespace ferry;
using namespace ferry::amqp;

namespace {

std::string frame_of(std::uint64_t code, const Writer& fields, std::uint16_t channel = 0,
                     std::string_view payload = "") {
    return encode_frame(FrameKind::amqp, channel,
                        Writer().described(code).list(fields).take().append(payload));
}

std::string begin_frame(std::uint16_t channel = 0) {
    return frame_of(performative::begin, Writer().null().uint(0).uint(1000).uint(1000), channel);
}

std::string attach_frame(std::uint32_t handle, bool receives = false) {
    return frame_of(performative::attach,
                    Writer().string(std::to_string(handle)).uint(handle).boolean(receives));
}

std::string transfer_frame(std::uint32_t id) {
    return frame_of(performative::transfer, Writer().uint(0).uint(id).binary("tag"), 0, "payload");
}

std::string opening() {
    return std::string(amqp_protocol_header) + frame_of(performative::open, Writer().string("peer"));
}

// Why a server ends a connection that sends this. The peer must have been told the same.
std::string complaint_about(const std::string& bytes) {
    Engine server({});
    std::string input;
    std::string output;
    for (std::size_t at = 0; at < bytes.size(); at += 16) {
        server.receive(input += bytes.substr(at, 16));
        output += server.take_output();
    }
    if (!server.finished()) {
        return "none";
    }
    CHECK(output.find(server.ending()->error.description) != std::string::npos);
    return server.ending()->error.description;
}

std::size_t frames_in(std::string_view bytes) {
    std::size_t count = 0;
    while (take_frame(bytes, FrameKind::amqp).value()) {
        ++count;
    }
    return count;
}

void send(Link& link, std::string_view message) {
    link.begin();
    REQUIRE(link.write(message) == message.size());
    link.end();
}

struct EnginePair {
    using Ends = std::pair<std::shared_ptr<Link>, std::shared_ptr<Link>>;  // the sending end is first

    Engine server{{.idle_timeout = 60s}};
    Engine client{{.side = Side::client}};
    Instant now{1h};

    // Returns how many bytes went to the server.
    std::size_t exchange() {
        std::size_t total = 0;
        for (int quiet_rounds = 0; quiet_rounds < 2;) {
            std::string up = client.take_output();
            std::string down = server.take_output();
            total += up.size();
            quiet_rounds = up.empty() && down.empty() ? quiet_rounds + 1 : 0;
            server.receive(up);
            client.receive(down);
            server.advance(now);
            client.advance(now);
        }
        return total;
    }

    Ends link(bool client_sends, std::uint64_t credit) {
        auto near = client.attach(client_sends, "queue", {});
        exchange();
        auto far = server.poll_attach();
        far->accept({});
        (client_sends ? far : near)->grant(credit);
        exchange();
        return client_sends ? std::pair(near, far) : std::pair(far, near);
    }

    // Returns how many messages the client can send before it hears from the server, which then reads them.
    std::size_t fill_window(const Ends& ends, std::size_t message_bytes) {
        const auto& [sender, receiver] = ends;
        std::string wire;
        while (sender->can_begin()) {
            send(*sender, std::string(message_bytes, 'x'));
            wire += client.take_output();
        }
        const std::size_t frames = frames_in(wire);
        server.receive(wire);
        while (exchange() > 0 || receiver->readable()) {
            while (const auto part = receiver->read()) {
                receiver->settle(part->id, {.state = State::accepted});
            }
        }
        receiver->grant(1);  // its flow frame opens the whole window
        exchange();
        return frames;
    }

    std::size_t steady_window(const Ends& ends, std::size_t message_bytes) {
        fill_window(ends, message_bytes);
        fill_window(ends, message_bytes);
        return fill_window(ends, message_bytes);
    }
};

}  // namespace

TEST_CASE("frames that Proton would mishandle end the connection with the reason") {
    Writer deep;
    for (int level = 0; level < 100; ++level) {
        deep = Writer(Writer().list(deep));
    }
    const std::string session = opening() + begin_frame();
    const std::vector<std::pair<std::string, const char*>> cases = {
        {session + attach_frame(0), "none"},
        {std::string(sasl_protocol_header), "header"},
        {std::string(amqp_protocol_header) + begin_frame(), "opened first"},
        {opening() + frame_of(performative::open, Writer()), "and once"},
        {opening() + frame_of(performative::begin, deep), "nested too deeply"},
        {opening() + std::string("\x7f\0\0\0\2\0\0\0", 8), "the most is 16384"},
        {opening() + std::string("\0\0\0\4\2\0\0\0", 8), "do not agree"},
        {opening() + encode_frame(FrameKind::amqp, 0, Writer().described(performative::begin).null().bytes()),
         "no performative"},
        {opening() + attach_frame(0), "no session"},
        {session + begin_frame(), "out of turn"},
        {session + attach_frame(1U << 31), "too large"},
        {session + attach_frame(0) + attach_frame(0), "free handle"},
        {session + attach_frame(0) +
             frame_of(performative::attach, Writer().string("0").uint(1).boolean(false)),
         "already attached"},
        {session + transfer_frame(0), "names no link"},
        {session + attach_frame(0) + frame_of(performative::transfer, Writer().uint(0)), "without an id"},
        {session + attach_frame(0, true) + transfer_frame(0), "direction"},
        {session + attach_frame(0) + transfer_frame(0), "without credit"},
    };
    for (const auto& [input, expected] : cases) {
        const std::string complaint = complaint_about(input);
        INFO(complaint);
        CHECK(complaint.find(expected) != std::string::npos);
    }
}

TEST_CASE("sessions and links are capped") {
    std::string sessions = opening();
    for (std::uint16_t channel = 0; channel < max_sessions; ++channel) {
        sessions += begin_frame(channel);
    }
    CHECK(complaint_about(sessions) == "none");
    CHECK(complaint_about(sessions + begin_frame(max_sessions)) != "none");

    std::string links = opening() + begin_frame();
    for (std::uint32_t handle = 0; handle < max_links; ++handle) {
        links += attach_frame(handle);
    }
    CHECK(complaint_about(links) == "none");
    CHECK(complaint_about(links + attach_frame(max_links)).ends_with("links at most"));
}

TEST_CASE("a conversation with bytes changed at random is served or refused") {
    const std::string setup = opening() + begin_frame() + attach_frame(0) + attach_frame(1, true);
    const std::string talk =
        transfer_frame(0) +
        frame_of(performative::flow, Writer().uint(0).uint(99).uint(1).uint(99).uint(1).uint(0).uint(9)) +
        frame_of(performative::disposition,
                 Writer().boolean(true).uint(0).uint(0).boolean(true).described(0x24).list({})) +
        transfer_frame(1) + frame_of(performative::detach, Writer().uint(0).boolean(true)) + attach_frame(0) +
        frame_of(performative::end, Writer()) + begin_frame() + attach_frame(2);
    std::mt19937 random(1);
    int refused = 0;
    constexpr int runs = 3000;
    for (int run = 0; run < runs; ++run) {
        std::string bytes = setup + talk;
        bytes[random() % bytes.size()] = static_cast<char>(run % 2 == 0 ? random() : random() % 3);
        Engine server({});
        std::vector<std::shared_ptr<Link>> links;
        std::string input;
        for (std::size_t at = 0; at < bytes.size(); at += 16) {
            server.receive(input += bytes.substr(at, 16));
            while (const auto link = server.poll_attach()) {
                link->accept({});
                links.push_back(link);
                if (!link->sends()) {
                    link->grant(5);
                }
            }
            for (const auto& link : links) {
                if (link->ending()) {
                    link->close();
                } else if (link->sends() && link->can_begin()) {
                    link->begin();
                    CHECK(link->write("x") == 1);
                    link->end();
                }
            }
            static_cast<void>(server.take_output());
        }
        refused += server.finished() ? 1 : 0;
    }
    CHECK(refused > 0);
    CHECK(refused < runs);
}

TEST_CASE("a link that is not read stops its sender, and loses nothing") {
    EnginePair pair;
    const auto [sender, receiver] = pair.link(true, 1);
    std::string message(12 * mebibyte, 'x');
    for (std::size_t at = 0; at < message.size(); at += 1000) {
        message[at] = static_cast<char>(at / 1000);
    }
    std::string_view unsent = message;
    const auto send_some = [&, &link = sender] {
        unsent.remove_prefix(link->write(unsent));
        return pair.exchange();
    };
    sender->begin();
    while (send_some() > 0) {
    }
    CHECK(message.size() - unsent.size() < 2 * session_window_bytes + 64 * kibibyte);

    std::string received;
    for (bool last = false; !last;) {
        if (const bool more = !unsent.empty(); send_some(), more && unsent.empty()) {
            sender->end();
        }
        while (const auto part = receiver->read()) {
            received += part->bytes.view();
            last = part->last;
        }
    }
    CHECK(received == message);
}

TEST_CASE("the session window widens for small messages, and narrows again for large ones") {
    EnginePair pair;
    const auto link = pair.link(true, 100'000);
    CHECK(pair.fill_window(link, 1000) == 128);
    CHECK(pair.steady_window(link, 1000) == 512);
    CHECK(pair.fill_window(link, 16'000) == 512);
    CHECK(pair.fill_window(link, 16'000) == 128);
    CHECK_FALSE(pair.server.ending());
}

TEST_CASE("two sessions of a connection have a wide window, and one that ends passes its share on") {
    EnginePair pair;
    const std::array links{pair.link(true, 100'000), pair.link(true, 100'000), pair.link(true, 100'000)};
    CHECK(pair.steady_window(links[0], 1000) == 512);
    CHECK(pair.steady_window(links[1], 1000) == 512);
    CHECK(pair.steady_window(links[2], 1000) == 128);
    links[0].first->close();
    links[0].second->close();
    pair.exchange();
    CHECK(pair.steady_window(links[2], 1000) == 512);
}

TEST_CASE("a message that has no outcome when its link closes is released") {
    EnginePair pair;
    const auto [sender, receiver] = pair.link(true, 1);
    send(*sender, "unanswered");
    pair.exchange();
    sender->close();
    pair.exchange();
    receiver->close();
    pair.exchange();
    CHECK(sender->poll_disposition().value().second.state == State::released);
}

TEST_CASE("a handle names a new link after a detach") {
    Engine server({});
    std::string input = opening() + begin_frame() + attach_frame(0) +
                        frame_of(performative::detach, Writer().uint(0).boolean(true)) +
                        frame_of(performative::attach, Writer().string("second").uint(0).boolean(false));
    server.receive(input);
    const auto first = server.poll_attach();
    const auto second = server.poll_attach();
    REQUIRE(second);
    second->accept({});
    second->grant(1);
    static_cast<void>(server.take_output());
    server.receive(input = transfer_frame(0));
    CHECK(first->ending().value().for_good);
    CHECK_FALSE(first->readable());
    CHECK(second->read().value().bytes.view() == "payload");
}

TEST_CASE("in receiver settle mode `second`, the outcome is sent unsettled") {
    Engine server({});
    std::string input =
        opening() + begin_frame() +
        frame_of(performative::attach, Writer().string("link").uint(0).boolean(false).ubyte(0).ubyte(1));
    server.receive(input);
    const auto link = server.poll_attach();
    link->accept({});
    link->grant(2);
    static_cast<void>(server.take_output());
    for (const std::uint32_t id : {0U, 1U}) {
        server.receive(input = transfer_frame(id));
        link->settle(link->read().value().id, {.state = State::accepted});
        const std::string output = server.take_output();
        std::string_view rest = output;
        const Frame answer = take_frame(rest, FrameKind::amqp).value().value();
        CHECK(answer.code == performative::disposition);
        CHECK_FALSE(answer.fields.field(3).boolean().value_or(false));
        server.receive(input = frame_of(performative::disposition,
                                        Writer().boolean(false).uint(id).null().boolean(true)));
        CHECK(server.take_output().empty());
    }
    CHECK_FALSE(server.ending());
}

TEST_CASE("a client ends the connection if the server answers what was not asked") {
    const auto answer = [](std::uint16_t channel) {
        return frame_of(performative::begin, Writer().encoded({"\x60\0\0", 3}).uint(0).uint(1000).uint(1000),
                        channel);
    };
    for (const auto& [frames, expected] : {std::pair(answer(0) + answer(1), "begun twice"),
                                           std::pair(answer(0) + attach_frame(7, true), "out of turn")}) {
        Engine client({.side = Side::client});
        const auto link = client.attach(true, "queue", {});
        static_cast<void>(client.take_output());
        std::string input = opening() + frames;
        client.receive(input);
        CHECK(link->ending().value().error.description.find(expected) != std::string::npos);
    }
}

TEST_CASE("a message cut off by a close never looks whole") {
    EnginePair pair;
    const auto [sender, receiver] = pair.link(false, 1);
    sender->begin();
    CHECK(sender->write("the first half") > 0);
    pair.exchange();
    sender->close({"amqp:internal-error", "damaged"});
    pair.exchange();
    CHECK_FALSE(receiver->read()->last);
    CHECK_FALSE(receiver->read());
    CHECK(receiver->ending()->error.description == "damaged");
}

TEST_CASE("a close is answered only when the links have been closed") {
    EnginePair pair;
    const auto [sender, receiver] = pair.link(false, 1);
    pair.client.close();
    pair.exchange();
    CHECK(sender->ending()->orderly);
    CHECK_FALSE(pair.client.ending());
    sender->close();
    pair.exchange();
    CHECK(pair.client.ending()->orderly);
    CHECK(pair.server.finished());
}

TEST_CASE("heartbeats keep an idle connection, and silence ends it") {
    EnginePair pair;
    for (int step = 0; step < 20; ++step) {
        pair.now += 10s;
        pair.exchange();
    }
    CHECK_FALSE(pair.server.ending());
    pair.server.advance(pair.server.next_deadline().value() + 1min);
    static_cast<void>(pair.server.take_output());
    CHECK(pair.server.finished());
    CHECK_FALSE(pair.server.ending()->orderly);
}
