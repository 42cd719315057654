"""What an outbox's marker vouches for, and for how long: a file, or a folder as one unit."""

import os

import pytest
from folder_tools import inbox, one_node, outbox, pass_a_scan, put, status_of, wait_for_names, without_probes
from harness import MIB, wait_until


def test_a_marker_counts_once(network):
    node, out, into = one_node(network, outbox(ready="marker", marker=".ok", after="keep"), inbox())
    put(out / "a", "one"), put(out / "a.ok")
    wait_for_names(into, ["a"])
    (out / "a").write_text("half of ")
    pass_a_scan(node, out, ".ok")
    (out / "a").write_text("two")
    put(out / "a.ok")
    wait_until((into / "a.1").exists, "the second version")
    assert (into / "a.1").read_text() == "two"


@pytest.mark.parametrize("meanwhile", ["removed", "chmod"])
def test_a_spent_marker_does_not_vouch_for_the_next_file(network, meanwhile):
    node, out, _ = one_node(network, outbox(ready="marker", after="keep"))
    put(out / "a", "one"), put(out / "a.done")
    assert node.receive("files", 1) == ["one"]
    if meanwhile == "removed":
        (out / "a").unlink()
        node.restart()
        pass_a_scan(node, out, ".done")
    (out / "a").write_text("half of ")
    if meanwhile == "chmod":
        (out / "a.done").chmod(0o600)
    pass_a_scan(node, out, ".done")
    (out / "a").write_text("two")
    (out / "a.done").touch()
    probes = 4 if meanwhile == "removed" else 2
    assert [body for body in node.receive("files", probes + 1) if "made-up" not in body] == ["two"]


def test_a_kept_unit_is_sent_again_for_new_content_but_not_for_a_chmod(network):
    node, out, into = one_node(network, outbox(ready="marker", after="keep"), inbox())
    small, large = put(out / "study/small", "one"), put(out / "study/large", b"x" * MIB)
    marker = put(out / "study.done")
    wait_until((into / "study").exists, "the unit")
    for path in (small, large, marker):
        path.chmod(0o600)
    marker.touch()
    pass_a_scan(node, out, ".done")
    node.wait_for_depth("files", 0)
    assert without_probes(os.listdir(into)) == ["study"]
    before = small.stat()
    small.write_text("two")
    os.utime(small, ns=(before.st_atime_ns, before.st_mtime_ns))
    marker.touch()
    wait_until((into / "study.1").exists, "the new content, under the old size and time")
    assert (into / "study.1/small").read_text() == "two"


def test_a_unit_is_cleared_though_a_chmod_follows_its_reading(network):
    """The cap holds its message back once it has been read."""
    node, out, _ = one_node(network, outbox(ready="marker", max_pending_bytes="1KiB"))
    node.cli("send", "files", "in the way")
    file = put(out / "study/a")
    put(out / "study.done")
    wait_until(lambda: status_of(node, "outbox")["state"] == "waiting", "the cap")
    file.chmod(0o600)
    node.receive("files", 1)
    wait_for_names(out, [])
    assert node.depth("files") == 1


def test_a_unit_waits_for_a_file_that_is_open_for_writing(network):
    node, out, into = one_node(network, outbox(ready="marker"), inbox())
    (out / "study").mkdir()
    with open(out / "study/report", "wb", buffering=0) as file:
        file.write(b"first half, ")
        put(out / "study.done")
        pass_a_scan(node, out, ".done")
        file.write(b"second half")
    wait_until((into / "study").exists, "the unit")
    assert (into / "study/report").read_text() == "first half, second half"
