"""Outboxes: what is ready, what is sent, and what becomes of it."""

import json
import os
import shutil
import time

import pytest
from folder_tools import (
    file_notes,
    inbox,
    names,
    one_node,
    outbox,
    pass_a_scan,
    put,
    small_disk,
    status_of,
    tree,
    wait_for_event,
    wait_for_names,
    wait_for_reasons,
    without_probes,
)
from harness import KIB, MIB, random_file, wait_until
from layouts import through_a_hub
from preload import faked_clocks


@pytest.mark.parametrize("notices", [{"watch": False}, {"poll": "1h"}], ids=["polling", "notices"])
def test_a_tree_keeps_its_paths_and_times(network, tmp_path, notices):
    node, out, into = one_node(network, outbox(**notices), inbox())
    staged = tmp_path / "staged"
    put(staged / "empty", b"")
    os.utime(put(staged / "检验/2030/a b.hl7"), ns=(0, 1_234_567_890_123_456_789))
    for size in (256 * KIB, 256 * KIB + 1, 5 * MIB):
        random_file(staged / f"scan-{size}.dcm", size)
    expected = tree(staged)
    staged.rename(out / "ward")
    wait_for_names(into / "ward", list(expected))
    assert tree(into / "ward") == expected
    put(out / "ward/检验/2030/later")
    wait_until((into / "ward/检验/2030/later").exists, "a file of a subfolder")
    wait_for_names(out, [])
    node.wait_for_depth("files", 0)
    assert status_of(node, "inbox")["files"] == 6
    assert str(out) in node.cli("status").stdout


def put_large_file(node, out):
    with (out / "scan.part").open("wb") as file:
        file.truncate(256 * MIB)
    (out / "scan.part").rename(out / "scan")
    node.wait_for_depth("files", 1)


def test_a_large_file_whose_message_waits_is_deleted_later_and_is_no_problem_meanwhile(network):
    node, out, _ = one_node(network, outbox())
    start = time.monotonic()
    put_large_file(node, out)

    def is_deleted():
        assert status_of(node, "outbox")["waiting_files"] == []
        return names(out) == []

    wait_until(is_deleted, "the file to be deleted")
    assert time.monotonic() - start > 1.25
    assert node.depth("files") == 1


def test_a_stop_deletes_a_large_file_that_was_sent(network):
    node, out, _ = one_node(network, outbox())
    put_large_file(node, out)
    node.stop()
    assert names(out) == []


@pytest.mark.parametrize("name", ["scan", "report"])
def test_a_file_is_sent_while_a_large_one_waits_to_be_deleted(network, name):
    node, out, _ = one_node(network, outbox())
    put_large_file(node, out)
    put(out / name)
    node.wait_for_depth("files", 2)
    wait_for_names(out, [])
    assert node.depth("files") == 2


def test_files_go_oldest_first_with_their_priority_and_properties(network):
    node, out, _ = one_node(network, outbox(priority=2), start=False)
    for age, name in enumerate(["b", "lab/c", "a"]):
        os.utime(put(out / name, name), (0, 86400 + age))
    node.start()
    lines = node.cli("recv", "files", "--count", 3, "--json").stdout.splitlines()
    first, second, third = map(json.loads, lines)
    assert (first["properties"]["filename"], third["properties"]["filename"]) == ("b", "a")
    assert second["priority"] == 2
    assert second["properties"] == {
        "filename": "c",
        "filepath": "lab/c",
        "filetime": "1970-01-02T00:00:01.000000000Z",
    }


def test_files_with_one_time_go_in_the_order_of_their_numbers(network):
    node, out, _ = one_node(network, outbox(), start=False)
    for number in reversed(range(12)):
        os.utime(put(out / f"result-{number}.hl7", f"{number}"), (0, 86400))
    node.start()
    assert node.receive("files", 12) == [f"{number}" for number in range(12)]


def test_a_file_that_waits_has_a_reason_and_an_age(network):
    node, out, _ = one_node(network, outbox(), start=False)
    put(out / "study.zip.filepart")
    with open(out / "export.csv", "wb"):
        node.env = faked_clocks("+25h", wall_only=True) | {"NO_FAKE_STAT": "1"}
        node.start()
        listed = wait_for_reasons(node, {"export.csv": "open", "study.zip.filepart": "work-name"})
        assert all(25 * 3600 <= file["age_seconds"] < 26 * 3600 for file in listed)
        (alarm,) = node.status()["alarms"]
        assert (alarm["code"], alarm["level"]) == ("folder-waiting", "warning")
        assert "export.csv: for 1d1h, a program has it open for writing" in node.cli("status").stdout
    node.wait_for_depth("files", 1)
    wait_for_reasons(node, {"study.zip.filepart": "work-name"})
    assert node.status()["alarms"] == []


