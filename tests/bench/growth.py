"""Whether a node's processor time grows in proportion, at ten times the size."""

import contextlib

from messages import ferry_route
from peers import LOGIN
from proton import Message
from rows import Row, processor_seconds
from stock_client import connect

MESSAGES = 20_000
SMALL, LARGE = 1_000, 10_000
MOST_GROWTH = 1.5


@contextlib.contextmanager
def metered(net, costs):
    """Adds the nodes' processor time within it to the list, and stops them."""
    before = sum(processor_seconds(node.process) for node in net)
    yield
    costs.append(sum(processor_seconds(node.process) for node in net) - before)
    for node in net:
        node.stop()


def send_in_turn(node, addresses):
    with connect(node, LOGIN["user"], LOGIN["password"]) as connection:
        link = connection.create_sender(None).link
        for first in range(0, MESSAGES, 500):
            sent = [
                link.send(Message("x" * 256, address=addresses[number % len(addresses)], durable=True))
                for number in range(first, first + 500)
            ]
            connection.wait(lambda: sent[-1].settled and all(one.settled for one in sent))
            assert all(one.remote_state == one.ACCEPTED for one in sent)


def row(work, sizes, costs, counts=(MESSAGES, MESSAGES)):
    small, large = (1e6 * cost / count for cost, count in zip(costs, counts))
    figures = f"{large:.0f} µs each at {sizes[1]:,}", f"{small:.0f} µs at {sizes[0]:,}"
    return Row(work, *figures, f"within {MOST_GROWTH} times", large <= MOST_GROWTH * small)


def queued(bench):
    counts, costs = (200_000, 2_000_000), []
    for count in counts:
        route, net = ferry_route(bench, ["a"])
        with metered(net, costs):
            route.run("--count", count, "--size", 256, only="send")
            route.run("--count", count, only="receive")
    return row("messages, queued and then drained", counts, costs, counts)


def spread(bench, work, names):
    """To a queue of the last node each, which from another node takes a stream each."""
    costs = []
    for size in (SMALL, LARGE):
        queues = [f"q{number}" for number in range(size)]
        _, net = ferry_route(bench, names, queues=dict.fromkeys(queues, {}))
        first, last = net[names[0]], net[names[-1]]
        addresses = [f"{queue}@{last.name}" for queue in queues]
        with metered(net, costs):
            send_in_turn(first, addresses)
            if first is not last:
                first.wait_for_depth(f"sys.transmit.{last.name}", 0)
    return row(work, (SMALL, LARGE), costs)


def subscribed(bench):
    """Ten subscriptions share each topic."""
    costs = []
    for size in (SMALL, LARGE):
        topics = [f"ward.w{number}" for number in range(size // 10)]
        declared = {f"s{number}": {"topic": f"{topics[number // 10]}.#"} for number in range(size)}
        _, net = ferry_route(bench, ["a"], subscriptions=declared)
        with metered(net, costs):
            send_in_turn(net["a"], [f"topic:{topic}.admit" for topic in topics])
    return row("a message to ten of many subscriptions", (SMALL, LARGE), costs)


def fanned_out(bench):
    sizes, costs, copies = (SMALL, LARGE), [], 200_000
    for size in sizes:
        declared = {f"s{number}": {"topic": "ward.#"} for number in range(size)}
        _, net = ferry_route(bench, ["a"], subscriptions=declared)
        with metered(net, costs):
            net["a"].send_lines("topic:ward.admit", range(copies // size))
    return row("copies for every subscription", sizes, costs, (copies, copies))


def growth(bench):
    yield queued(bench)
    yield spread(bench, "a message to one of many queues", ["a"])
    yield subscribed(bench)
    yield fanned_out(bench)
    yield spread(bench, "a message in one of many streams, through a relay", ["a", "hub", "b"])
