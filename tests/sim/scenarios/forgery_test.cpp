// A neighbour that says what it should not. The test plays it, frame by frame.
#include "routing/messages.hpp"
#include "tests/sim/scenarios/fixture.hpp"

using namespace ferry;
using namespace ferry::sim;
using namespace ferry::channel;

namespace {

constexpr Handle first_handle{1};

StreamId stream_from(const std::string& origin, const Address& address = {"inbox", "b"},
                     std::uint64_t run = 7) {
    return {origin, run, address, default_priority};
}

Routing advert_of(const std::string& node, std::vector<routing::AdvertLink> links) {
    FakeSigner signer(node);
    routing::Advert advert{node, 1'000'000, std::move(links), checksum(signer.certificate())};
    advert.signature = signer.sign(signed_bytes(advert)).bytes;
    return {Bytes(routing::encode(advert))};
}

}  // namespace

TEST_CASE_FIXTURE(Scenario, "only a relay may offer another node's stream") {
    b.config.links["clinic"] = {};
    start();
    FakePeer clinic(world, b, "clinic");
    clinic.offer(first_handle, stream_from("a"));
    CHECK_FALSE(clinic.last<Want>());
    CHECK(clinic.last<Arrived>()->blocked_reason->cause == BlockedReason::Cause::untrusted);
    CHECK(b.logged("refused a stream of a from clinic"));

    clinic.send(Data{first_handle, 0, 0, {clinic.end("a").seal(stream_from("a"), {whole(0, "forged")})}});
    CHECK(queue_of(b, "inbox").depth == 0);
    CHECK(b.logged("data that was not wanted"));
}

TEST_CASE_FIXTURE(Scenario, "no other node may put into a queue of the node's own") {
    b.config.links["clinic"] = {};
    start();
    FakePeer clinic(world, b, "clinic");
    clinic.offer(first_handle, stream_from("clinic", {"sys.dead-letters", "b"}));
    clinic.send_fragments(first_handle, {whole(0, "forged")});
    CHECK(clinic.last<Arrived>()->blocked_reason->cause == BlockedReason::Cause::forbidden);
    CHECK(queue_of(b, "sys.dead-letters").depth == 0);
}

TEST_CASE_FIXTURE(Scenario,
                  "a detour can go through a relay that still offers the stream from an earlier route") {
    StreamState left_over{.end = 1};
    Duration wait_for_turn = 200ms;
    SUBCASE("the earlier route was the best one") {}
    SUBCASE("the earlier route was a detour too") {
        left_over = {.end = 1, .detour = 1};
        wait_for_turn = 21s;
    }
    Node& hub = by_hub();
    hub.config.links["clinic"] = {.heartbeat = 1h};
    hub.config.links["hub2"] = {.relay = true, .heartbeat = 1h};
    hub.config.routes["b"] = {"b", "hub2"};
    start();
    FakePeer clinic(world, hub, "clinic");
    FakePeer hub2(world, hub, "hub2", {.trusts_you = true, .heartbeat = 1h});
    hub2.send(Offer{first_handle, stream_from("clinic"), left_over});
    REQUIRE(hub2.last<Want>());
    CHECK_FALSE(hub2.last<Offer>());

    clinic.send(Offer{first_handle, stream_from("clinic"), {.end = 1, .detour = 2}});
    hub2.listen(wait_for_turn);
    CHECK(hub2.last<Offer>());
}

TEST_CASE_FIXTURE(Scenario, "only a relay may pass on another node's advert, or draw traffic with its own") {
    Node& hub = by_hub();
    hub.config.links["clinic"] = {.cost = 1};
    world.wire("hub", "b").set_down();
    start();
    const std::size_t id = send_many(1);
    FakePeer clinic(world, hub, "clinic", {.trusts_you = true, .heartbeat = 1h});
    clinic.end("clinic");
    clinic.send(
        advert_of("clinic", {{"b", 1, routing::Health::up, true}, {"hub", 1, routing::Health::up, true}}));
    clinic.send(Routing{Bytes(routing::encode(routing::Reach{{{"b", 1}}}))});
    CHECK(link_of(hub, "clinic").state == "up");
    clinic.send(advert_of("b", {{"clinic", 1, routing::Health::up, true}}));
    CHECK(link_of(hub, "clinic").state == "down");
    CHECK(hub.logged("it sent the advert of b"));
    CHECK_FALSE(clinic.last<Offer>());
    world.wire("hub", "b").set_up();
    CHECK(outcome(id));
}

