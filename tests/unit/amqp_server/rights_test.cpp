#include "node/amqp/rights.hpp"

#include <doctest/doctest.h>

using namespace ferry;
using ferry::node::Rights;

TEST_CASE("a right covers the address as it is written") {
    const Rights rights("hub", "his", {.send = {"lab", "orders-*@centre"}, .receive = {"results@hub"}});
    CHECK(rights.may_send("lab"));
    CHECK(rights.may_send("lab@hub"));
    CHECK(rights.may_send("orders-1@centre"));
    CHECK(rights.may_receive("results"));
    CHECK_FALSE(rights.may_send("lab@centre"));
    CHECK_FALSE(rights.may_send("orders-1"));
    CHECK_FALSE(rights.may_send("results"));
    CHECK_FALSE(rights.may_receive("lab"));
}

TEST_CASE("a right to this node's queues is none to another's") {
    const Rights rights("hub", "his", {.send = {"*@hub"}});
    CHECK(rights.may_send("lab"));
    CHECK_FALSE(rights.may_send("lab@centre"));
}

TEST_CASE("system queues must be named") {
    CHECK_FALSE(
        Rights("hub", "his", {.receive = {"*", "s*", "*letters"}}).may_receive("sys.dead-letters@hub"));
    CHECK(Rights("hub", "his", {.receive = {"sys.dead-letters"}}).may_receive("sys.dead-letters"));
    CHECK(Rights("hub", "ops", {.role = config::Role::admin}).may_receive("sys.dead-letters"));
    CHECK_FALSE(Rights("hub", "ops", {.role = config::Role::viewer}).may_receive("results"));
}
