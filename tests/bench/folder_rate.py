"""Times small files from an outbox to an inbox on another node, beside `rsync --fsync` on the same disk."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))

from harness import Bench, Network, wait_until  # noqa: E402

FILES = 10_000
FILE_BYTES = 4096


def make_files(folder):
    for number in range(FILES):
        (folder / f"{number % 100}").mkdir(parents=True, exist_ok=True)
        (folder / f"{number % 100}/{number}.hl7").write_bytes(os.urandom(FILE_BYTES))
    os.sync()


def timed(what, work):
    start = time.monotonic()
    work()
    seconds = time.monotonic() - start
    print(f"{what}: {seconds:.1f} s, {FILES / seconds:,.0f} files a second")


def measure(bench):
    outbox = {"outbox": "out", "to": "files@centre", "ready": "rename"}
    nodes = {
        "hospital": {"links": ["centre"], "folders": [outbox]},
        "centre": {"queues": {"files": {}}, "folders": [{"inbox": "in", "queue": "files"}]},
    }
    hospital, centre = net = Network(bench, nodes)
    net.wait_for_links()
    source = bench.folder / "source"
    make_files(source)

    def ferry():
        source.rename(hospital.folder / "out/ward")
        wait_until(lambda: centre.status()["folders"][0]["files"] == FILES, "the files")

    timed(
        "rsync", lambda: subprocess.run(["rsync", "-a", "--fsync", source, bench.folder / "copy"], check=True)
    )
    os.sync()
    timed("ferry", ferry)


if __name__ == "__main__":
    own_bench = Bench(Path(tempfile.mkdtemp()))
    try:
        measure(own_bench)
    finally:
        own_bench.close()
        shutil.rmtree(own_bench.folder)
