// The trace journal and the day's counts: what they say, and what bounds them.
#include "tests/sim/scenarios/test_messages.hpp"

using namespace ferry;
using namespace ferry::sim;

namespace {

broker::Traced trace_on(Scenario& scenario, Node& node, const broker::TraceQuery& query) {
    std::optional<broker::Traced> traced;
    REQUIRE(node.broker().tracing().find(query, [&](broker::Traced found) { traced = std::move(found); }));
    scenario.wait([&] { return traced.has_value(); });
    return *traced;
}

// Such as "accepted delivered: waiting", or nothing if it is not found.
std::string story_on(Scenario& scenario, Node& node, const std::string& id) {
    std::string story;
    for (const broker::TracedMessage& message : trace_on(scenario, node, {id}).messages) {
        for (const broker::TracedStep& step : message.steps) {
            story += (story.empty() ? "" : " ") + step.step;
        }
        story += ": " + message.state;
    }
    return story;
}

// Each row as "origin address accepted arrived consumed dead removed pending;".
std::string report_on(Scenario& scenario, Node& node, const std::string& day = "today") {
    std::optional<std::string> text;
    REQUIRE(node.broker().tracing().report({day, day}, [&](const broker::DayReport& report) {
        text.emplace();
        for (const broker::DayCounts& row : report.rows) {
            *text += fmt::format("{} {} {} {} {} {} {} {};", row.origin, row.address, row.accepted,
                                 row.arrived, row.consumed, row.dead, row.removed, row.pending);
        }
    }));
    scenario.wait([&] { return text.has_value(); });
    return *text;
}

std::string traced_bytes(const Node& node) {
    std::string bytes;
    for (const auto& [key, value] : node.disk.records) {
        if (key.front() == static_cast<char>(store::Table::trace)) {
            bytes.append(key).append(value.view());
        }
    }
    return bytes;
}

}  // namespace

TEST_CASE_FIXTURE(Scenario, "both ends count a message under its origin's day, however late it comes") {
    Wire& wire = direct();
    // The world begins at midnight UTC of 2030-03-28.
    a.utc_offset = -1h;
    b.utc_offset = 8h;
    b.clock_error = 100h;
    wire.set_down();
    start();
    post_messages(*this, a, {"inbox@b"}, message_ids(3));
    post_messages(*this, a, {.address = "inbox@b", .time_to_live = 1min}, {"late"});
    world.run_for(2h);
    post_messages(*this, a, {"inbox@b"}, {"next day"});
    CHECK(report_on(*this, a, "2030-03-27") == "a inbox@b 4 0 0 1 0 3;");
    CHECK(report_on(*this, a, "yesterday") == "a inbox@b 4 0 0 1 0 3;");
    a.crash();
    b.crash();
    world.run_for(72h);
    wire.set_up();
    start();
    take_messages(*this, b, "inbox");
    CHECK(report_on(*this, a, "2030-03-27") == "a inbox@b 4 3 0 1 0 0;");
    CHECK(report_on(*this, b, "2030-03-27") == "a inbox@b 3 3 3 0 0 0;");
    CHECK(report_on(*this, b, "2030-03-28") == "a inbox@b 1 1 1 0 0 0;");
}

TEST_CASE_FIXTURE(Scenario, "counts are exact after power cuts at any moment") {
    by_hub();
    start();
    for (int round = 0; round < 30; ++round) {
        send_many(20);
        world.run_for(1ms * round);
        (round % 2 == 0 ? a : b).restart();
        world.run_for(round % 3 == 0 ? 1s : 0s);
    }
    world.run_for(10min);
    const std::uint64_t depth = queue_of(b, "inbox").depth;
    CHECK(depth > 100);
    CHECK(report_on(*this, a) == fmt::format("a inbox@b {0} {0} 0 0 0 0;", depth));
    CHECK(report_on(*this, b) == fmt::format("a inbox@b {0} {0} 0 0 0 {0};", depth));
}

TEST_CASE_FIXTURE(Scenario, "a message is followed through a topic, a remote queue and a cluster's move") {
    direct();
    world.link("a", "c");
    b.config.queues["lab"] = {.type = config::QueueType::remote, .target = {"inbox"}};
    b.config.subscriptions["audit"] = {"adt.#"};
    a.config.managed_by = {"b"};
    a.config.queues["work"] = {.type = config::QueueType::cluster,
                               .policy = config::Policy::failover,
                               .members = {{{"inbox", "c"}}, {{"lab", "b"}}}};
    start();
    post_messages(*this, a, {"work"}, {"moved"});
    post_messages(*this, a, {"topic:adt.a01"}, {"published"});
    post_messages(*this, a, {"topic:other"}, {"ignored"});
    world.run_for(10s);
    CHECK(story_on(*this, a, "moved") == "accepted queued moved queued arrived: arrived");
    CHECK(story_on(*this, b, "moved") == "received delivered: waiting");
    CHECK(story_on(*this, b, "ID:AMQP_NO_PREFIX:published") == "received delivered: waiting");
    CHECK(story_on(*this, a, "ignored") == "accepted: unwanted");
    CHECK(report_on(*this, a) == "a inbox@c 1 0 0 0 1 0;a lab@b 1 1 0 0 0 0;a topic:#@b 1 1 0 0 0 0;");
    CHECK(report_on(*this, b) ==
          "a inbox@b 1 1 0 0 0 1;a lab@b 1 1 0 0 0 0;a sys.subscription.audit@b 1 1 0 0 0 1;"
          "a topic:#@b 1 1 0 0 0 0;");
}