def test_a_file_that_is_opened_for_writing_after_it_was_read_is_not_deleted(network):
    """The cap holds its message back once it has been read."""
    node, out, _ = one_node(network, outbox(max_pending_bytes=1))
    node.cli("send", "files", "in the way")
    put(out / "a", "one")
    wait_until(lambda: status_of(node, "outbox")["state"] == "waiting", "the cap")
    with open(out / "a", "ab") as file:
        assert node.receive("files", 2) == ["in the way", "one"]
        assert "opened it for writing" in wait_for_event(node, "folder.uncleared")["reason"]
        file.write(b" more")
    node.restart()
    assert node.receive("files", 1) == ["one more"]


def test_work_files_stay_in_any_letter_case(network):
    node, out, _ = one_node(network, outbox(), start=False)
    work = ["a.zip.filepart", "A.ZIP.FILEPART", "~WRL0001.TMP", "~$report.docx", "b.crdownload", "c.Partial"]
    work += ["Thumbs.db", "ward/Desktop.ini", "$RECYCLE.BIN/d.dcm", "e.download/e.dcm", "f.txt~"]
    for name in work + ["department.txt"]:
        put(out / name)
    node.start()
    pass_a_scan(node, out)
    wait_for_names(out, work)


def test_a_file_waits_until_it_has_settled_whatever_its_time_says(network):
    node, out, into = one_node(network, outbox(ready="settle", settle="1h"), inbox())
    os.utime(put(out / "old"), (0, 0))
    wait_until(lambda: status_of(node, "outbox")["pending"] == 1, "the file to be seen")
    assert names(into) == []
    node.config["folders"][0]["settle"] = "200ms"
    node.restart()
    wait_for_names(into, ["old"])


def test_a_file_that_is_open_for_writing_is_not_sent(network):
    node, out, into = one_node(network, outbox(ready="settle", settle="50ms"), inbox())
    with open(out / "report", "wb", buffering=0) as file:
        file.write(b"first half, ")
        pass_a_scan(node, out)
        file.write(b"second half")
    wait_until((into / "report").exists, "the file")
    assert (into / "report").read_text() == "first half, second half"


@pytest.mark.parametrize("mode", ["rename", "marker"])
def test_a_writer_that_pauses_longer_than_settle_is_safe(network, mode):
    node, out, into = one_node(network, outbox(ready=mode, settle="50ms"), inbox())
    written = out / ("report.part" if mode == "rename" else "report")
    written.write_text("first half, ")
    pass_a_scan(node, out, ".done" if mode == "marker" else None)  # each probe has had to settle
    with open(written, "a") as file:
        file.write("second half")
    written.rename(out / "report") if mode == "rename" else (out / "report.done").touch()
    wait_until((into / "report").exists, "the file")
    assert (into / "report").read_text() == "first half, second half"
    wait_for_names(out, [])


def test_a_file_that_changes_while_it_is_read_is_not_sent_torn(network):
    """The cap holds the file back after its first piece has been read."""
    node, out, _ = one_node(network, outbox(max_pending_bytes="1MiB"))
    node.cli("send", "files", "in the way")
    put(out / "scan", b"a" * (3 * MIB))
    wait_until(lambda: status_of(node, "outbox")["state"] == "waiting", "the cap")
    with open(out / "scan", "r+b") as file:
        file.write(b"b" * (3 * MIB))
    assert node.receive("files", 2) == ["in the way", "b" * (3 * MIB)]
    wait_for_names(out, [])
    assert node.depth("files") == 0


def test_the_cap_keeps_files_in_the_outbox(network):
    node, out, _ = one_node(network, outbox(max_pending_bytes="25KiB"), start=False)
    for number in range(5):
        put(out / f"{number}", f"{number}" * 10 * KIB)
    node.start()
    wait_for_names(out, ["2", "3", "4"])
    wait_until(lambda: "max_pending_bytes" in node.cli("status").stdout, "the reason")
    assert node.depth("files") == 2
    assert [body[0] for body in node.receive("files", 5)] == list("01234")


