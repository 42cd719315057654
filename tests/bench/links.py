"""Slow links, played by a proxy, of which the nodes are not told."""

import time

from harness import GIB, MIB, Network, random_file, wait_until
from layouts import direct
from rows import Row
from samples import hl7_results


def slow_network(bench, bits_per_second, round_trip):
    net = Network(bench, direct(), start=False)
    proxy = net.proxy("hospital", "centre")
    proxy.rate, proxy.delay = bits_per_second / 8, round_trip / 2
    net.start()
    net.wait_for_links()
    return *net, proxy


def link_use(bench):
    """The file's own bytes over 20 s, after 10 s for the window to open."""
    for name, bits, round_trip, size in (
        ("100 Mbit/s", 100e6, 0.3, GIB // 2),
        ("256 kbit/s", 256e3, 0.05, 2 * MIB),
    ):
        hospital, centre, proxy = slow_network(bench, bits, round_trip)
        hospital.cli("send", "images@centre", "--file", random_file(bench.folder / "scan", size))
        marks = []
        for seconds in (10, 20):
            time.sleep(seconds)
            marks.append((centre.incoming_bytes(), time.monotonic()))
        used = (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1]) / proxy.rate
        work = f"a link of {name}, {round_trip * 1000:.0f} ms round trip"
        yield Row(work, f"{used:.0%} used", "", "90%", used >= 0.9)
        hospital.stop()


def hl7_on_the_wire(bench):
    hospital, centre, proxy = slow_network(bench, 256e3, 0.05)
    messages = list(hl7_results(2000))
    size = sum(len(message.encode()) for message in messages)
    before = proxy.bytes_forward
    hospital.send_lines("results@centre", messages)
    wait_until(lambda: centre.depth("results") == len(messages), "the messages", 120)
    share = (proxy.bytes_forward - before) / size
    work = f"HL7 results of {size / len(messages):.0f} bytes, at 256 kbit/s"
    yield Row(work, f"{share:.0%} on the wire", "", "25%", share <= 0.25)
