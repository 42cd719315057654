// End-to-end sealing: how keys spread and change, and what a relay that alters or withholds can achieve.
#include "routing/rpc/rpc_client.hpp"
#include "routing/rpc/rpc_server.hpp"
#include "tests/sim/scenarios/fixture.hpp"

using namespace ferry;
using namespace ferry::sim;

namespace {

// Lets `change` see each frame that the node sends.
void tamper(Node& node, const std::function<void(channel::Frame&)>& change) {
    node.on_output = [change](std::string& bytes) {
        const std::string original = std::exchange(bytes, {});
        channel::FrameReader reader;
        for (std::string_view rest = original; !rest.empty();) {
            channel::Frame frame = reader.next(rest).value().value();
            change(frame);
            encode_frame(frame, bytes);
        }
    };
}

void alter_data(channel::Frame& frame) {
    if (auto* data = std::get_if<channel::Data>(&frame)) {
        std::string bytes(data->slices.back().bytes.view());
        ++bytes.back();
        data->slices.back().bytes = Bytes(std::move(bytes));
    }
}

void drop_data(channel::Frame& frame) {
    if (auto* data = std::get_if<channel::Data>(&frame)) {
        data->slices.clear();
    }
}

std::string forgery_alarms(Node& node) {
    std::string peers;
    for (const broker::Alarm& alarm : node.broker().status().alarms) {
        peers += alarm.cause.code == "forgery" ? alarm.subject : "";
    }
    return peers;
}

void revoke(World& world, const std::string& certificate) {
    for (auto& [name, node] : world.nodes()) {
        node.signer.revoked.insert(certificate);
        node.broker().trust_changed();
    }
}

// Ten messages wait at the hub, which has never been up with both ends since they were sent.
struct InFlight : Scenario {
    Node& hub = by_hub();
    std::size_t last = 0;

    InFlight() {
        start();
        world.wire("hub", "b").set_down();
        last = send_many(10, {"inbox@b", 30 * kibibyte});
        poll([&] { return relayed_bytes(hub) >= 300 * kibibyte; });
    }

    void arrive_once() {
        world.wire("hub", "b").set_up();
        poll([&] { return queue_of(a, "sys.transmit.b").depth == 0; });
        CHECK(queue_of(b, "inbox").depth == 10);
        CHECK(forgery_alarms(a) + forgery_alarms(b) == "");
    }
};

}  // namespace

TEST_CASE_FIXTURE(Scenario,
                  "a message waits until its destination's key is known, which passes through a relay") {
    by_hub();
    Wire& near = world.wire("a", "hub");
    Wire& far = world.wire("hub", "b");
    far.set_down();
    start();
    const std::size_t id = a.send({"inbox@b", 10 * kibibyte});
    world.run_for(10s);
    CHECK(relayed_bytes(world.node("hub")) == 0);
    for (int turn = 0; turn < 4; ++turn) {
        (turn % 2 == 0 ? near : far).set_down();
        (turn % 2 == 0 ? far : near).set_up();
        world.run_for(2min);
    }
    CHECK(world.ledger[id].confirmed.value());
}

TEST_CASE_FIXTURE(Scenario, "a leaf holds only the keys that it needs") {
    by_hub();
    for (int leaf = 0; leaf < 20; ++leaf) {
        world.link(fmt::format("leaf{}", leaf), "hub");
    }
    start();
    CHECK(outcome(send_many(1)));
    CHECK(records_in(world.node("hub"), store::Table::public_keys) == 23);
    CHECK(records_in(a, store::Table::public_keys) == 3);
    CHECK(records_in(world.node("leaf0"), store::Table::public_keys) == 2);
}