TEST_CASE_FIXTURE(Scenario, "nothing stays pending that a full queue, a removal or a restart has taken") {
    b.config.queues["inbox"] = {.max_messages = 2,
                                .when_full = config::WhenFull::drop_oldest,
                                .non_persistent = config::NonPersistent::memory};
    start();
    b.broker().admin_api().add_queue("spare", "{}", [](const Result<>&) {});
    post_messages(*this, b, {"spare"}, {"removed"});
    b.broker().admin_api().remove_queue("spare", true, [](const Result<>&) {});
    post_messages(*this, b, {"inbox"}, {"dropped", "kept"});
    post_messages(*this, b, {.address = "inbox", .persistent = false}, {"fleeting"});
    CHECK(story_on(*this, b, "fleeting") == "accepted delivered: waiting");
    world.run_for(2s);
    b.restart();
    CHECK(story_on(*this, b, "removed") == "accepted delivered dropped: removed");
    CHECK(story_on(*this, b, "dropped") == "accepted delivered dropped: removed");
    CHECK(story_on(*this, b, "fleeting") == "accepted delivered: removed");
    CHECK(report_on(*this, b) == "b inbox@b 3 3 0 0 2 1;b spare@b 1 1 0 0 1 0;");
}

TEST_CASE_FIXTURE(Scenario, "a search finds the newest matches among many, and no property is kept as text") {
    start();
    const amqp::NewHead head{.properties = {{"patient", "Zhang Ceshi"}, {"filename", "study/scan-7.dcm"}},
                             .number_properties = {{"ward", 12}}};
    for (int round = 0; round < 5; ++round) {
        post_messages(*this, b, {.address = "inbox", .key = fmt::format("secret key {}", round)},
                      {fmt::format("found{}", round)}, head);
        post_messages(*this, b, {"inbox"}, message_ids(1500, 1500 * round));
    }
    take_messages(*this, b, "inbox");
    const auto ids = [&](const broker::TraceQuery& query) {
        const broker::Traced traced = trace_on(*this, b, query);
        std::string text;
        for (const broker::TracedMessage& message : traced.messages) {
            text += message.id + " " + message.state + ";";
        }
        return traced.more ? text + " more" : text;
    };
    CHECK(ids({.name = "scan-7.dcm", .most = 2}) == "found3 consumed;found4 consumed; more");
    CHECK(ids({.key = "secret key 0", .name = "study/scan-7.dcm"}) == "found0 consumed;");
    CHECK(ids({"found1", "", "", {{"patient", "Zhang Ceshi"}, {"ward", "12"}}}) == "found1 consumed;");
    CHECK(ids({.properties = {{"patient", "Zhang Ceshi"}, {"ward", "13"}}}).empty());
    for (const char* text : {"Zhang", "scan-7", "secret"}) {
        CHECK_FALSE(contains(traced_bytes(b), text));
    }
}

TEST_CASE_FIXTURE(Scenario, "the journal keeps to its size, and loses its oldest entries first") {
    b.config.log.journal_max_bytes = 64 * kibibyte;
    start();
    for (int round = 0; round < 200; ++round) {
        post_messages(*this, b, {"inbox"}, message_ids(25, 25 * round));
        REQUIRE(traced_bytes(b).size() <= 64 * kibibyte);
        if (round % 50 == 10) {
            b.restart();
        }
    }
    CHECK(story_on(*this, b, "m0").empty());
    CHECK(story_on(*this, b, "m4700") == "accepted delivered: waiting");
    CHECK(report_on(*this, b) == "b inbox@b 5000 5000 0 0 0 5000;");
}

TEST_CASE_FIXTURE(Scenario, "old entries go with their filters, and counts once nothing is pending") {
    b.config.log.journal_keep = 48h;
    start();
    const std::size_t records_at_first = records_in(b, store::Table::trace);
    post_messages(*this, b, {"inbox"}, {"old"});
    world.run_for(47h);
    CHECK(story_on(*this, b, "old") == "accepted delivered: waiting");
    world.run_for(5h);
    CHECK(story_on(*this, b, "old").empty());
    world.run_for(240h);
    CHECK(report_on(*this, b, "2030-03-28") == "b inbox@b 1 1 0 0 0 1;");
    take_messages(*this, b, "inbox");
    world.run_for(72h);
    // What is left are the two sizes.
    CHECK(records_in(b, store::Table::trace) == records_at_first + 2);
}

TEST_CASE_FIXTURE(Scenario, "the journal ages by running time over many starts, whatever the clock says") {
    b.config.log.journal_keep = 48h;
    start();
    post_messages(*this, b, {"inbox"}, {"old"});
    take_messages(*this, b, "inbox");
    for (const Duration error : {0h, 10'000h, -10'000h, 0h}) {
        b.crash();
        b.clock_error = error;
        b.start();
        world.run_for(11h);
        CHECK(story_on(*this, b, "old") == "accepted delivered consumed: consumed");
        CHECK(report_on(*this, b, "2030-03-28") == "b inbox@b 1 1 1 0 0 0;");
    }
    world.run_for(9h);
    CHECK(story_on(*this, b, "old").empty());
    world.run_for(96h);
    CHECK(report_on(*this, b, "2030-03-28").empty());
}

TEST_CASE_FIXTURE(Scenario, "a damaged journal costs its entries, and no message") {
    start();
    post_messages(*this, b, {"inbox"}, message_ids(3000));
    b.crash();
    for (auto& [key, value] : b.disk.records) {
        if (key.front() == static_cast<char>(store::Table::trace)) {
            value = Bytes("x" + value.copy());
        }
    }
    b.start();
    post_messages(*this, b, {"inbox"}, {"new"});
    CHECK(story_on(*this, b, "m1").empty());
    CHECK(story_on(*this, b, "new") == "accepted delivered: waiting");
    CHECK(b.logged("has been quarantined"));
    CHECK(take_messages(*this, b, "inbox").size() == 3001);
}
