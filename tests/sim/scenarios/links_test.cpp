// When links dial, which connection stays, and when an on-demand link hangs up.
#include <set>
#include <utility>

#include "tests/sim/scenarios/fixture.hpp"

using namespace ferry;
using namespace ferry::sim;

namespace {

config::Link on_demand_link() {
    return {.mode = config::LinkMode::on_demand, .idle = 10s, .poll = 15min};
}

}  // namespace

TEST_CASE("when both ends dial at once, one connection stays and the link never drops") {
    for (const Duration head_start : {0ms, 10ms, 30ms, 50ms, 70ms, 90ms, 110ms}) {
        for (const bool a_first : {true, false}) {
            Scenario scenario;
            Wire& wire = scenario.direct();
            wire.delay = 20ms;
            scenario.b.config.links["a"].addresses = {{"a", 1}};
            (a_first ? scenario.a : scenario.b).start();
            scenario.world.run_for(head_start);
            scenario.start();
            const std::uint64_t dials = wire.dials();
            CHECK(scenario.outcome(scenario.send_many(1)));
            scenario.world.run_for(1min);
            CHECK(wire.dials() == dials);
            CHECK(link_of(scenario.b, "a").state == "up");
            CHECK_FALSE(scenario.a.logged("said:"));
            CHECK_FALSE(scenario.b.logged("said:"));
        }
    }
}

TEST_CASE_FIXTURE(Scenario,
                  "a new connection replaces one that went stale, long before its heartbeats run out") {
    direct(mebibyte, {.heartbeat = 1h});
    a.config.queues["inbox"] = {};
    start();
    a.crash(true);
    const std::size_t id = b.send({"inbox@a"});
    world.run_for(1s);
    a.start();
    CHECK(outcome(id));
    CHECK(since(world.ledger[id].sent) < 2s);
}

TEST_CASE_FIXTURE(Scenario,
                  "a silent link is down after three missed heartbeats, and is dialled with backoff") {
    Wire& wire = direct(mebibyte, {.heartbeat = 1s});
    start();
    wire.set_down(true);
    world.run_for(2400ms);
    CHECK(link_of(a, "b").state == "up");
    world.run_for(1200ms);
    CHECK(link_of(a, "b").state == "down");
    wire.set_down();
    world.run_for(10min);
    CHECK(wire.dials() > 100);
    CHECK(wire.dials() < 250);
}

TEST_CASE("a hub sends the heartbeats of all its links at four instants") {
    World world(1);
    Node& hub = world.node("hub");
    std::map<std::string, std::uint64_t> sent;
    for (int number = 0; number < 20; ++number) {
        const std::string leaf = "leaf" + std::to_string(number);
        world.link(leaf, "hub", {.heartbeat = 1s});
        sent[leaf] = 0;
    }
    hub.start();
    for (const auto& [leaf, bytes] : sent) {
        world.node(leaf).start();
        world.run_for(47ms);
    }
    world.run_for(1min);
    for (auto& [leaf, bytes] : sent) {
        bytes = world.wire(leaf, "hub").bytes_from(hub);
    }

    std::set<Instant> instants;
    std::set<std::string> pulsed;
    const auto watch = [&] {
        for (auto& [leaf, bytes] : sent) {
            const std::uint64_t now = world.wire(leaf, "hub").bytes_from(hub);
            if (std::exchange(bytes, now) != now) {
                instants.insert(world.clock.now());
                pulsed.insert(leaf);
            }
        }
        return false;
    };
    CHECK_FALSE(world.run_until(watch, 1s));
    CHECK(pulsed.size() == sent.size());
    CHECK(instants.size() == 4);
}

TEST_CASE_FIXTURE(Scenario, "every address is tried before a link counts as down") {
    direct();
    a.config.links["b"].addresses = {{"gone", 1}, {"retired", 1}, {"b", 1}};
    start();
    CHECK(link_of(a, "b").state == "up");
    CHECK_FALSE(a.logged("is down"));
}

TEST_CASE_FIXTURE(Scenario,
                  "a stopped link neither dials nor answers, through a restart, until it is started") {
    direct();
    b.config.links["a"].addresses = {{"a", 1}};
    start();
    bool done = false;
    a.broker().set_link_stopped("b", true, [&](const Result<>& result) { done = result.has_value(); });
    wait([&] { return done; });
    a.restart();
    const std::size_t id = send_many(1);
    world.run_for(1min);
    CHECK(link_of(a, "b").state == "stopped");
    CHECK(wait_code(a, "inbox@b") == "link-stopped");
    a.broker().set_link_stopped("b", false, [](const Result<>&) {});
    CHECK(outcome(id));
}

