"""Runs site.yaml in a temporary folder, sends lab results and a file, and kills the hub on the way.

Everything that it shows comes from `ferry` commands that a user can type. It leaves nothing behind.
"""

import argparse
import contextlib
import hashlib
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator

import yaml

MIB = 1024 * 1024
SAMPLE_BYTES = 64 * MIB
SMALLEST_TO_CUT_BYTES = 128 * 1024
TRANSFER_SECONDS = 6
PATIENCE_SECONDS = 120
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Made-up patients.
LAB_RESULTS = {
    "hospital-a": ["patient TEST-001: glucose 5.4 mmol/L", "patient TEST-002: haemoglobin 132 g/L"],
    "hospital-b": ["patient TEST-101: potassium 4.1 mmol/L"],
}
RESULT_DURING_OUTAGE = "patient TEST-102: troponin 3 ng/L"


class DemoError(Exception):
    pass


def size_text(size: float) -> str:
    if size < 1024:
        return f"{size:.0f} B"
    return f"{size / 1024:.1f} KiB" if size < MIB else f"{size / MIB:,.1f} MiB"


def step(title: str) -> None:
    print(f"\n== {title}")


def say(text: str) -> None:
    for line in text.splitlines():
        print(f"   {line}".rstrip())


def checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise DemoError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.05)