@pytest.mark.parametrize("held_by", ["subscription", "forward", "stream"])
def test_the_cap_counts_what_is_held_for_a_topic(network, held_by):
    subscription = {"topic": "lab.#"} | ({"forward": "files"} if held_by == "forward" else {})
    nodes = through_a_hub()
    holder = "centre" if held_by == "stream" else "hospital"
    nodes[holder] |= {"queues": {"files": {}}, "subscriptions": {"all": subscription}}
    nodes["hospital"]["folders"] = [outbox(to="topic:lab.new", max_pending_bytes="25KiB")]
    nodes["hospital"]["topics"] = {"lab.#": {"to": ["centre"] if held_by == "stream" else []}}
    net = network(nodes)
    node, out = net["hospital"], net["hospital"].folder / "out"
    if held_by == "stream":
        wait_until(lambda: "lab.#" in node.cli("subscription", "ls").stdout, "word of the subscription")
        net["centre"].stop()
    for number in range(5):
        put(out / f"{number}", f"{number}" * 10 * KIB)
    wait_for_names(out, ["2", "3", "4"])
    wait_until(lambda: "max_pending_bytes" in node.cli("status").stdout, "the reason")
    assert status_of(node, "outbox")["files"] == 2
    if held_by == "stream":
        net["centre"].start()
    bodies = net[holder].receive("files" if held_by == "forward" else "sys.subscription.all", 5)
    assert [body[0] for body in bodies] == list("01234")


def test_a_file_for_a_topic_without_subscribers_is_a_dead_letter(network):
    node, out, _ = one_node(network, outbox(to="topic:lab.new"))
    put(out / "a")
    wait_for_names(out, [])
    assert (status_of(node, "outbox")["files"], node.depth("sys.dead-letters")) == (1, 1)


@pytest.mark.parametrize(
    "patterns, sent",
    [
        ({}, ["a.dcm", "b.txt", "lab/c.hl7", "old/d.dcm"]),
        (
            {"include": ["*.dcm", "lab/*", "probe-*"], "exclude": ["old", "*.tmp"]},
            [".e/f.dcm", "a.dcm", "lab/c.hl7"],
        ),
    ],
)
def test_patterns(network, patterns, sent):
    node, out, into = one_node(network, outbox(**patterns), inbox(), start=False)
    made = ["a.dcm", "b.txt", "lab/c.hl7", "old/d.dcm", ".e/f.dcm", ".hidden", "g.part", "h.tmp"]
    for name in made:
        put(out / name)
    node.start()
    pass_a_scan(node, out)
    node.wait_for_depth("files", 0)
    assert without_probes(names(into)) == sent
    assert without_probes(names(out)) == sorted(set(made) - set(sent))


@pytest.mark.parametrize("move_to", [None, "out/done", "archive"])
def test_sent_files_are_moved_and_replace_nothing(network, move_to):
    node, out, into = one_node(
        network, outbox(after="move", **({"move_to": move_to} if move_to else {})), inbox()
    )
    archive = node.folder / (move_to or "out/.sent")
    for text, kept in [("one", "lab/a.txt"), ("two", "lab/a.1.txt")]:
        put(out / "lab/a.txt", text)
        wait_until((archive / kept).exists, "the file to be moved")
        assert (archive / kept).read_text() == text
    pass_a_scan(node, out)
    node.wait_for_depth("files", 0)
    assert without_probes(names(into)) == ["lab/a.1.txt", "lab/a.txt"]


def test_files_and_units_are_moved_to_another_file_system(network, tmp_path):
    with small_disk(tmp_path / "archive") as archive:
        node, out, _ = one_node(network, outbox(ready="marker", after="move", move_to=str(archive)))
        put(out / "a"), put(out / "study/series/b")
        expected = tree(out)
        put(out / "a.done"), put(out / "study.done")
        wait_for_names(out, [])
        assert (tree(archive), node.depth("files")) == (expected, 2)


def test_a_link_in_the_outbox_does_not_lead_sent_files_out_of_it(network, tmp_path):
    node, out, _ = one_node(network, outbox(after="move"))
    (tmp_path / "elsewhere").mkdir()
    (out / ".sent").symlink_to(tmp_path / "elsewhere")
    put(out / "a")
    assert "link" in wait_for_event(node, "folder.uncleared")["reason"]
    assert names(tmp_path / "elsewhere") == []


