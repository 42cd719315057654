// The order of answers and syncs, which real processes are too quick to show.
#include "common/amqp/body.hpp"
#include "tests/unit/node/gateway/amqp/served.hpp"

using namespace ferry;
using namespace ferry::test;
using amqp::State;
using broker::Outcome;

TEST_CASE_FIXTURE(Served, "a message is stored as it came, and accepted only once committed") {
    const auto link = attach(true);
    const std::string message =
        amqp::encode_head({.priority = 200, .time_to_live = 5s}) + amqp::text_section("x");
    send(*link, message);
    const auto& [sent, bytes] = fake.ended.at(0);
    CHECK(bytes == message);
    CHECK(sent.priority == highest_priority);
    CHECK(sent.time_to_live == 5s);
    CHECK_FALSE(link->poll_disposition());

    sent.on_committed({});
    run();
    CHECK(link->poll_disposition().value().second.state == State::accepted);
}

TEST_CASE_FIXTURE(Served, "a sender that awaits arrival hears of the commit first") {
    const auto link = attach(true, {std::string(amqp::await_arrival_capability)});
    send(*link, sample);
    fake.ended.at(0).first.on_committed({});
    run();
    CHECK(link->poll_disposition().value().second.state == State::received);
    fake.ended.at(0).first.on_arrived(fail(Code::timed_out, "it expired"));
    run();
    CHECK(link->poll_disposition().value().second.error.name == amqp::condition::not_arrived);
}

TEST_CASE_FIXTURE(Served, "bytes that are no message are rejected, and the link goes on") {
    const auto link = attach(true);
    send(*link, "not AMQP");
    CHECK(link->poll_disposition().value().second.state == State::rejected);
    send(*link, sample);
    CHECK(fake.ended.size() == 1);
}

TEST_CASE_FIXTURE(Served, "a sender's detach waits for its commits") {
    const auto link = attach(true);
    send(*link, sample);
    link->close();
    now.instant += 1min;
    run();
    CHECK_FALSE(link->ending());
    fake.ended.at(0).first.on_committed({});
    run();
    CHECK(link->poll_disposition().value().second.state == State::accepted);
    CHECK(link->ending());
}

TEST_CASE_FIXTURE(Served, "a sender that is held back gets no credit until there is room") {
    const auto link = attach(true);
    fake.full = true;
    send(*link, sample);
    CHECK(link->credit() == 0);
    CHECK(fake.ended.empty());
    fake.full = false;
    fake.wake();
    run();
    CHECK(link->credit() > 0);
    CHECK(fake.ended.size() == 1);
}

TEST_CASE_FIXTURE(Served, "an outcome sent with a close counts, and the close waits for its sync") {
    const auto link = receive({sample, sample});
    link->settle(0, {.state = State::accepted});
    client.close();
    run();
    CHECK(fake.outcomes == std::map<std::uint64_t, Outcome>{{0, Outcome::accepted}, {1, Outcome::suspected}});
    CHECK_FALSE(client.ending());
    fake.sync();
    run();
    CHECK(client.ending().value().orderly);
    CHECK(socket.closed);
}

TEST_CASE_FIXTURE(Served, "what is unsettled when the connection is lost is abandoned") {
    const auto link = receive({sample, sample});
    link->settle(0, {.state = State::accepted});
    socket.handlers.on_data(client.take_output());
    socket.handlers.on_end({Code::unavailable, "it closed the connection"});
    run();
    CHECK(fake.outcomes == std::map<std::uint64_t, Outcome>{{0, Outcome::accepted}, {1, Outcome::abandoned}});
}

TEST_CASE_FIXTURE(Served, "each outcome has its meaning") {
    const auto link = receive({sample, sample, sample, sample, sample, sample});
    link->settle(0, {.state = State::released});
    link->settle(1, {.state = State::rejected});
    link->settle(2, {.state = State::modified, .failed = true});
    link->settle(3, {});
    link->settle(4, {.state = State::modified, .failed = true, .undeliverable_here = true});
    link->settle(5, {.state = State::modified});
    run();
    CHECK(fake.outcomes == std::map<std::uint64_t, Outcome>{{0, Outcome::postponed},
                                                            {1, Outcome::rejected},
                                                            {2, Outcome::failed},
                                                            {3, Outcome::failed},
                                                            {4, Outcome::unwanted},
                                                            {5, Outcome::postponed}});
}

TEST_CASE_FIXTURE(Served, "what a receiver releases after it has stopped, or as it closes, is unseen") {
    const auto link = receive({sample, sample});
    link->drain();
    run();
    link->settle(0, {.state = State::released});
    run();
    link->grant(5);
    run();
    link->settle(1, {.state = State::released});
    link->close();
    run();
    CHECK(fake.outcomes == std::map<std::uint64_t, Outcome>{{0, Outcome::released}, {1, Outcome::released}});
}