TEST_CASE_FIXTURE(Scenario, "`arrived` counts only from the neighbour that was offered the stream") {
    direct().set_down();
    a.config.links["clinic"] = {};
    start();
    wait_accepted(send_many(3));
    FakePeer clinic(world, a, "clinic");
    for (std::uint64_t handle = 0; handle < 4; ++handle) {
        clinic.send(Want{Handle{handle}, 0, {}, mebibyte, unlimited, unlimited});
        clinic.send(Arrived{Handle{handle}, {.report = {{3, 0}}, .tag = "tag"}});
    }
    CHECK_FALSE(clinic.last<Data>());
    CHECK(queue_of(a, "sys.transmit.b").depth == 3);
}

TEST_CASE_FIXTURE(Scenario,
                  "`arrived` counts only with the destination's tag, and never beyond the stream's end") {
    a.config.links["c"] = {};
    start();
    wait_accepted(send_many(3, {"inbox@c"}));
    FakePeer c(world, a, "c");
    const Handle handle = c.last<Offer>().value().handle;
    world.ledger.enforced = false;
    c.acknowledge(handle, {.arrived = {1, 0}});
    CHECK(queue_of(a, "sys.transmit.c").depth == 2);
    c.send(
        Arrived{handle,
                {.report = {{2, 0}},
                 .tag = c.end("c").sealer().tag("a", routing::Purpose::acknowledgement, "other").value()}});
    CHECK(a.logged("c passed on an acknowledgement in the name of c that failed its check"));
    c.acknowledge(handle, {.arrived = {4, 0}});
    CHECK(queue_of(a, "sys.transmit.c").depth == 2);
}

TEST_CASE_FIXTURE(Scenario, "a destination takes only the bytes at its cursor, from whoever has them") {
    b.config.links["hub1"] = b.config.links["hub2"] = {.relay = true};
    start();
    FakePeer one(world, b, "hub1");
    FakePeer two(world, b, "hub2");
    one.offer(first_handle, stream_from("a"));
    two.offer(first_handle, stream_from("a"));
    Fragment half = whole(1, "0123456789");
    half.data = half.data.slice(0, 4);
    one.send_fragments(first_handle, {whole(0, ""), half});
    two.send_fragments(first_handle, {whole(0, ""), whole(1, "0123456789")});
    CHECK(queue_of(b, "inbox").depth == 2);
    CHECK(queue_of(b, "inbox").bytes == 10);

    one.send_fragments(first_handle, {whole(3, "too early")});
    CHECK(queue_of(b, "inbox").depth == 2);
    CHECK(one.last<Want>()->seek == 1);
    CHECK(one.last<Want>()->position == Position{2, 0});
}

TEST_CASE_FIXTURE(Scenario, "a message that fails its checksum is refused, and listed until it is settled") {
    b.config.links["a"] = {};
    start();
    FakePeer origin(world, b, "a");
    origin.offer(first_handle, stream_from("a"));
    Fragment small = whole(0, "result");
    Fragment large = whole(1, std::string(200 * kibibyte, 'x'));
    ++small.checksum;
    ++large.checksum;
    Fragment start = large;
    start.data = large.data.slice(0, 100 * kibibyte);
    origin.send_fragments(first_handle, {small, start});
    origin.send_fragments(first_handle, {large.from(start.end()), whole(2, "sound")});
    CHECK(queue_of(b, "inbox").depth == 1);
    CHECK(origin.last<Arrived>()->acknowledgement.report == Report{{3, 0}, 0, {{0, 2, Refusal::damaged}}});
    CHECK(file_bytes(b) == 0);
    origin.offer(first_handle, std::nullopt, 3);
    CHECK(origin.last<Arrived>()->acknowledgement.report == Report{{3, 0}, 3});
}

TEST_CASE_FIXTURE(
    Scenario, "a relay restarts its window for a want outside it, but not at its end or below `arrived`") {
    Node& hub = world.node("hub");
    hub.config.links["x"] = hub.config.links["y"] = {};
    start();
    FakePeer origin(world, hub, "x", {.trusts_you = true, .heartbeat = 1h});
    FakePeer destination(world, hub, "y", {.trusts_you = true, .heartbeat = 1h});
    origin.offer(first_handle, stream_from("x", {"inbox", "y"}));
    destination.listen();
    const Handle handle = destination.last<Offer>().value().handle;  // with an empty window
    origin.send_fragments(first_handle, {whole(0, "a"), whole(1, "b"), whole(2, "c")});
    const auto after_want = [&](Position position) {
        destination.send(Want{handle, 0, position});
        origin.listen();
        return origin.last<Want>().value();
    };
    CHECK(after_want({3, 0}).seek == 0);
    destination.acknowledge(handle, {.arrived = {2, 0}});
    CHECK(after_want({1, 0}).seek == 0);
    CHECK(after_want({7, 5}).position == Position{7, 5});
    CHECK(after_want({4, 0}).position == Position{4, 0});
    CHECK(origin.last<Want>()->seek == 2);
}

