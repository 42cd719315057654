"""Four real nodes on hosts of their own, under partitions, loss, delay, SIGSTOP and kills."""

import collections
import contextlib
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from backup_tools import body_files, data_of
from harness import MIB, PATIENCE_SECONDS, checksum, random_file, wait_until
from hosts import Hosts
from libferry import PATIENCE_MS, call, connect, make, message, socket_of

NAMES = ["hospital", "hub", "standby", "centre"]
# The active segment and four for reading, and one file for each log and each part of the history.
OPENED_ON_USE = collections.Counter(segments=5, system=1, events=1, audit=1, alarms=1, minutes=1, quarters=1)


def classify(sent, received):
    """A count of the messages that are fine, lost, doubled, reordered and unexpected."""
    places = {each: place for place, each in enumerate(sent)}
    seen, latest, classes = set(), -1, collections.Counter()
    for each in received:
        if each not in places or each in seen:
            classes["doubled" if each in seen else "unexpected"] += 1
            continue
        classes["fine" if places[each] > latest else "reordered"] += 1
        seen.add(each)
        latest = max(latest, places[each])
    return dict(classes + collections.Counter(lost=len(places) - len(seen)))


def test_the_checker_tells_the_classes_apart():
    assert classify("abcde", "acbaxe") == {
        "fine": 3,
        "reordered": 1,
        "doubled": 1,
        "unexpected": 1,
        "lost": 1,
    }


class Saboteur:
    """Keeps up to two faults going, each for a moment."""

    def __init__(self, net, hosts):
        self.count = collections.Counter()
        self._net, self._hosts, self._chance, self._cures = net, hosts, random.Random(7), {}

    def strike(self, may_kill):
        if len(self._cures) == 2:
            self._cures.pop(self._chance.choice(list(self._cures)))()
        name = self._chance.choice([each for each in NAMES if each not in self._cures])
        kind = self._chance.choice(["partition", "loss", "stop"] + ["kill"] * may_kill)
        node, others = self._net[name], self._chance.sample([each for each in NAMES if each != name], 2)
        if kind == "kill":
            node.kill()
            self._cures[name] = node.start
        elif kind == "stop":
            node.process.signal(signal.SIGSTOP)
            self._cures[name] = lambda: node.process.signal(signal.SIGCONT)
        else:
            self._hosts.drop(name, others, 100 if kind == "partition" else self._chance.choice([2, 10, 30]))
            self._cures[name] = lambda: self._hosts.drop(name)
        self.count[kind] += 1
        time.sleep(
            self._chance.choice([0.02, 0.05, 0.1, 0.6])
        )  # the fault's length, and no wait for anything

    def heal(self):
        while self._cures:
            self._cures.popitem()[1]()


def holdings(node):
    """A count of the node's descriptors and body files, by kind."""
    kinds = collections.Counter(bodies=len(body_files(data_of(node))))
    for descriptor in Path(f"/proc/{node.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            file = descriptor.readlink()
            log = file.name.partition("-")[0]
            kinds[{".jsonl": log, ".log": "segments"}.get(file.suffix, "other")] += 1
    return kinds


def anonymous_mib(net):
    return [node.process.memory_bytes("RssAnon") // MIB for node in net]


@pytest.fixture
def hosts(bench):
    with contextlib.closing(Hosts(bench, NAMES, distant="hospital")) as made:
        yield made


@pytest.mark.parametrize("faults", [40, pytest.param(1000, marks=pytest.mark.long)])
def test_every_message_is_fine(network, bench, hosts, faults):
    link = {"heartbeat": "200ms"}
    nodes = {name: {"address": f"{address}:7420"} for name, address in hosts.addresses.items()}
    nodes["hospital"]["links"] = {"hub": link, "standby": link | {"cost": 50}}
    for name in ("hub", "standby"):
        nodes[name] |= {"relay": True, "links": {"centre": link}}
    nodes["centre"]["queues"] = {"results": {}, "images": {}}
    hospital, _, _, centre = net = network(nodes, defaults={"limits": {"retain": "2s"}}, start=False)
    for node in net:
        node.wrapper = hosts.entering(node.name)
    net.start()
    net.wait_for_links()
    first_holdings = [holdings(node) for node in net]
    first_memory = anonymous_mib(net)

    connection = connect(socket_of(hospital))
    sender, file_sender = (
        make("sender_open", connection, f"{queue}@centre", None) for queue in ("results", "images")
    )
    sent, received, files = [], [], {}

    def send(turn):
        for _ in range(1000):
            sent.append(f"result {len(sent)} of a made-up patient")
            call("send_async", sender, each := message(sent[-1]), PATIENCE_MS, None)
            call("message_free", each)
        if turn % 10 == 0:
            scan = random_file(bench.folder / f"scan-{turn}", MIB)
            files[scan.name] = checksum(scan)
            call("send_file", file_sender, None, str(scan), PATIENCE_MS, None, None)

    def receive():
        received.extend(centre.cli("recv", "results", "--timeout", "0s").stdout.splitlines())
        centre.cli("recv", "images", "--dir", "got", "--timeout", "0s")

    saboteur = Saboteur(net, hosts)
    with ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as ending:
        ending.callback(call, "connection_close", connection, PATIENCE_MS)
        sendings = []
        for turn in range(faults):
            sendings.append(pool.submit(send, turn))
            # The last processes live long enough for a leak to show.
            saboteur.strike(may_kill=turn < 0.75 * faults)
            # A receiver whose node is killed may rightly get a message again, so it works between faults.
            if turn % 20 == 19:
                saboteur.heal()
                receive()
        for sending in sendings:
            sending.result(PATIENCE_SECONDS)
    hospital.wait_for_depth("sys.transmit.centre", 0, timeout=5 * PATIENCE_SECONDS)
    receive()

    print(classify(sent, received), len(files), dict(saboteur.count))
    assert classify(sent, received) == {"fine": 1000 * faults}
    assert {file.name: checksum(file) for file in (bench.folder / "got").iterdir()} == files
    assert [node.depth("sys.dead-letters") for node in net] == [0] * 4

    def are_back():
        return all(holdings(node) <= first | OPENED_ON_USE for node, first in zip(net, first_holdings))

    wait_until(are_back, "descriptors and body files to be as at the start")
    wait_until(
        lambda: all(now < first + 40 for first, now in zip(first_memory, anonymous_mib(net))),
        "free memory to be given back",
    )
    print("MiB at first", first_memory, "and at last", anonymous_mib(net))
    for node in net:
        node.cli("verify")