def test_an_archive_that_has_gone_is_not_made_again(network):
    node, out, _ = one_node(network, outbox(after="move", move_to="share/archive"))
    put(out / "a")
    wait_for_names(node.folder / "share", ["archive/a"])
    shutil.rmtree(node.folder / "share/archive")
    node.restart()
    put(out / "b")
    assert wait_for_event(node, "folder.uncleared")["file"] == "b"
    assert os.listdir(node.folder / "share") == []


@pytest.mark.parametrize("after, notes", [("delete", 0), ("move", 0), ("keep", 2)])
def test_notes_last_only_for_files_that_are_kept(network, after, notes):
    node, out, into = one_node(network, outbox(after=after), inbox())
    put(out / "small"), put(out / "large", b"x" * MIB)
    wait_for_names(into, ["large", "small"])
    node.wait_for_depth("files", 0)
    wait_until(lambda: status_of(node, "outbox")["pending"] == 0, "the files to be cleared")
    node.stop()
    assert len(file_notes(node)) == notes


def test_a_kept_file_is_sent_again_only_if_its_content_or_time_changes(network):
    node, out, into = one_node(network, outbox(after="keep"), inbox())
    small, large = put(out / "small", "one"), put(out / "large", b"x" * MIB)
    wait_for_names(into, ["large", "small"])
    node.restart()
    small.chmod(0o600), large.chmod(0o600)
    pass_a_scan(node, out)
    node.wait_for_depth("files", 0)
    assert without_probes(names(into)) == ["large", "small"]
    before = small.stat()
    with open(small, "r+b", buffering=0) as file:
        file.write(b"two")
        os.utime(small, ns=(before.st_atime_ns, before.st_mtime_ns))
    wait_until((into / "small.1").exists, "the new content, under the old size and time")
    assert (into / "small.1").read_text() == small.read_text() == "two"


def test_the_note_of_a_kept_file_goes_with_the_file(network, tmp_path):
    node, out, into = one_node(network, outbox(after="keep"), inbox())
    put(out / "a")
    wait_for_names(into, ["a"])
    (out / "a").rename(tmp_path / "a")
    node.restart()
    pass_a_scan(node, out)
    (tmp_path / "a").rename(out / "a")
    wait_until((into / "a.1").exists, "the file to be taken for a new one")


def test_links_and_pipes_are_left_alone_and_reported_once(network, tmp_path):
    node, out, into = one_node(network, outbox(), inbox(), start=False)
    secret = put(tmp_path / "outside/secret")
    (out / "file").symlink_to(secret)
    (out / "folder").symlink_to(secret.parent)
    os.mkfifo(out / "pipe")
    node.start()
    assert {wait_for_event(node, "folder.unsent")["file"] for _ in range(3)} == {"file", "folder", "pipe"}
    pass_a_scan(node, out)
    status = status_of(node, "outbox")
    assert (status["failed"], status["waiting"]["code"]) == (3, "folder-unsent")
    assert without_probes(names(into)) == [] and secret.exists()


def test_a_file_that_is_too_large_stays_and_the_others_go(network):
    node, out, _ = one_node(network, outbox(), max_message_size="1MiB")
    put(out / "large", b"x" * (3 * MIB)), put(out / "small", "fits")
    assert "max_message_size" in wait_for_event(node, "folder.unsent")["reason"]
    assert node.receive("files", 1) == ["fits"]
    wait_for_names(out, ["large"])


def test_files_that_a_full_queue_rejects_are_sent_later(network):
    node, out, _ = one_node(network, outbox(), max_messages=1, when_full="reject")
    put(out / "a", "a"), put(out / "b", "b")
    wait_for_event(node, "folder.stuck")
    assert node.receive("files", 2) == ["a", "b"]
    wait_for_names(out, [])


def test_a_file_that_cannot_be_moved_is_not_sent_again(network):
    node, out, _ = one_node(network, outbox(after="move", move_to="archive"), start=False)
    put(node.folder / "archive", "a file in the way")
    put(out / "a")
    node.start()
    event = wait_for_event(node, "folder.uncleared")
    assert event["file"] == "a" and "newer files of its name wait" in event["reason"]
    node.stop()
    (node.folder / "archive").unlink()
    node.start()
    wait_for_names(node.folder / "archive", ["a"])
    assert (names(out), node.depth("files")) == ([], 1)


