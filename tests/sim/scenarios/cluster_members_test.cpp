// Which member of a cluster queue gets a message, and what becomes of it when that member dies.
#include "routing/messages.hpp"
#include "tests/sim/scenarios/test_messages.hpp"

using namespace ferry;
using namespace ferry::sim;
using config::Policy;

namespace {

// a's cluster queue "work" has the members inbox@b and inbox@c.
struct TwoMembers : Scenario {
    Node& c = world.node("c");
    config::Queue& work = a.config.queues["work"];
    using Depths = std::pair<std::uint64_t, std::uint64_t>;

    TwoMembers() {
        c.config.queues["inbox"] = {};
        work.type = config::QueueType::cluster;
        work.members = {{{"inbox", "b"}}, {{"inbox", "c"}}};
    }

    void behind_a_hub(Policy policy, const config::Link& settings = {}) {
        work.policy = policy;
        for (const char* leaf : {"a", "b", "c"}) {
            world.link(leaf, "hub", settings);
        }
    }

    void post(int count, int first = 0, const std::string& group = {}) {
        post_messages(*this, a, {"work"}, message_ids(count, first), {.group = group});
    }

    Depths depths_after(Duration span) {
        world.run_for(span);
        return {b.running() ? queue_of(b, "inbox").depth : 0, c.running() ? queue_of(c, "inbox").depth : 0};
    }

    std::uint64_t waiting_for(const std::string& node) { return queue_of(a, "sys.transmit." + node).depth; }
};

}  // namespace

TEST_CASE_FIXTURE(TwoMembers, "messages are shared by weight, avoid a dead member, and come back to it") {
    behind_a_hub(Policy::weighted);
    work.members[0].weight = 3;
    start();
    post(40);
    CHECK(depths_after(10s) == Depths(30, 10));
    b.crash();
    world.run_for(3s);
    CHECK_FALSE(queue_of(a, "work").members.at(0).live);
    post(40);
    CHECK(waiting_for("b") == 0);
    start();
    post(40);
    CHECK(depths_after(1s) == Depths(60, 60));
}

TEST_CASE_FIXTURE(TwoMembers, "neither a start nor a redial sends a message to the standby") {
    behind_a_hub(Policy::failover);
    world.wire("b", "hub").delay = 400ms;
    world.start();
    post(10);
    CHECK(depths_after(10s) == Depths(10, 0));
    a.restart();
    post(10);
    CHECK(depths_after(10s) == Depths(20, 0));
    world.wire("b", "hub").delay = 1ms;
    world.wire("b", "hub").cut();
    world.run_for(20ms);
    post(10);
    CHECK(depths_after(10s) == Depths(30, 0));
}

TEST_CASE_FIXTURE(TwoMembers, "a group stays with one member, from any node, and so does an origin") {
    behind_a_hub(Policy::hash);
    Node& hub = world.node("hub");
    hub.config.queues["work"] = work;
    std::swap(work.members[0], work.members[1]);
    start();
    int on_b = 0;
    for (int patient = 0; patient < 20; ++patient) {
        const std::string group = patient == 0 ? "" : fmt::format("patient {}", patient);
        post(3, 0, group);
        post_messages(*this, patient == 0 ? a : hub, {"work@hub"}, message_ids(3), {.group = group});
        const Depths depths = depths_after(1s);
        CHECK((depths == Depths(6, 0) || depths == Depths(0, 6)));
        on_b += depths.first > 0 ? 1 : 0;
        take_messages(*this, depths.first > 0 ? b : c, "inbox");
    }
    CHECK(on_b > 3);
    CHECK(on_b < 17);
}

TEST_CASE_FIXTURE(TwoMembers, "with no member live, messages stay off the hub and go to the first that is") {
    behind_a_hub(Policy::failover);
    start();
    b.crash();
    c.crash();
    world.run_for(10s);
    post(5000);
    world.run_for(1min);
    CHECK(relayed_bytes(world.node("hub")) == 0);
    SUBCASE("in one run") {}
    SUBCASE("after a crash") {
        a.restart();
        world.run_for(1min);
    }
    c.start();
    // New ones come while the old ones move, in more than one commit.
    poll([&] { return queue_of(a, "work").members.at(1).live; });
    for (int batch = 0; batch < 10; ++batch) {
        post(10, 5000 + 10 * batch);
    }
    CHECK(depths_after(10s).second == 5100);
    CHECK(take_messages(*this, c, "inbox") == message_ids(5100));
    CHECK(a.logged("is moving messages from \"inbox@b\""));
    b.start();
    CHECK(depths_after(10s) == Depths(0, 0));
}

TEST_CASE_FIXTURE(TwoMembers, "a message that may have arrived waits for its member, and the rest move") {
    behind_a_hub(Policy::failover);
    start();
    post(1);
    world.run_for(10s);
    world.wire("b", "hub").set_down(true);
    post(3, 1);
    world.run_for(1s);
    SUBCASE("in one run") {}
    SUBCASE("after a crash") {
        a.restart();
    }
    poll([&] { return !queue_of(a, "work").members.at(0).live; });
    post(2, 4);
    CHECK(depths_after(10min) == Depths(1, 2));
    CHECK(waiting_for("b") == 3);
    world.wire("b", "hub").set_up();
    world.run_for(1min);
    CHECK(take_messages(*this, b, "inbox") == message_ids(4));
    CHECK(take_messages(*this, c, "inbox") == message_ids(2, 4));
}