TEST_CASE_FIXTURE(InFlight, "records that are on their way stay good when both ends change their keys") {
    const std::uint64_t sent = world.wire("a", "hub").bytes_from(a);
    const auto secrets = [](const Node& end) {
        return end.disk.records.at(store::key(store::Table::secret_keys).take()).copy();
    };
    bool by_age = false;
    SUBCASE("with their certificates") {}
    SUBCASE("by age") {
        by_age = true;
    }
    for (Node* end : {&a, &b}) {
        const std::string before = secrets(*end);
        end->crash();
        end->signer.renew(end->name(), by_age ? 1 : 2);
        end->clock_error += by_age ? 24h * 31 : 0h;
        end->start();
        world.run_for(5s);
        CHECK(secrets(*end).size() > before.size());
    }
    arrive_once();
    CHECK(world.wire("a", "hub").bytes_from(a) - sent < 10 * kibibyte);
}

TEST_CASE_FIXTURE(InFlight, "the origin seals again for a destination that was wiped") {
    b.crash();
    b.wipe();
    SUBCASE("whose clock is right") {}
    SUBCASE("whose clock is behind") {
        b.clock_error = -24h;
    }
    SUBCASE("whose clock is behind, when only the origin still has its old key") {
        b.clock_error = -24h;
        hub.crash();
        hub.wipe();
        hub.start();
    }
    b.start();
    arrive_once();
}

TEST_CASE_FIXTURE(InFlight, "what a wiped origin had handed to a relay still arrives") {
    world.ledger.enforced = false;
    a.crash();
    a.wipe();
    a.start();
    world.run_for(5s);
    world.wire("hub", "b").set_up();
    wait_stored(last);
}

TEST_CASE_FIXTURE(InFlight, "a revoked origin's messages are refused until it has a new certificate") {
    revoke(world, "a#1");
    world.wire("hub", "b").set_up();
    world.run_for(10min);
    CHECK(queue_of(b, "inbox").depth == 0);
    CHECK(wait_code(a, "inbox@b") == "no-key");
    a.signer.renew("a", 2);
    a.broker().trust_changed();
    arrive_once();
}

TEST_CASE_FIXTURE(Scenario, "nothing is sealed for a revoked destination") {
    Node& hub = by_hub();
    start();
    CHECK(outcome(send_many(1)));
    revoke(world, "b#1");
    const std::size_t id = a.send({"inbox@b", 100 * kibibyte});
    world.run_for(10min);
    CHECK(relayed_bytes(hub) == 0);
    CHECK(wait_code(a, "inbox@b") == "no-key");
    b.signer.renew("b", 2);
    b.broker().trust_changed();
    CHECK(outcome(id));
}

TEST_CASE_FIXTURE(Scenario,
                  "altered data is fetched again by another route, and the alarm names the neighbour") {
    tamper(by_hub(), alter_data);
    with_standby_hub();
    start();
    const Instant sent = world.clock.now();
    CHECK(outcome(send_many(5, {"inbox@b", 200 * kibibyte})));
    CHECK(since(sent) < 10s);
    CHECK(forgery_alarms(b) == "hub");
    CHECK(a.logged("now go by way of hub2"));
    world.run_for(25h);
    CHECK(forgery_alarms(b).empty());
}

TEST_CASE_FIXTURE(Scenario, "a relay that withholds is gone round, also when it is the second hop") {
    for (const auto& [from, to] : {std::pair("a", "hub"), {"hub", "hub2"}, {"b", "hub2"}, {"hub", "hub3"}}) {
        world.link(from, to);
    }
    world.link("b", "hub3", {.cost = 50});
    tamper(world.node("hub2"), drop_data);
    start();
    const Instant sent = world.clock.now();
    CHECK(outcome(send_many(5)));
    CHECK(since(sent) < 4min);
}

TEST_CASE_FIXTURE(Scenario, "a full queue or a dead destination sends no copy by the standby hub") {
    by_hub();
    with_standby_hub();
    b.config.queues["inbox"].max_messages = 1;
    start();
    SUBCASE("full") {}
    SUBCASE("dead") {
        b.crash();
    }
    send_many(3, {"inbox@b", 100 * kibibyte});
    world.run_for(2h);
    CHECK(relayed_bytes(world.node("hub2")) == 0);
}