TEST_CASE_FIXTURE(Served, "a receiver that reports what it has seen leaves the rest unmarked") {
    fake.stored = {Bytes(sample), Bytes(sample)};
    const auto link = client.attach_receiver({.address = "results"});
    run();
    link->grant(2);
    run();
    link->report_received(0);
    link->close();
    run();
    CHECK(fake.outcomes == std::map<std::uint64_t, Outcome>{{0, Outcome::abandoned}, {1, Outcome::released}});
}

TEST_CASE_FIXTURE(Served, "a receiver is told when its queue is deleted") {
    const auto link = receive({});
    fake.queue_ended = Error{Code::not_found, "the queue was deleted"};
    fake.wake();
    run();
    CHECK(link->ending().value().error.description == "the queue was deleted");
}

TEST_CASE_FIXTURE(Served, "a durable subscription is answered once synced, and outlasts the command's link") {
    const auto link = client.attach_receiver(
        {.address = "topic:adt.#", .selector = "科室 = '内科'", .subscription = "ward"});
    run();
    const broker::Subscribe asked = fake.asked.subscription.value();
    CHECK(fake.asked.selector == "科室 = '内科'");
    CHECK((asked.name.name == "ward" && asked.name.client.empty()));
    CHECK((asked.durable && asked.shared && !asked.replaces));
    CHECK_FALSE(link->terminus());
    fake.sync();
    run();
    CHECK(link->terminus().value().filters.at(0).selector == "科室 = '内科'");
    link->close();
    run();
    CHECK(link->ending());
    CHECK(fake.unsubscribed.empty());
}

TEST_CASE_FIXTURE(Served, "an unsubscribe is answered once synced") {
    const auto link = client.attach_terminus(false, {.absent = true}, "ward|global");
    run();
    CHECK(link->terminus().value().address == "topic:adt");
    link->close();
    run();
    CHECK(fake.unsubscribed == std::vector<std::string>{"ward"});
    CHECK_FALSE(link->ending());
    fake.sync();
    run();
    CHECK(link->ending().value().orderly);
}

TEST_CASE_FIXTURE(Served, "a drain is not answered while the disk may still give a message") {
    fake.reading = true;
    const auto link = receive({sample});
    link->drain();
    run();
    CHECK(link->credit() == 10);
    fake.reading = false;
    fake.wake();
    run();
    CHECK(link->unread_messages() == 1);
    CHECK(link->credit() == 0);
}

TEST_CASE_FIXTURE(Served, "stored bytes that are no message are delivered as a body") {
    const std::string delivered = receive({"not AMQP, and long"})->read().value().bytes.copy();
    const amqp::Head head = amqp::scan_head(delivered, true).value().value();
    CHECK(head.annotations.find(amqp::origin_annotation).text() == "far");
    CHECK(amqp::read_body(delivered.substr(head.body_offset)) == "not AMQP, and long");
}

TEST_CASE_FIXTURE(Served, "a body found damaged midway closes the link, and is never ended") {
    fake.damaged_from = 100;
    const auto link = receive({amqp::text_message(std::string(200, 'x'))});
    fake.sync();
    run();
    CHECK(link->ending().value().error.description == "bad checksum");
    CHECK_FALSE(link->read().value().last);
    CHECK_FALSE(link->read());
}

TEST_CASE_FIXTURE(Served, "a client that does not log in in time is dropped") {
    Socket silent;
    server.accept(std::make_unique<FakeStream>(silent), node::AmqpServer::Transport::network);
    run();
    CHECK_FALSE(silent.closed);
    now.instant += 10s;
    run();
    CHECK(silent.closed);
    CHECK_FALSE(socket.closed);
    CHECK(fake.events.back().name == "client.refused");
    CHECK(fake.events.back().text ==
          "refused an application at 192.0.2.7:50312: it did not log in within 10s");
}

TEST_CASE_FIXTURE(Served, "only a few management requests are unanswered, however many links they come on") {
    std::vector<std::shared_ptr<amqp::Link>> links(6);
    for (auto& link : links) {
        link = client.attach(true, std::string(amqp::management_address), {});
    }
    run();
    for (const auto& link : links) {
        send(*link, sample);
    }
    CHECK(requests.size() == 4);
    const auto replies = client.attach(false, std::string(amqp::management_address), {});
    replies->grant(1);
    requests.at(0)("{}");
    run();
    CHECK(requests.size() == 5);
}