TEST_CASE_FIXTURE(TwoMembers, "a file that was cut off halfway moves, and its sender hears of its arrival") {
    a.config.limits.retain.reset();
    work.policy = Policy::failover;
    direct();
    world.link("a", "c");
    Node* taker = &c;
    SUBCASE("to another node") {}
    SUBCASE("to a member on this one") {
        a.config.queues["inbox"] = {};
        work.members[1].address.node.clear();
        taker = &a;
    }
    world.ledger.enforced = false;  // it does not know where a cluster queue leads
    start();
    const std::size_t id = a.send({"work", 4 * mebibyte});
    wait_until_b_has(mebibyte);
    b.crash();
    CHECK(outcome(id));
    CHECK(queue_of(*taker, "inbox").bytes == 4 * mebibyte);
    taker->receive("inbox");
    wait([&] { return world.ledger[id].consumed; });
    b.start();
    CHECK(depths_after(1min) == Depths(0, 0));
    CHECK(file_bytes(a) == 0);
}

TEST_CASE_FIXTURE(TwoMembers, "moving waits for room, keeps order, and leaves other senders' messages") {
    behind_a_hub(Policy::failover);
    a.config.queues["sys.transmit.c"] = {.type = config::QueueType::transmit, .max_messages = 7};
    start();
    b.crash();
    world.run_for(100ms);
    post(10);
    post_messages(*this, a, {"inbox@b"}, {"direct"});
    post(10, 10);
    world.run_for(30s);
    CHECK(take_messages(*this, c, "inbox") == message_ids(20));
    b.start();
    world.run_for(10s);
    CHECK(take_messages(*this, b, "inbox") == std::vector<std::string>{"direct"});
}

TEST_CASE_FIXTURE(TwoMembers, "a member that is missing or forbidden gets nothing until that is mended") {
    behind_a_hub(Policy::round_robin);
    SUBCASE("missing") {
        b.config.queues.clear();
    }
    SUBCASE("forbidden") {
        b.config.queues["inbox"].from = std::vector<std::string>{"c"};
    }
    start();
    post(10);
    CHECK(depths_after(1s) == Depths(0, 10));
    b.config.queues["inbox"] = {};
    b.restart();
    world.run_for(1min);
    post(1);
    world.run_for(2s);
    post(10);
    CHECK(depths_after(1s).first >= 5);
}

TEST_CASE_FIXTURE(TwoMembers, "a cluster queue's messages cross links that are never up together") {
    behind_a_hub(Policy::failover);
    start_then_cut({&world.wire("b", "hub"), &world.wire("c", "hub")});
    post(3);
    world.run_for(61min);
    world.wire("a", "hub").set_down();
    world.wire("b", "hub").set_up();
    CHECK(depths_after(1min) == Depths(3, 0));
}

TEST_CASE_FIXTURE(TwoMembers, "least-backlog evens out the far queues, and asks only while it is in use") {
    behind_a_hub(Policy::least_backlog, {.heartbeat = 1h});
    start();
    post_messages(*this, b, {"inbox"}, message_ids(100));
    post(1);
    world.run_for(2s);
    post(59);
    CHECK(depths_after(2s).first <= 101);
    post(140);
    CHECK(depths_after(2s) == Depths(150, 150));
    take_messages(*this, b, "inbox");
    world.run_for(2s);
    post(100);
    CHECK(depths_after(1min) == Depths(100, 150));
    const std::uint64_t bytes = world.wire("a", "hub").bytes();
    world.run_for(10min);
    CHECK(world.wire("a", "hub").bytes() == bytes);
}

TEST_CASE_FIXTURE(TwoMembers, "asking for depths neither dials an idle link nor keeps one up") {
    work.policy = Policy::least_backlog;
    direct();
    world.link("a", "c", {.mode = config::LinkMode::on_demand, .idle = 2s, .poll = 1h});
    a.config.queues["inbox"] = {};
    work.members.insert(work.members.begin(), config::Member{{"inbox", ""}});
    world.start();
    post(1);
    world.run_for(9s);
    CHECK(link_of(a, "c").state == "idle");
    CHECK(link_of(a, "c").connections == 1);
}

TEST_CASE_FIXTURE(Scenario, "a queue's depth is told only to a node that may send to it") {
    b.config.links["leaf"] = {};
    b.config.queues["private"].from = std::vector<std::string>{"a"};
    start();
    post_messages(*this, b, {"inbox"}, message_ids(3));
    post_messages(*this, b, {"private"}, message_ids(3));
    FakePeer leaf(world, b, "leaf");
    const auto ask = [&](std::vector<std::string> path, const std::string& queue,
                         routing::Service service = {}) {
        routing::Sealer& sealer = leaf.end("leaf").sealer();
        const std::string associated = Encoder().number(1).choice(service).take();
        const routing::Query query{
            1, "b", std::move(path), service,
            sealer.seal("b", routing::Purpose::query, associated, Encoder().text(queue).view())
                .value()
                .copy()};
        leaf.send(channel::Routing{Bytes(routing::encode(query))});
        auto answer =
            std::get<routing::Answer>(routing::decode(leaf.last<channel::Routing>()->message.view()).value());
        answer.body =
            sealer.open("b", routing::Purpose::answer, associated, answer.body).value_or(Bytes()).copy();
        return answer;
    };
    const auto told = [](int state, int depth) { return Encoder().number(state).number(depth).take(); };
    CHECK(ask({"leaf"}, "inbox").body == told(0, 3));
    CHECK(ask({"leaf"}, "nowhere").body == told(1, 0));
    CHECK(ask({"leaf"}, "private").body == told(2, 0));
    CHECK(ask({"leaf"}, "sys.dead-letters").body == told(2, 0));
    CHECK(ask({"a", "leaf"}, "private").problem.sentence() == "b does not trust leaf as a relay");
    CHECK(contains(ask({"leaf"}, "inbox", routing::Service{99}).problem.sentence(), "cannot answer"));
}