TEST_CASE_FIXTURE(Scenario, "a relay cannot hold a stream for ever by repeating that the queue is full") {
    Node& hub = by_hub();
    with_standby_hub();
    b.config.queues["inbox"].max_messages = 1;
    start();
    const std::size_t id = send_many(3);
    poll([&] { return wait_code(a, "inbox@b") == "queue-full"; });
    tamper(hub, [](channel::Frame& frame) {
        drop_data(frame);
        frame = std::holds_alternative<channel::Arrived>(frame) ? channel::UnknownFrame() : frame;
    });
    b.receive("inbox");
    wait([&] { return world.ledger[id].confirmed.has_value(); }, 15min);
}

TEST_CASE_FIXTURE(Scenario, "a record crosses a link that breaks more often than the record takes") {
    by_hub();
    world.wire("a", "hub").bytes_per_second = 100 * mebibyte;
    Wire& far = world.wire("hub", "b");
    far.bytes_per_second = 4 * kibibyte;
    start();
    const std::size_t id = a.send({"inbox@b", 2 * mebibyte});
    for (const Instant began = world.clock.now(); !world.ledger[id].stored; far.cut()) {
        world.run_for(15s);
        REQUIRE(since(began) < 1h);
    }
}

TEST_CASE_FIXTURE(Scenario, "an origin that is reverted to a snapshot loses no new message") {
    by_hub();
    with_standby_hub();
    a.fixed_seed = 5;
    start();
    CHECK(outcome(send_many(5)));
    world.run_for(1s);
    const Disk snapshot = a.disk;
    int count = 30;
    SUBCASE("more than the relay holds") {}
    SUBCASE("fewer than the relay holds") {
        count = 3;
    }
    SUBCASE("by another route") {
        world.clock.after(3s, [this] { world.wire("a", "hub").set_down(); });
    }
    b.crash();
    send_many(20);
    world.run_for(5s);
    world.ledger.enforced = false;
    a.crash();
    a.disk = snapshot;
    a.start();
    const std::size_t last = send_many(count);
    world.run_for(5s);
    b.start();
    CHECK(outcome(last));
    for (std::size_t id = last + 1 - count; id <= last; ++id) {
        CHECK(world.ledger[id].stored);
    }
    CHECK(queue_of(b, "inbox").depth <= 25 + count);
    CHECK(queue_of(a, "sys.dead-letters").depth == 0);
}

TEST_CASE("the same random bytes seal different content under different keys") {
    const auto salt_for = [](std::string_view plain) {
        KeyHolder a("a", 1);
        a.learn(KeyHolder("b", 2).advert());
        return a.sealer()
            .seal("b", routing::Purpose::record, "", plain)
            .value()
            .copy()
            .substr(0, channel::record_name_bytes);
    };
    CHECK(salt_for("one") == salt_for("one"));
    CHECK(salt_for("one") != salt_for("two"));
}

TEST_CASE("what is sealed opens only for its reader, from its writer, and for its purpose") {
    using routing::Purpose;
    KeyHolder a("a", 1);
    KeyHolder b("b", 2);
    KeyHolder hub("hub", 3);
    for (KeyHolder* one : {&a, &b, &hub}) {
        for (const KeyHolder* other : {&a, &b, &hub}) {
            one->learn(other->advert());
        }
    }
    const std::string sealed = a.sealer().seal("b", Purpose::query, "context", "secret").value().copy();
    CHECK(b.sealer().open("a", Purpose::query, "context", sealed).value().view() == "secret");
    CHECK(b.sealer().open("a", Purpose::query, "context", "short").error().code == Code::invalid);
    CHECK_FALSE(b.sealer().open("a", Purpose::answer, "context", sealed));
    CHECK_FALSE(b.sealer().open("a", Purpose::query, "other", sealed));
    CHECK_FALSE(b.sealer().open("hub", Purpose::query, "context", sealed));
    CHECK_FALSE(hub.sealer().open("a", Purpose::query, "context", sealed));
    const std::string reflected = sealed.substr(4, 4) + sealed.substr(0, 4) + sealed.substr(8);
    CHECK(a.sealer().open("b", Purpose::query, "context", reflected).error().code == Code::invalid);
}

