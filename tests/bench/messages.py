"""Durable messages, beside RabbitMQ, Artemis and NATS."""

from functools import partial

from harness import FERRY, FREE_PORT, Network
from peers import LOGIN, Artemis, Nats, RabbitMQ
from rows import REPEATS, Route, Row, against, in_turns, median_of, steady_rates

VARIANTS = {
    "4 KiB": ("--size", "4KiB"),
    "64 KiB": ("--size", "64KiB"),
    "1 KiB, 100 senders": ("--senders", 100),
}


def ferry_route(bench, names, program=FERRY, **settings):
    """Nodes in a row, from the first to the queue "q" on the last. Returns the network too."""
    password_hash = bench.cli("passwd", input=LOGIN["password"] + "\n").stdout.strip()
    users = {LOGIN["user"]: {"password_hash": password_hash, "send": ["*"], "receive": ["*"]}}
    nodes = {name: {"listen": {"amqp": FREE_PORT}, "users": users, "relay": name == "hub"} for name in names}
    for name, following in zip(names, names[1:]):
        nodes[name]["links"] = [following]
    nodes[names[-1]] |= {"queues": {"q": {}}} | settings
    net = Network(bench, nodes, program=program)
    net.wait_for_links()
    first, last = (f"amqp://127.0.0.1:{net[name].port('amqp')}" for name in (names[0], names[-1]))
    return Route(bench, first, f"q@{names[-1]}", last, "q"), net


def rabbit_route(bench, shovel):
    """With RabbitMQ's default credit or with more, whichever is faster."""
    routes = []
    for credit, more in ("default", False), ("raised", True):
        last = RabbitMQ(bench, f"last-{credit}", more_credit=more)
        first = RabbitMQ(bench, f"first-{credit}", last, more) if shovel else last
        name = f"RabbitMQ {last.version}, {credit} credit"
        routes.append((Route(bench, first.url, "/queues/q", last.url, "/queues/q"), name))
    rates = steady_rates([route for route, _ in routes], seconds=2)
    return routes[rates.index(max(rates))]


def artemis_route(bench, bridge):
    last = Artemis(bench, "last")
    first = Artemis(bench, "first", bridge_to=last) if bridge else last
    route = Route(bench, first.url, "q", last.url, "q")
    route.run("--count", 100_000)  # Java compiles as it runs
    return route


def library_rate(route, count):
    words = [route.url, route.address, route.from_url, route.source, LOGIN["user"], LOGIN["password"], count]
    return float(route.bench.cli(*words, program=FERRY.with_name("bench-library"), timeout=600).stdout)


def library(bench):
    for where, names in (("one node", ["a"]), ("two nodes", ["a", "b"])):
        route, _ = ferry_route(bench, names)
        count = round(5 * route.rate("--count", 30_000))
        ours, theirs = in_turns(partial(library_rate, route, count), partial(route.rate, "--count", count))
        yield against(f"1 KiB through libferry, {where}", ours, "ferry bench", theirs, 0.8)


def variants(where, ferry, rabbit, peer):
    for name, options in VARIANTS.items():
        ours, theirs = steady_rates([ferry, rabbit], *options)
        yield against(f"{name}, {where}", ours, peer, theirs, 1)


def one_node(bench):
    ferry, _ = ferry_route(bench, ["a"])
    rabbit, peer = rabbit_route(bench, shovel=False)
    rate, peer_rate, artemis_rate = steady_rates([ferry, rabbit, artemis_route(bench, bridge=False)])
    yield against("1 KiB, one node", rate, peer, peer_rate, 5)
    yield against("1 KiB, one node", rate, Artemis.name, artemis_rate, 1)
    for sync, name, count in ("always", "a sync each", 10_000), ("2m", "its default, no sync", 300_000):
        nats = partial(Nats(bench, sync).rate, count)
        yield against("1 KiB, one node", rate, f"NATS JetStream, {name}", median_of(nats), 1)

    single, peer_single = steady_rates([ferry, rabbit], "--in-flight", 1)
    yield against("one at a time, one node", single, peer, peer_single, 2)
    count = round(single)
    alone = median_of(lambda: ferry.rate("--count", count, "--in-flight", 1, only="send"))
    ferry.run("--count", REPEATS * count, only="receive")
    beside = f"with no receiver: {alone:,.0f}"
    yield Row("the same", f"{single / alone:.0%}", beside, "over 50%", single > alone / 2)
    yield from variants("one node", ferry, rabbit, peer)


def latency_ms(route, peak, member):
    rate = round(peak / 2)
    return lambda: 1000 * route.run("--rate", rate, "--count", 5 * rate)[member]


def two_nodes(bench):
    ferry, _ = ferry_route(bench, ["a", "b"])
    relay, _ = ferry_route(bench, ["a", "hub", "b"])
    rabbit, peer = rabbit_route(bench, shovel=True)
    peer += ", shovel"
    artemis = artemis_route(bench, bridge=True)
    rate, relayed, peer_rate, artemis_rate = steady_rates([ferry, relay, rabbit, artemis])
    yield against("1 KiB, two nodes", rate, peer, peer_rate, 6)
    yield against("1 KiB, two nodes", rate, f"{Artemis.name}, bridge", artemis_rate, 1)
    beside = f"{relayed / rate:.0%} of two nodes"
    yield Row("1 KiB, through a relay", f"{relayed:,.0f} msg/s", beside, "70%", relayed >= 0.7 * rate)
    single, peer_single = steady_rates([ferry, rabbit], "--in-flight", 1)
    yield against("one at a time, two nodes", single, peer, peer_single, 2)

    ours, theirs = in_turns(
        latency_ms(ferry, peer_rate, "latency_p99_seconds"),
        latency_ms(rabbit, peer_rate, "latency_p50_seconds"),
    )
    work = "latency, two nodes, at half of RabbitMQ's peak"
    yield Row(work, f"p99 {ours:.1f} ms", f"{peer}: p50 {theirs:.1f} ms", "below", ours < theirs)
    yield from variants("two nodes", ferry, rabbit, peer)
