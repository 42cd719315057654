"""A drained node has its disk back. Without retention, it keeps none of the bytes that it has delivered."""

import contextlib
import shutil
import subprocess
import time

import pytest
from backup_tools import data_of
from folder_tools import fill, small_disk
from harness import FERRY, MIB, wait_until
from installed import sanitized
from layouts import direct

MARK = b"synthetic-result-"
RUN = (MARK + b"x" * 239 + b"\n") * 999


def of_each_file(folder, read):
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # the node removes files meanwhile
            if path.is_file() and path.name != "filler":
                yield read(path)


def used_bytes(folder):
    return sum(of_each_file(folder, lambda path: path.stat().st_blocks * 512))


def holds_results(folder):
    return any(of_each_file(folder, lambda path: MARK in path.read_bytes()))


def send_backlog(node, runs, leave_some):
    """After each run of 999 results comes one message that stays, if `leave_some`."""
    words = [FERRY, "-c", node.file, "send", "q", "--lines"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
    left = [f"left-{number}" for number in range(runs if leave_some else 0)]
    with subprocess.Popen(words, **pipes) as results, subprocess.Popen(
        [*words, "--property", "left=1"], **pipes
    ) as others:
        for number in range(runs):
            results.stdin.write(RUN)
            if leave_some:
                others.stdin.write(f"{left[number]}\n".encode())
    assert results.returncode == others.returncode == 0
    return left


@pytest.mark.parametrize(
    "runs", [200, pytest.param(10_000, marks=pytest.mark.long)], ids=["200,000", "10 million"]
)
@pytest.mark.parametrize("case", ["all", "one in a thousand left", "one in a thousand left on a full disk"])
def test_a_drained_backlog_leaves_the_disk(network, runs, case):
    settings = {"limits": {"min_free_disk": "16MiB", "retain": "off"}, "log": {"journal_max_bytes": "16MiB"}}
    (node,) = network({"a": {"queues": {"q": {}}, **settings}}, start=False)
    data = data_of(node)
    with small_disk(data, f"{runs * 6 // 10 + 80}m") if "full" in case else contextlib.nullcontext():
        node.start()
        left = send_backlog(node, runs, "left" in case)
        assert used_bytes(data) > runs * len(RUN)
        if "full" in case:
            fill(data)
        words = ["recv", "q", "--selector", "left IS NULL", "--count", str(999 * runs), "--timeout", "60s"]
        subprocess.run([FERRY, "-c", node.file, *words], stdout=subprocess.DEVNULL, check=True)
        drained = time.monotonic()
        most_bytes = min(100 * MIB, runs * len(RUN))
        wait_until(lambda: used_bytes(data) < most_bytes and not holds_results(data), "the space to return")
        print(f"{used_bytes(data) / MIB:.0f} MiB after {time.monotonic() - drained:.0f} s")
        node.kill()
        node.start()
        assert node.depth("q") == len(left)
        assert not left or node.receive("q", len(left)) == left
        node.stop()


@pytest.mark.skipif(sanitized(), reason="a sanitizer reserves terabytes of address space")
def test_a_node_with_little_address_space_holds_a_backlog(network):
    (node,) = network({"a": {"queues": {"q": {}}}}, start=False)
    node.wrapper = ["prlimit", f"--as={700 * MIB}"]
    node.start()
    node.cli("bench", "q", "--only", "send", "--count", 8000, "--size", "100KiB")
    node.kill()
    node.start()
    node.cli("bench", "q", "--only", "receive", "--count", 8000)


def test_the_journal_does_not_take_the_room_of_messages(network):
    (node,) = network({"a": {"queues": {"q": {}}, "limits": {"min_free_disk": "16MiB"}}}, start=False)
    with small_disk(data_of(node), "96m"):
        node.start()
        for _ in range(30):
            node.cli("bench", "q", "--count", 30_000, "--size", 32)
        assert (data_of(node) / "records.mdb").stat().st_size < 40 * MIB
        node.stop()


def test_a_sender_waits_for_the_space_of_consumed_messages(network):
    limits = {"min_free_disk": "16MiB", "retain": "off"}
    (node,) = network({"a": {"queues": {"q": {}}, "limits": limits}}, start=False)
    with small_disk(data_of(node), "256m"):
        node.start()
        node.cli("bench", "q", "--only", "send", "--count", 10_000)
        filler_bytes = shutil.disk_usage(data_of(node)).free - 15 * MIB
        (data_of(node) / "filler").write_bytes(bytes(filler_bytes))
        node.cli("bench", "q", "--only", "receive", "--count", 9_990)
        node.cli("send", "q", "after the compaction")
        assert node.depth("q") == 11
        node.stop()


@pytest.mark.parametrize("size", ["1KiB", "1MiB"])
def test_retained_copies_yield_before_a_send_is_refused(network, size):
    nodes = direct()
    nodes["hospital"]["limits"] = {"min_free_disk": "16MiB"}
    hospital, centre = net = network(nodes, start=False)
    count = 60_000 if size == "1KiB" else 60
    with small_disk(data_of(hospital), "256m"):
        net.start()
        for _ in range(5):
            hospital.cli("bench", "results@centre", "--only", "send", "--count", count, "--size", size)
            hospital.wait_for_depth("sys.transmit.centre", 0)
        retention = hospital.status()["retention"]
        assert retention["bytes"] > 60 * MIB and retention["without_copy"] > 0
        centre.stop()
        hospital.cli("bench", "orders", "--only", "send", "--count", 2 * count, "--size", size)
        hospital.stop()