TEST_CASE("a dishonest relay cannot read, change, invent or repeat a command") {
    int served_in_all = 0;
    for (std::uint64_t seed = 1; seed <= 60; ++seed) {
        Scenario net;
        Node& hub = net.by_hub();
        net.start();
        hub.dishonest.emplace(seed, "hub", std::vector<std::string>{"a", "b"});
        hub.on_output = [](const std::string& bytes) { REQUIRE_FALSE(contains(bytes, "purge")); };
        std::set<std::string> unserved;
        const routing::RpcServer server(
            net.b.broker().datagram_rpc(),
            [&](const std::string& origin, const std::string& request, const auto& reply) {
                REQUIRE(origin == "a");
                REQUIRE(unserved.erase(request) == 1);
                ++served_in_all;
                reply("done: " + request);
            });
        routing::RpcClient client(net.a.broker().datagram_rpc());
        for (int call = 0; call < 20; ++call) {
            const std::string request = *unserved.insert(fmt::format("purge {}", call)).first;
            static_cast<void>(net.a.broker());
            client.make({.destination = "b", .request = request, .acts = true},
                        [request](const Result<std::string>& reply) {
                            CHECK(reply.value_or("done: " + request) == "done: " + request);
                        });
            net.world.run_for(1s);
        }
        net.world.run_for(1min);
    }
    CHECK(served_in_all > 600);
}

TEST_CASE_FIXTURE(Scenario, "a node keeps no secret of a revoked certificate") {
    direct();
    start();
    const auto secrets = [&] {
        return b.disk.records.at(store::key(store::Table::secret_keys).take()).copy();
    };
    const std::string stolen = secrets().substr(1, Crypto::key_bytes);
    b.signer.renew("b", 2);
    b.broker().trust_changed();
    world.run_for(1s);
    CHECK(contains(secrets(), stolen));
    revoke(world, "b#1");
    CHECK(outcome(send_many(1)));
    CHECK_FALSE(contains(secrets(), stolen));
}

TEST_CASE_FIXTURE(Scenario, "a subscription that was not trusted counts once its certificate is") {
    by_hub();
    b.config.subscriptions["all"] = {"adt.#"};
    a.signer.revoked = {"b#1"};
    start();
    CHECK(a.broker().status().subscribers.empty());
    a.signer.revoked.clear();
    a.broker().trust_changed();
    world.run_for(1s);
    CHECK(a.broker().status().subscribers.size() == 1);
}

TEST_CASE_FIXTURE(Scenario,
                  "a neighbour that keeps offering a forged settlement does not block an honest relay") {
    Node& hub = by_hub();
    hub.config.links["evil"] = {.relay = true};
    start();
    b.receive("inbox");
    CHECK(outcome(send_many(1)));
    std::optional<channel::StreamId> stream;
    tamper(a, [&](const channel::Frame& frame) {
        if (const auto* offer = std::get_if<channel::Offer>(&frame); offer != nullptr && offer->stream) {
            stream = offer->stream;
        }
    });
    world.run_for(1min);
    const std::size_t id = a.send({"inbox@b", 4 * mebibyte});
    wait([&] { return stream.has_value(); });
    FakePeer evil(world, hub, "evil");
    for (std::uint64_t handle = 1; !world.ledger[id].confirmed; ++handle) {
        REQUIRE(handle < 3000);
        evil.send(channel::Offer{channel::Handle{handle},
                                 stream,
                                 {.end = 1000, .settlement = {.settled = 1000, .tag = "forged tag"}}});
        evil.send(channel::Withdraw{channel::Handle{handle}});
    }
}

TEST_CASE_FIXTURE(Scenario, "very many streams share a slow link without sending anything twice") {
    Wire& wire = direct(32 * kibibyte);
    for (int queue = 0; queue < 200; ++queue) {
        b.config.queues[fmt::format("q{}", queue)] = {};
    }
    start();
    for (int queue = 0; queue < 200; ++queue) {
        a.send({fmt::format("q{}@b", queue), 20 * kibibyte});
    }
    wait_accepted(199);
    poll([&] { return queue_of(a, "sys.transmit.b").depth == 0; });
    CHECK(wire.bytes_from(a) < 4200 * kibibyte);
}
