"""A row of the table of figures, and what the measurements share."""

import json
import os
import statistics
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from peers import LOGIN

REPEATS = 3


@dataclass
class Row:
    work: str
    ferry: str
    beside: str
    goal: str
    met: bool
    ratio: float | None = None  # above 1: Ferry is ahead of a peer

    def line(self):
        ratio = "" if self.ratio is None else f"{self.ratio:.1f}"
        cells = [self.work, self.ferry, self.beside, ratio, self.goal, "met" if self.met else "**missed**"]
        return f"| {' | '.join(cells)} |"


def against(work, ferry, peer, peer_rate, times, unit="msg/s"):
    goal = f"{times} times" if times != 1 else "ahead"
    ratio = ferry / peer_rate
    return Row(work, f"{ferry:,.0f} {unit}", f"{peer}: {peer_rate:,.0f}", goal, ratio >= times, ratio)


def busy_seconds():
    """What all processors have spent in programs and in the kernel."""
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def when_idle(measure):
    """A broker goes on working after its turn, which must not count against the next. Waits 10 s at most."""
    os.sync()
    for _ in range(20):
        before = busy_seconds()
        time.sleep(0.5)
        if busy_seconds() - before < 0.1:
            break
    return measure()


def median_of(measure):
    return in_turns(measure)[0]


@dataclass
class Route:
    """Where `ferry bench` sends, and where it receives, over TCP and with a login."""

    bench: object
    url: str
    address: str
    from_url: str
    source: str

    def run(self, *options, only=None):
        words = ["--from-url", self.from_url, "--from", self.source] if not only else ["--only", only]
        url, address = (self.from_url, self.source) if only == "receive" else (self.url, self.address)
        words += ["--url", url, "--user", LOGIN["user"], "--json", *options]
        done = self.bench.cli(
            "bench", address, *words, env={"FERRY_PASSWORD": LOGIN["password"]}, timeout=3600
        )
        return json.loads(done.stdout)

    def rate(self, *options, only=None):
        return self.run(*options, only=only)["messages_per_second"]


def in_turns(*measures):
    """The median of each. They take turns, as a shared machine's speed drifts from minute to minute."""
    rounds = [[when_idle(measure) for measure in measures] for _ in range(REPEATS)]
    return [statistics.median(figures) for figures in zip(*rounds)]


def steady_rates(routes, *options, seconds=5):
    """A run of about a second warms each up, and says how many messages take `seconds`."""
    counts = []
    for route in routes:
        rough = route.rate("--count", 1000 if "--in-flight" in options else 5000, *options)
        counts.append(round(route.rate("--count", round(rough), *options) * seconds))
    return in_turns(
        *(partial(route.rate, "--count", count, *options) for route, count in zip(routes, counts))
    )


def memory_mib(process, kind):
    return process.memory_bytes(kind) / 2**20


def processor_seconds(process):
    threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
