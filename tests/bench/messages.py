"""Durable messages, beside RabbitMQ and NATS."""

from harness import FREE_PORT, Network
from peers import LOGIN, Nats, RabbitMQ
from rows import REPEATS, Route, Row, against, median_of

VARIANTS = {
    "4 KiB": ("--size", "4KiB"),
    "64 KiB": ("--size", "64KiB"),
    "1 KiB, 100 senders": ("--senders", 100),
}


def ferry_route(bench, names, **settings):
    """Nodes in a row, from the first to the queue "q" on the last. Returns the network too."""
    password_hash = bench.cli("passwd", input=LOGIN["password"] + "\n").stdout.strip()
    users = {LOGIN["user"]: {"password_hash": password_hash, "send": ["*"], "receive": ["*"]}}
    nodes = {name: {"listen": {"amqp": FREE_PORT}, "users": users, "relay": name == "hub"} for name in names}
    for name, following in zip(names, names[1:]):
        nodes[name]["links"] = [following]
    nodes[names[-1]] |= {"queues": {"q": {}}} | settings
    net = Network(bench, nodes)
    net.wait_for_links()
    first, last = (f"amqp://127.0.0.1:{net[name].port('amqp')}" for name in (names[0], names[-1]))
    return Route(bench, first, f"q@{names[-1]}", last, "q"), net


def rabbit_route(bench, shovel):
    last = RabbitMQ(bench, "last")
    first = RabbitMQ(bench, "first", shovel_to=last) if shovel else last
    return Route(bench, first.url, "/queues/q", last.url, "/queues/q"), f"RabbitMQ {last.version}"


def variants(where, ferry, rabbit, peer):
    for name, options in VARIANTS.items():
        yield against(f"{name}, {where}", ferry.steady_rate(*options), peer, rabbit.steady_rate(*options), 1)


def one_node(bench):
    ferry, _ = ferry_route(bench, ["a"])
    rabbit, peer = rabbit_route(bench, shovel=False)
    rate = ferry.steady_rate()
    yield against("1 KiB, one node", rate, peer, rabbit.steady_rate(), 4)
    nats = Nats(bench)
    yield against("1 KiB, one node", rate, "NATS JetStream", median_of(lambda: nats.rate(20_000)), 1)

    single = ferry.steady_rate("--in-flight", 1)
    yield against("one at a time, one node", single, peer, rabbit.steady_rate("--in-flight", 1), 1.5)
    count = round(3 * single)
    alone = median_of(lambda: ferry.rate("--count", count, "--in-flight", 1, only="send"))
    ferry.run("--count", REPEATS * count, only="receive")
    beside = f"with no receiver: {alone:,.0f}"
    yield Row("the same", f"{single / alone:.0%}", beside, "over 50%", single > alone / 2)
    yield from variants("one node", ferry, rabbit, peer)


def latency_ms(route, peak, member):
    rate = round(peak / 2)
    return 1000 * median_of(lambda: route.run("--rate", rate, "--count", 5 * rate)[member])


def two_nodes(bench):
    ferry, _ = ferry_route(bench, ["a", "b"])
    rabbit, peer = rabbit_route(bench, shovel=True)
    peer += ", shovel"
    rate, peer_rate = ferry.steady_rate(), rabbit.steady_rate()
    yield against("1 KiB, two nodes", rate, peer, peer_rate, 5)
    relayed = ferry_route(bench, ["a", "hub", "b"])[0].steady_rate()
    beside = f"{relayed / rate:.0%} of two nodes"
    yield Row("1 KiB, through a relay", f"{relayed:,.0f} msg/s", beside, "70%", relayed >= 0.7 * rate)
    options = ("--in-flight", 1)
    yield against(
        "one at a time, two nodes", ferry.steady_rate(*options), peer, rabbit.steady_rate(*options), 1.5
    )

    ours = latency_ms(ferry, rate, "latency_p99_seconds")
    theirs = latency_ms(rabbit, peer_rate, "latency_p50_seconds")
    work = "latency, two nodes, each at half its peak"
    yield Row(work, f"p99 {ours:.1f} ms", f"{peer}: p50 {theirs:.1f} ms", "below", ours < theirs)
    yield from variants("two nodes", ferry, rabbit, peer)