class Site:
    def __init__(self, ferry: Path, folder: Path) -> None:
        self.folder = folder
        self._ferry = ferry
        self._nodes: dict[str, subprocess.Popen[str]] = {}
        self._reserved_ports: list[socket.socket] = []

    def build(self, rate: int | None) -> list[str]:
        """The example site on free ports, with hospital-a's link slowed to `rate`. Returns the nodes."""
        site = yaml.safe_load(Path(__file__).with_name("site.yaml").read_text())
        for node in site["nodes"].values():
            if "address" in node:
                node["address"] = f"127.0.0.1:{self._reserve_port()}"
        if rate:
            # Uncompressed, so that the bytes on the wire can be compared with the file's size.
            site["nodes"]["hospital-a"]["links"] = {"hub": {"rate": f"{rate}B/s", "compression": "off"}}
        (self.folder / "site.yaml").write_text(yaml.safe_dump(site, sort_keys=False))
        say("$ ferry site build site.yaml --out .")
        self._run("site", "build", "site.yaml", "--out", ".")
        return list(site["nodes"])

    def _reserve_port(self) -> int:
        # Bound but not listening: nobody else is given the port, even while the hub is down.
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self._reserved_ports.append(holder)
        return int(holder.getsockname()[1])

    def start(self, node: str) -> None:
        log = self.folder / f"{node}.log"
        with open(log, "ab") as errors:
            process = self._nodes[node] = subprocess.Popen(
                [self._ferry, "-c", f"{node}/node.yaml", "run"],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        if not any("ready" in line for line in process.stdout or ()):
            raise DemoError(f"{node} did not start:\n{log.read_text(errors='replace')}")
        say(f"{node} runs as process {process.pid}")

    def kill(self, node: str) -> None:
        say(f"$ kill -KILL {self._nodes[node].pid}    # {node}")
        self._nodes[node].kill()
        self._nodes[node].wait()

    def close(self) -> None:
        for process in self._nodes.values():
            process.kill()
            process.wait()

    def _run(self, *words: str) -> str:
        done = subprocess.run(
            [self._ferry, *words], cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode != 0:
            raise DemoError(
                f"ferry {shlex.join(words)} failed: {done.stderr.decode(errors='replace').strip()}"
            )
        return done.stdout.decode(errors="replace")

    def show(self, node: str, *words: str) -> str:
        """Runs a command on a node, and shows it with its output."""
        say(f"{node}$ ferry {shlex.join(word if word.isprintable() else ascii(word) for word in words)}")
        output = self._run("-c", f"{node}/node.yaml", *words)
        say(output)
        return output

    def status(self, node: str) -> Any:
        return json.loads(self._run("-c", f"{node}/node.yaml", "status", "--json"))

    def link_to_hub(self, node: str) -> Any:
        return next(link for link in self.status(node)["links"] if link["peer"] == "hub")

    def arrived_bytes(self, size: int) -> int:
        """How much of the file the centre has."""
        status = self.status("centre")
        if any(queue["name"] == "images" and queue["depth"] > 0 for queue in status["queues"]):
            return size
        parts = [part["received_bytes"] for part in status["incoming"] if part["queue"] == "images"]
        return min(max(parts, default=0), max(size - 1, 0))

    def follow(self, size: int, until_bytes: float) -> None:
        """Prints the file's progress, a line for each tenth."""
        arrived = self.arrived_bytes(size)
        while arrived < until_bytes:
            before = arrived
            wait_for(lambda: self.arrived_bytes(size) > before, "the file to move on")
            arrived = self.arrived_bytes(size)
            if arrived * 10 // size > before * 10 // size:
                bar = "#" * (arrived * 30 // size)
                say(f"[{bar:30}] {arrived * 100 // size:3}%  the centre has {size_text(arrived)}")


@contextlib.contextmanager
def temporary_site(ferry: Path) -> Iterator[Site]:
    site = Site(ferry, Path(tempfile.mkdtemp(prefix="ferry-demo-")))
    try:
        yield site
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        site.close()
        shutil.rmtree(site.folder)


def receive_results(site: Site, expected: list[str]) -> None:
    words = ["recv", "lab-results", "--count", str(len(expected)), "--timeout", f"{PATIENCE_SECONDS}s"]
    if sorted(site.show("centre", *words).splitlines()) != sorted(expected):
        raise DemoError("the centre got other lab results than were sent")


def send_lab_results(site: Site) -> None:
    step("Both hospitals send lab results, and the centre reads them")
    for hospital, results in LAB_RESULTS.items():
        for result in results:
            site.show(hospital, "send", "lab", result)
    receive_results(site, [result for results in LAB_RESULTS.values() for result in results])


def take_hub_down(site: Site) -> None:
    site.kill("hub")
    for node in ("hospital-a", "centre"):
        wait_for(lambda: site.link_to_hub(node)["state"] != "up", f"{node} to miss the hub")


def show_outage(site: Site) -> None:
    step("With the hub down, nodes still accept messages, and say why they wait")
    site.show("hospital-b", "send", "lab", RESULT_DURING_OUTAGE)
    site.show("hospital-a", "status")


def send_through_a_kill(site: Site, file: Path, size: int) -> None:
    step(f"hospital-a sends {size_text(size)}, on a link slowed to {size_text(size / TRANSFER_SECONDS)}/s")
    sent_before = site.link_to_hub("hospital-a")["bytes_sent"]
    site.show("hospital-a", "send", "images@centre", "--file", str(file))
    site.follow(size, 0.4 * size)
    step("The hub is killed in mid-transfer")
    take_hub_down(site)
    kept = site.arrived_bytes(size)
    sent_at_kill = site.link_to_hub("hospital-a")["bytes_sent"]
    if kept == size:
        raise DemoError(
            "the file had arrived before the hub could be killed; try again on a less busy machine"
        )
    say(f"The centre keeps the {size_text(kept)} that it has; {size_text(size - kept)} are missing.")
    show_outage(site)
    step(f"The hub is started again, and the transfer resumes at {size_text(kept)}")
    site.start("hub")
    site.follow(size, size)
    sent = site.link_to_hub("hospital-a")["bytes_sent"]
    say(
        f"hospital-a put {size_text(sent_at_kill - sent_before)} on the wire before the kill and "
        f"{size_text(sent - sent_at_kill)} after it: {(sent - sent_before) / size:.2f} times the file's size."
    )


def send_after_a_kill(site: Site, file: Path, size: int) -> None:
    step(f"A file of {size_text(size)} is too small to cut in the middle, so the hub is killed first")
    take_hub_down(site)
    site.show("hospital-a", "send", "images@centre", "--file", str(file))
    show_outage(site)
    step("The hub is started again")
    site.start("hub")


def compare(site: Site, file: Path) -> None:
    step("The centre takes what has arrived")
    receive_results(site, [RESULT_DURING_OUTAGE])
    site.show("centre", "recv", "images", "--dir", "received", "--count", "1", "--timeout", "2m")
    (copy,) = (site.folder / "received").iterdir()
    sent, received = checksum(file), checksum(copy)
    say(f"SHA-256 sent      {sent}\nSHA-256 received  {received}")
    if sent != received:
        raise DemoError("the checksums differ")
    say("The checksums match.")


def run(site: Site, file: Path | None) -> None:
    if file is None:
        file = site.folder / "ct-scan.bin"
        file.write_bytes(os.urandom(SAMPLE_BYTES))
    size = file.stat().st_size
    # Three copies at once at most, and what the nodes keep free.
    needed = 3 * size + 512 * MIB
    if shutil.disk_usage(site.folder).free < needed:
        raise DemoError(
            f"{site.folder.parent} has less than {size_text(needed)} free; set TMPDIR to a roomier folder"
        )
    can_cut = size >= SMALLEST_TO_CUT_BYTES

    step("Four nodes start on this machine: hospital-a and hospital-b -> hub -> centre")
    for node in site.build(size // TRANSFER_SECONDS if can_cut else None):
        site.start(node)
    send_lab_results(site)
    (send_through_a_kill if can_cut else send_after_a_kill)(site, file, size)
    compare(site, file)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferry", type=Path, required=True, help="the ferry program")
    parser.add_argument("file", type=Path, nargs="?", help="the file to send (default: 64 MiB of noise)")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")  # type: ignore[attr-defined]
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        with temporary_site(arguments.ferry.absolute()) as site:
            run(site, arguments.file and arguments.file.absolute())
    except KeyboardInterrupt:
        print("\ndemo: interrupted; the nodes are stopped and their folders removed", file=sys.stderr)
        return 130
    except (DemoError, OSError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    step("Done: the nodes are stopped and their folders removed")
    say("To try the same site by hand: build/ferry site run deploy/site.yaml")
    return 0


if __name__ == "__main__":
    sys.exit(main())