def test_names_are_decoded_before_they_are_matched_and_sent(network):
    node, out, into = one_node(network, outbox(name_charset="gb18030", include="*.报告"), inbox())
    put(out / os.fsdecode("医学/乗.报告".encode("gb18030")))
    wait_for_names(into, ["医学/乗.报告"])


@pytest.mark.parametrize(
    "settings, name, words",
    [
        ({}, "报告".encode("gb18030"), "not UTF-8"),
        ({"name_charset": "gb18030"}, "报".encode(), "not valid gb18030"),
    ],
)
def test_a_name_in_another_character_set_is_refused(network, settings, name, words):
    node, out, _ = one_node(network, outbox(**settings))
    file = put(out / os.fsdecode(name))
    assert words in wait_for_event(node, "folder.unsent")["reason"]
    assert file.exists() and node.depth("files") == 0


def test_a_folder_that_vanishes_is_reported_and_not_made_again(network):
    node = network({"hub": {"queues": {"files": {}}, "folders": [outbox(outbox="new/out")]}})["hub"]
    out = node.folder / "new/out"
    wait_until(lambda: out.is_dir() and put(out / "a", "one"), "the folder to be made")
    assert node.receive("files", 1) == ["one"]
    wait_for_names(out, [])
    shutil.rmtree(out)
    assert wait_for_event(node, "folder.vanished")["folder"] == str(out)
    node.restart()
    wait_for_event(node, "folder.vanished")
    assert status_of(node, "outbox")["state"] == "missing" and not out.exists()
    put(out / "b", "two")
    wait_for_event(node, "folder.returned")
    assert node.receive("files", 1) == ["two"]


def test_wrong_folders_are_refused(bench, tmp_path):
    for folders, words in [
        ([outbox(), inbox(inbox="out/in")], 'overlaps outbox "out"'),
        ([outbox(outbox=".")], "overlaps the data folder"),
        ([inbox(inbox="data/bodies")], "overlaps the data folder"),
        ([outbox(after="move", move_to="out")], "overlaps"),
        ([inbox(), outbox(after="move", move_to="in/sent")], "overlaps"),
        ([outbox(move_to="sent")], "after: move"),
        ([outbox(marker=".ok")], "ready: marker"),
        ([outbox(keep_originals="1h")], "ready: settle"),
        ([outbox(to="filse")], "not a queue"),
        ([outbox(priority=10)], "9"),
        ([outbox(name_charset="klingon")], "character set"),
        ([inbox(path="../{path}")], "inside the inbox"),
        ([inbox(path="{origin}")], "{path}"),
        ([inbox(path="{nmae}")], "{name}"),
        ([{"queue": "files"}], "outbox or an inbox"),
    ]:
        file = tmp_path / "node.yaml"
        file.write_text(json.dumps({"node": "hub", "queues": {"files": {}}, "folders": folders}))
        assert words in bench.cli("-c", file, "check", expect=2).stderr


def test_folders_that_overlap_through_a_link_do_not_run(network):
    node, out, _ = one_node(network, outbox(), inbox(inbox="alias"), start=False)
    (node.folder / "alias").symlink_to(out)
    node.start()
    assert "overlaps" in wait_for_event(node, "folder.vanished")["reason"]


@pytest.mark.parametrize(
    "folders",
    [[outbox(outbox="one"), inbox(inbox="two")], [outbox(outbox="one", after="move", move_to="two")]],
    ids=["inbox", "move_to"],
)
def test_two_links_to_one_folder_overlap(network, folders):
    node, out, _ = one_node(network, *folders, start=False)
    (node.folder / "one").symlink_to(out), (node.folder / "two").symlink_to(out)
    node.start()
    wait_until(lambda: status_of(node, "outbox")["state"] == "missing", "the outbox to be set aside")
    assert "overlaps" in wait_for_event(node, "folder.vanished")["reason"]


def test_an_outbox_that_is_a_link_to_the_keys_folder_does_not_run(network, tmp_path):
    node = network(through_a_hub(), start=False)["hospital"]
    key = put(tmp_path / "secrets/node.key", (node.folder / node.config["tls"]["key"]).read_bytes())
    key.chmod(0o600)
    (node.folder / "out").symlink_to(key.parent), (node.folder / "keys").symlink_to(key.parent)
    node.config["tls"]["key"] = "keys/node.key"
    node.config["folders"] = [outbox(to="images@centre")]
    node.start()
    assert "overlaps" in wait_for_event(node, "folder.vanished")["reason"]
    assert key.exists()
