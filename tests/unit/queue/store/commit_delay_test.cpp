#include <doctest/doctest.h>

#include "queue/store/durable_value.hpp"
#include "tests/unit/queue/store/simulated_database.hpp"

using namespace ferry;
using namespace ferry::store;

namespace {

// The database's clock stands still, so each delay is counted from the last commit.
struct CommitDelays : test::SimulatedDatabase {
    CommitDelays() {
        REQUIRE(database.open());
        commit();
    }

    void add_messages(int count) {
        database.open_group();
        for (int added = 0; added < count; ++added) {
            database.expect_in_log(1);
        }
    }

    void commit() {
        database.flush();
        while (!database.idle()) {
            clock.step(clock.now() + 10ms);
            database.run_completions();
        }
    }

    Duration delay() { return database.commit_due().value() - context.now.instant; }

    Duration delay_for(Urgency urgency) {
        database.open_group();
        database.after_commit([] {}, urgency);
        return delay();
    }
};

}  // namespace

TEST_CASE_FIXTURE(CommitDelays, "on a quiet node, a group as large as the last waits only if it is relaxed") {
    CHECK_FALSE(database.commit_due());
    add_messages(63);
    commit();
    for (const Urgency urgency : {Urgency::normal, Urgency::sender, Urgency::prompt}) {
        add_messages(63);
        CHECK(delay() == 2ms);
        CHECK(delay_for(Urgency::relaxed) == 2ms);
        CHECK(delay_for(urgency) == 0ms);
        CHECK(delay_for(Urgency::relaxed) == 0ms);
        commit();
    }
}

TEST_CASE_FIXTURE(CommitDelays, "on a quiet node, a group that is smaller than the last waits briefly") {
    add_messages(5);
    commit();
    add_messages(4);
    CHECK(delay_for(Urgency::normal) == 1ms);
    CHECK(delay_for(Urgency::sender) == 1ms);
    CHECK(delay_for(Urgency::prompt) == 0ms);
}

TEST_CASE_FIXTURE(CommitDelays, "on a busy node, only a prompt group does not wait") {
    add_messages(64);
    commit();
    CHECK(delay_for(Urgency::relaxed) == 4ms);
    CHECK(delay_for(Urgency::normal) == 4ms);
    CHECK(delay_for(Urgency::sender) == 4ms);
    CHECK(delay_for(Urgency::prompt) == 0ms);
}

TEST_CASE_FIXTURE(CommitDelays, "a sender that has filled its window, or a large group, does not wait") {
    for (const auto& [last, enough] : {std::pair(100, 100), std::pair(1000, 400)}) {
        add_messages(last);
        commit();
        add_messages(enough - 1);
        CHECK(delay_for(Urgency::sender) == 4ms);
        add_messages(1);
        CHECK(delay() == 0ms);
    }
}

TEST_CASE_FIXTURE(CommitDelays, "a wait for an earlier commit does not hurry the next group") {
    database.open_group();
    database.flush();
    CHECK_FALSE(database.commit_due());
    database.after_commit([] {});
    commit();
    CHECK(delay_for(Urgency::relaxed) == 2ms);
}

TEST_CASE_FIXTURE(CommitDelays, "a value that is set twice has the higher urgency") {
    DurableValue<int> value(database, 0, [] {});
    database.open_group();
    value.set(1, Urgency::relaxed);
    CHECK(delay() == 2ms);
    value.set(2);
    CHECK(delay() == 0ms);
    CHECK(value.synced() == 0);
    commit();
    CHECK(value.synced() == 2);
}
