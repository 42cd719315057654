"""What a node costs when it holds much, or nothing."""

import json
import re
import time

from harness import Network, wait_until
from http_client import Web
from messages import ferry_route
from peers import LOGIN
from rows import Row, median_of, memory_mib, processor_seconds

BACKLOG = 10_000_000
LINKS = 2000


def longest_turn(node, work):
    metrics = Web(node, **LOGIN).get("/metrics").body.decode()
    seconds = float(re.search(r"^ferry_longest_turn_seconds\S* (\S+)", metrics, re.MULTILINE)[1])
    return Row(
        f"the longest turn of the loop while {work}", f"{seconds * 1000:.0f} ms", "", "100 ms", seconds < 0.1
    )


def backlog(bench):
    route, (node,) = ferry_route(bench, ["a"])
    node.config["listen"]["http"] = bench.free_port()
    node.config["users"][LOGIN["user"]]["role"] = "viewer"
    node.restart()

    def fill(count):
        route.run("--count", count, "--size", 256, only="send")
        return count

    def shallow_rate():
        return median_of(lambda: route.rate("--count", fill(100_000), only="receive"))

    before = shallow_rate()
    fill(BACKLOG)
    memory = memory_mib(node.process, "RssAnon")
    work = "a backlog of 10 million of 256 bytes"
    yield Row(work, f"{memory:.0f} MiB anonymous", "", "128 MiB", memory < 128)
    yield longest_turn(node, "it fills")
    node.kill()
    start = time.monotonic()
    node.start()
    seconds = time.monotonic() - start
    memory = memory_mib(node.process, "VmHWM")
    figures = f"ready in {seconds:.2f} s", f"{memory:.0f} MiB resident"
    yield Row("the same, after a kill", *figures, "1 s, 128 MiB", seconds < 1 and memory < 128)
    deep = route.rate("--count", BACKLOG, only="receive")
    shallow = (before + shallow_rate()) / 2  # as the machine's speed drifts
    beside = f"{deep / shallow:.0%} of the rate for 100,000"
    yield Row("the same, drained", f"{deep:,.0f} msg/s", beside, "80%", deep >= 0.8 * shallow)
    yield longest_turn(node, "it drains")


def idle_node(bench):
    net = Network(bench, {"a": {"links": ["b"], "queues": {"q": {}}}, "b": {}})
    net.wait_for_links()
    memory, own = (memory_mib(net["a"].process, kind) for kind in ("VmRSS", "RssAnon"))
    figures = f"{memory:.0f} MiB resident, {own:.0f} of them anonymous"
    yield Row("an idle node with a link", figures, "", "16 MiB", memory < 16)


def idle_links(bench):
    leaves = {f"leaf{number}": {"address": None, "links": ["hub"]} for number in range(LINKS)}
    hub = Network(bench, {"hub": {"relay": True}} | leaves)["hub"]

    def all_up():
        return all(
            link["state"] == "up" for link in json.loads(hub.cli("link", "ls", "--json").stdout)["links"]
        )

    wait_until(all_up, "the links", 300)
    time.sleep(10)
    before = processor_seconds(hub.process)
    time.sleep(30)
    share = (processor_seconds(hub.process) - before) / 30
    memory = memory_mib(hub.process, "VmRSS")
    figures = f"{memory:.0f} MiB, {share:.1%} of a core"
    yield Row(
        "a hub with 2,000 idle links", figures, "", "256 MiB, 5%", all_up() and memory < 256 and share < 0.05
    )