TEST_CASE_FIXTURE(Scenario,
                  "an origin's streams are capped, and one that waits is let in when another goes") {
    b.config.links["a"] = {};
    start();
    FakePeer origin(world, b, "a");
    std::string offers;
    for (std::uint64_t stream = 1; stream <= 10'001; ++stream) {
        encode_frame(Offer{Handle{stream}, StreamId{"a", stream, {"inbox", "b"}}}, offers);
    }
    origin.send_bytes(offers);
    CHECK(origin.last<Want>()->handle == Handle{10'000});
    CHECK(origin.last<Arrived>()->blocked_reason->cause == BlockedReason::Cause::too_many_streams);
    origin.send(Withdraw{first_handle});
    origin.listen(3s);
    CHECK(origin.last<Want>()->handle == Handle{10'001});
}

TEST_CASE_FIXTURE(Scenario, "credit is capped for one stream, and for all together") {
    b.config.links["a"] = {};
    start();
    FakePeer origin(world, b, "a");
    std::uint64_t total = 0;
    for (std::uint64_t stream = 1; stream <= 4; ++stream) {
        const StreamId id = stream_from("a", {"inbox", "b"}, stream);
        origin.offer(Handle{stream}, id);
        origin.send(Data{Handle{stream}, 0, gibibyte, {origin.end("a").seal(id, {whole(0, "x")})}});
        CHECK(origin.last<Want>()->credit_bytes < 17 * mebibyte);
        total += origin.last<Want>()->credit_bytes;
    }
    CHECK(total > 30 * mebibyte);
    CHECK(total < 33 * mebibyte);
}

TEST_CASE_FIXTURE(Scenario, "a peer of a later version links if it also speaks this one") {
    b.config.links["old"] = b.config.links["new"] = {};
    start();
    const FakePeer old(world, b, "old", {.oldest_version = 2, .newest_version = 9, .heartbeat = 1h});
    const FakePeer recent(world, b, "new", {.oldest_version = 3, .newest_version = 9, .heartbeat = 1h});
    CHECK(link_of(b, "old").state == "up");
    CHECK(contains(link_of(b, "new").waiting.value().why.sentence(), "protocol versions 3 to 9"));
}

TEST_CASE_FIXTURE(Scenario, "mangled frames end a channel at worst") {
    Node& hub = by_hub();
    hub.config.links["x"] = {.relay = true};
    start();
    std::string talk;
    KeyHolder x("x", 1);
    x.learn(KeyHolder("b", 2).advert());
    for (const Frame& frame : std::vector<Frame>{
             Offer{first_handle, stream_from("x"), {.end = 10}},
             Offer{first_handle, std::nullopt, {.end = 10, .settlement = {1}}}, Limit{5000},
             Data{first_handle, 0, 0, {x.seal(stream_from("x"), {whole(1, "a"), whole(2, "bc")})}},
             Want{first_handle, 1, {1, 1}, 100, 5, 5},
             Arrived{first_handle, {.report = {{5, 1}, 1, {{2, 3}}}, .tag = "t"}},
             advert_of("x", {{"hub", 1, routing::Health::up, true}}), Pulse{1, 5s}, Withdraw{first_handle}}) {
        encode_frame(frame, talk);
    }
    for (int round = 0; round < 1000; ++round) {
        std::string mangled = talk;
        for (int changes = 0; changes < 1 + round % 3; ++changes) {
            mangled[world.clock.random.below(talk.size())] = static_cast<char>(world.clock.random.next());
        }
        FakePeer peer(world, hub, "x", {.trusts_you = true, .heartbeat = 1h});
        peer.send_bytes(std::string_view(mangled).substr(0, 30));
        peer.send_bytes(std::string_view(mangled).substr(30));
    }
    CHECK(hub.logged("malformed frame"));
    hub.restart();
    CHECK(outcome(send_many(1)));
}

TEST_CASE_FIXTURE(Scenario, "a relay cannot take away a route by forging another node's advert") {
    Node& hub = by_hub();
    hub.config.links["evil"] = {.relay = true};
    start();
    FakePeer evil(world, hub, "evil", {.trusts_you = true, .heartbeat = 1h});
    routing::Advert forged{"b", 1'000'000, {}, checksum(b.signer.certificate())};
    forged.signature = FakeSigner("evil").sign(signed_bytes(forged)).bytes;
    evil.send(Routing{Bytes(routing::encode(forged))});
    CHECK(hub.logged("evil passed on a list of links in the name of b"));
    CHECK(outcome(send_many(1)));
}