TEST_CASE_FIXTURE(Scenario, "an on-demand link is dialled for data and at each poll, and is otherwise idle") {
    Wire& wire = direct(mebibyte, on_demand_link());
    start();
    world.run_for(10min);
    CHECK(link_of(a, "b").state == "idle");
    CHECK(link_of(b, "a").state == "idle");
    CHECK(wire.dials() == 1);
    const std::size_t id = send_many(1);
    CHECK(outcome(id));
    CHECK(since(world.ledger[id].sent) < 1s);
    world.run_for(62min);
    CHECK(wire.dials() == 2 + 4);
    CHECK_FALSE(a.logged("is down"));
    CHECK_FALSE(b.logged("is down"));
}

TEST_CASE_FIXTURE(Scenario, "a site that can only dial out collects its messages when it polls") {
    world.link("a", "hub");
    world.link("b", "hub");
    config::Link& uplink = b.config.links["hub"];  // the hub is not told that it is on demand
    uplink.mode = config::LinkMode::on_demand;
    start();
    world.run_for(5min);
    const std::size_t id = send_many(1);
    world.run_for(1min);
    CHECK(wait_code(a, "inbox@b") == "link-idle");
    wait([&] { return world.ledger[id].confirmed.has_value(); }, 11min);
}

TEST_CASE_FIXTURE(Scenario, "an on-demand link is dialled again, with backoff, while anything is unsettled") {
    Wire& wire = world.link("a", "hub", on_demand_link());
    world.link("b", "hub").set_down();
    start();
    const std::size_t id = send_many(1);
    world.run_for(10min);
    CHECK(wire.dials() >= 5);
    CHECK(wire.dials() <= 7);
    world.wire("b", "hub").set_up();
    wait([&] { return world.ledger[id].confirmed.has_value(); }, 16min);
}

TEST_CASE_FIXTURE(Scenario, "an on-demand link is dialled to report what has arrived") {
    world.link("hub", "a", on_demand_link());  // only the hub can dial
    world.link("b", "hub").set_down();
    start();
    const std::size_t id = send_many(1);
    world.run_for(1min);
    REQUIRE(link_of(a, "hub").state == "idle");
    world.wire("b", "hub").set_up();
    wait([&] { return world.ledger[id].confirmed.has_value(); }, 10s);
}

TEST_CASE_FIXTURE(Scenario, "a failed dial, or missed polls, mark an on-demand link down") {
    Wire& wire = direct(mebibyte, on_demand_link());
    start();
    world.run_for(1min);
    wire.set_down();
    const std::size_t id = send_many(1);
    world.run_for(1s);
    CHECK(link_of(a, "b").state == "down");
    world.run_for(20min);
    CHECK(link_of(b, "a").state == "idle");
    world.run_for(11min);
    CHECK(link_of(b, "a").state == "down");
    wire.set_up();
    wait([&] { return world.ledger[id].confirmed.has_value(); }, 61s);
}

TEST_CASE_FIXTURE(Scenario, "an on-demand link waits for answers, however short its `idle`") {
    direct(mebibyte, {.mode = config::LinkMode::on_demand, .idle = 100ms}).delay = 300ms;
    start();
    CHECK(outcome(a.send({"inbox@b", mebibyte})));
}

TEST_CASE_FIXTURE(Scenario, "an on-demand link that polls often is preferred again after a drop") {
    by_hub();
    Wire& wire = direct(mebibyte, {.mode = config::LinkMode::on_demand, .idle = 500ms, .poll = 500ms});
    start();
    poll([&] { return link_of(a, "b").state == "up"; });
    wire.cut();
    world.run_for(20s);
    CHECK(outcome(a.send({"inbox@b", mebibyte})));
    CHECK(wire.bytes() > mebibyte);
}

TEST_CASE_FIXTURE(Scenario, "an on-demand leaf that was told of no route asks again, with backoff") {
    Wire& wire = world.link("a", "hub", {.mode = config::LinkMode::on_demand, .idle = 10s, .poll = 24h});
    start();
    const std::size_t id = send_many(1);
    world.run_for(10min);
    CHECK(wire.dials() <= 7);
    world.link("b", "hub");
    world.node("hub").restart();
    b.restart();
    wait([&] { return world.ledger[id].confirmed.has_value(); }, 11min);
}
