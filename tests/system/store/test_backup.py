"""`ferry backup` and `ferry verify`."""

import json
import os
import random
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from backup_tools import body_files, data_of, flip_bit, paused_backup, segment_with, segments, tree
from backup_tools import wait_for_pause
from backup_tools import halting, node  # noqa: F401
from folder_tools import outbox, wait_for_names, xfs_disk
from harness import FERRY, KIB, MIB, random_file, wait_until
from layouts import keep_no_copies, numbered, through_a_hub
from queueing import ask

# flake8 takes a fixture that is imported and then used for a name that is redefined.
# flake8: noqa: F811


def fill_records(node, mebibytes):
    node.send_lines("results", ["x" * 32 * KIB] * 32 * mebibytes)


def log_bytes(node):
    return sum(path.stat().st_size for path in segments(data_of(node)) if path.exists())


def children_of(process):
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return "Z (zombie)" in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_backup_is_private_and_takes_whatever_else_the_folder_holds(bench, node, tmp_path, running):
    (data_of(node) / "later/version").mkdir(parents=True)
    (data_of(node) / "later/version/设置").write_text("kept")
    (data_of(node) / ".ferry-0123").write_text("a draft")
    (data_of(node) / "link").symlink_to(tmp_path / "scan")
    if not running:
        node.stop()
    done = node.cli("backup", "copy", "--json")
    made = json.loads(done.stdout)
    assert (made["node"], made["ok"], made["bodies"]) == ("centre", True, 1) and made["messages"] >= 21
    assert "link in the data folder is a symbolic link" in done.stderr
    copy = tmp_path / "copy"
    assert (copy / "files/later/version/设置").read_text() == "kept"
    assert not {"link", ".ferry-0123", "ferry.sock", "ferry.lock", "records.mdb"} & set(
        os.listdir(copy / "files")
    )
    assert {stat.S_IMODE(path.stat().st_mode) for path in [copy, *copy.rglob("*")]} == {0o600, 0o700}

    before = sorted(copy.rglob("*"))
    assert f"is ok: a backup of node centre taken at {made['taken']}" in bench.cli("verify", "copy").stdout
    assert sorted(copy.rglob("*")) == before
    assert "is ok: the data of node centre" in node.cli("verify").stdout
    assert ask(bench, "verify", data_of(node))["bodies"] == 1


def test_a_backup_overwrites_nothing_and_is_never_asked_of_the_node(bench, node, tmp_path):
    node.cli("backup", "copy")
    before = tree(tmp_path / "copy")
    assert "is not an empty folder" in node.cli("backup", "copy", expect=1).stderr
    assert "is not an empty folder" in node.cli("backup", "scan", expect=1).stderr
    assert tree(tmp_path / "copy") == before
    (tmp_path / "inside").symlink_to(data_of(node))
    assert "lies in the data folder" in node.cli("backup", "inside/copy", expect=2).stderr
    assert "takes no --node" in node.cli("backup", "other", "--node", "centre", expect=2).stderr
    assert "takes no --url" in node.cli("backup", "other", "--url", "amqp://127.0.0.1:1", expect=2).stderr
    assert "no node has ever run there" in bench.cli("verify", tmp_path, expect=1).stderr

    (tmp_path / "node.yaml").write_text("{node: centre, data: copy}")
    assert "is a backup, not a data folder" in bench.cli("run", expect=2).stderr
    assert tree(tmp_path / "copy") == before


def test_the_node_keeps_the_bodies_of_a_backup_and_no_others(node, tmp_path, halting):
    keep_no_copies(node)
    backup = paused_backup(node, "copy", halting, "fsync")
    (held,) = body_files(data_of(node))
    assert "another backup, verify or restore is at work" in node.cli("verify", expect=1).stderr
    node.expect_file("images", tmp_path / "scan")
    node.cli("send", "images", "--file", random_file(tmp_path / "later", 200 * KIB))
    node.expect_file("images", tmp_path / "later")
    wait_for_names(data_of(node) / "bodies", [held.name, held.with_suffix(".sidecar").name])
    node.kill()
    node.start()
    node.cli("send", "results", "after a sweep at the start")

    backup.signal(signal.SIGCONT)
    backup.wait()
    wait_for_names(data_of(node) / "bodies", [])
    node.stop()
    node.cli("restore", "copy", "--force")
    node.start()
    node.expect_file("images", tmp_path / "scan")
    assert node.depth("results") == 20


def test_a_backup_that_is_cut_is_marked_and_leaves_the_node_free(bench, node, tmp_path, halting):
    keep_no_copies(node)
    fill_records(node, 2)
    backup = paused_backup(node, "copy", halting, "sync_file_range")
    node.expect_file("images", tmp_path / "scan")
    (reader,) = children_of(backup)
    os.kill(reader, signal.SIGKILL)
    backup.kill()
    wait_for_names(data_of(node) / "bodies", [])
    node.cli("queue", "purge", "results")
    wait_until(lambda: log_bytes(node) < MIB, "the segments to be removed")

    assert (tmp_path / "copy/INCOMPLETE").exists()
    assert "is incomplete" in bench.cli("verify", "copy", expect=1).stderr
    node.stop()
    assert "is incomplete" in node.cli("restore", "copy", "--force", expect=1).stderr


@pytest.mark.parametrize("segment", ["active", "older"])
def test_a_backup_that_is_stuck_gives_up_and_frees_what_was_consumed(node, tmp_path, halting, segment):
    fill_records(node, 2)
    if segment == "older":
        node.restart()
    backup = paused_backup(node, "copy", halting, "sync_file_range", "--max-growth", "1MiB")
    (reader,) = children_of(backup)
    node.cli("queue", "purge", "results")
    wait_until(lambda: has_ended(reader), "the reader to give up")
    wait_until(lambda: log_bytes(node) < MIB, "the segments to be removed")
    backup.signal(signal.SIGCONT)
    assert "had to keep over 1.0 MiB" in backup.wait(expect=1).stderr
    assert not (tmp_path / "copy").exists()


def test_a_backup_counts_a_segment_that_was_empty_when_it_began(node, halting):
    fill_records(node, 2)
    node.config["queues"]["other"] = {}
    node.restart()
    backup = paused_backup(node, "copy", halting, "sync_file_range", "--max-growth", "1MiB")
    (reader,) = children_of(backup)
    node.send_lines("other", ["x" * 32 * KIB] * 64)
    node.cli("queue", "purge", "other")
    wait_until(lambda: has_ended(reader), "the reader to give up")
    backup.signal(signal.SIGCONT)
    assert "had to keep over 1.0 MiB" in backup.wait(expect=1).stderr


def test_a_backup_does_not_count_an_empty_segment_that_is_filled_and_still_needed(node, tmp_path, halting):
    fill_records(node, 2)
    node.restart()
    backup = paused_backup(node, "copy", halting, "sync_file_range", "--max-growth", "1MiB")
    before = segments(data_of(node))
    node.send_lines("results", ["x" * 32 * KIB] * 640)
    assert segments(data_of(node))[-1] not in before
    backup.signal(signal.SIGCONT)
    backup.wait()
    assert (tmp_path / "copy").exists()


def test_a_backup_has_the_messages_that_are_consumed_while_it_is_taken(node, tmp_path, halting):
    fill_records(node, 20)
    before = segments(data_of(node))
    backup = paused_backup(node, "copy", halting, "sync_file_range")
    node.cli("queue", "purge", "results")
    wait_until(lambda: segments(data_of(node))[-1] not in before, "the next segment")
    backup.signal(signal.SIGCONT)
    backup.wait()
    wait_until(lambda: log_bytes(node) < MIB, "the segments to be removed")
    node.stop()
    node.cli("restore", "copy", "--force")
    node.start()
    assert node.depth("results") == 20 + 20 * 32


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a PID namespace")
def test_a_backup_works_from_a_container_in_which_its_process_ids_are_the_nodes(bench, network):
    (node,) = network({"a": {"queues": {"q": {}}}}, start=False)
    node.wrapper = ["unshare", "--pid", "--fork", "--kill-child", "sh", "-c", '"$@"; true', "sh"]
    node.start()
    node.send_lines("q", numbered(3))
    # The node has the id 2 in its namespace, and so has the backup's reader in this one.
    made = bench.cli("--pid", "--fork", FERRY, "-c", node.file, "backup", "copy", "--json", program="unshare")
    assert json.loads(made.stdout)["messages"] >= 3
    node.kill()


def test_a_backup_leaves_the_node_its_free_disk(node, tmp_path):
    node.config["limits"] = {"min_free_disk": shutil.disk_usage(tmp_path).total}
    node.write_config()
    assert "that the node keeps free" in node.cli("backup", "copy", expect=1).stderr
    assert not (tmp_path / "copy").exists()


def test_backups_under_traffic_are_sound_in_every_role(bench, network, tmp_path):
    net = network(through_a_hub())
    net.proxy("hub", "centre").rate = 8 * MIB
    files = [random_file(tmp_path / f"scan{size}", size * KIB) for size in (150, 400, 3000)]
    send = '"$0" -c "$1" send images@centre --wait --file "${@:2}" >/dev/null'
    hospital, hub, centre = net
    script = f"while [ ! -e enough ]; do {send} || exit; echo round; done"
    sender = bench.spawn("-c", script, FERRY, hospital.file, *files, program="bash")
    centre.spawn("recv", "images", "--dir", "got")
    rounds = with_bodies = 0
    while sender.stdout.count("round") < 2 or with_bodies < 3:
        assert sender.running and (rounds := rounds + 1) < 300
        for node in net:
            with_bodies += ask(node, "backup", "copy")["bodies"] > 0
            bench.cli("verify", "copy")
            shutil.rmtree(tmp_path / "copy")
    (tmp_path / "enough").touch()
    sender.wait()


def test_a_reflinked_body_is_backed_up_as_a_plain_one(network, tmp_path):
    with xfs_disk(tmp_path / "disk") as disk:
        (disk / "out").mkdir()
        folders = [outbox(outbox=str(disk / "out"), to="images")]
        (node,) = network({"a": {"data": str(disk / "data"), "queues": {"images": {}}, "folders": folders}})
        shutil.copy(random_file(tmp_path / "scan", 4 * MIB + 123), disk / "scan")
        (disk / "scan").rename(disk / "out/scan")
        wait_for_names(disk / "out", [])
        (clone,) = body_files(disk / "data")
        node.cli("backup", "copy")
        node.stop()
        flip_bit(clone, 3 * MIB)
        assert 'in queue "images"' in node.cli("verify", expect=1).stdout
        node.cli("restore", "copy", "--force")
        node.start()
        node.expect_file("images", tmp_path / "scan")
        node.stop()


def damage_in(bench, folder):
    (damage,) = ask(bench, "verify", folder, expect=1)["damage"]
    return damage


@pytest.mark.parametrize("kind", ["data", "backup"])
def test_damage_is_named_with_its_queue(bench, node, tmp_path, kind):
    (scan,) = ask(node, "queue", "browse", "images")["messages"]
    node.stop()
    node.cli("backup", "backup")
    shutil.copytree(data_of(node), tmp_path / "data")

    def fresh():
        shutil.rmtree(tmp_path / "copy", ignore_errors=True)
        return shutil.copytree(tmp_path / kind, tmp_path / "copy")

    for harm, words in [
        (lambda file: flip_bit(file, 100 * KIB), "fails its checksum in the block at byte 65,536"),
        (lambda file: flip_bit(file, -1), "fails its checksum"),
        (lambda file: os.truncate(file, 65544), "is cut short"),
        (Path.unlink, "is missing"),
        (lambda file: flip_bit(file.with_suffix(".sidecar"), -1), "fails its checksum"),
        (lambda file: file.with_suffix(".sidecar").unlink(), "has lost its sidecar"),
    ]:
        (file,) = body_files(fresh())
        harm(file)
        damage = damage_in(bench, "copy")
        assert words in damage["problem"]
        assert (damage["file"], damage["queue"], damage["message_id"]) == (
            f"bodies/{file.name}",
            "images",
            scan["id"],
        )

    line = numbered(20)[7]
    flip_bit(segment_with(fresh(), line) if kind == "data" else fresh() / "records", line.encode())
    done = bench.cli("verify", "copy", expect=1)
    assert done.stdout.startswith("message 8" if kind == "data" else "a message")
    assert 'in queue "results"' in done.stdout and done.stdout.endswith("fails its checksum\n")
    assert "is damaged: 1 problem; `ferry " in done.stderr


def test_every_byte_of_a_backup_counts(bench, node, tmp_path):
    (data_of(node) / "other").write_text("settings")
    node.cli("backup", "copy")
    chance = random.Random(1)
    for file in filter(Path.is_file, (tmp_path / "copy").rglob("*")):
        content = file.read_bytes()
        for place in {0, len(content) - 1, chance.randrange(len(content))} if content else ():
            flip_bit(file, place)
            bench.cli("verify", "copy", expect=1)
            flip_bit(file, place)
        file.write_bytes(content + b"\0")
        bench.cli("verify", "copy", expect=1)
        file.unlink()
        bench.cli("verify", "copy", expect=1)
        file.write_bytes(content)
    bench.cli("verify", "copy")


def test_a_damaged_store_is_backed_up_as_it_is_and_says_so(bench, node, tmp_path):
    flip_bit(body_files(data_of(node))[0], 0)
    assert "and so has this backup" in node.cli("backup", "copy", expect=1).stderr
    assert damage_in(bench, "copy")["queue"] == "images"
    node.cli("recv", "images", "--dir", "got", "--timeout", "1s", expect=None)
    wait_until(lambda: ask(node, "verify", expect=None)["ok"], "the message to be quarantined")
    assert "already found and quarantined 1 damaged record" in node.cli("verify").stdout


def test_a_mangled_lmdb_file_gets_a_sentence(bench, node, tmp_path):
    node.send_lines("results", numbered(2000))
    node.stop()
    file = data_of(node) / "records.mdb"
    sound, chance = file.read_bytes(), random.Random(1)
    head, pages = sound[: 8 * KIB], range(8 * KIB, len(sound), 4 * KIB)

    def with_each_page_wrong_at(offset):
        content = bytearray(sound)
        for page in pages:
            content[page + offset : page + offset + 4] = chance.randbytes(4)  # noqa: E203
        return content

    wholly = [b"", b"not LMDB", chance.randbytes(len(sound)), head, head + bytes(len(sound) - len(head))]
    for content in wholly + [with_each_page_wrong_at(offset) for offset in (10, 12, 16, 20)]:
        file.write_bytes(content)
        done = node.cli("verify", expect=1)
        assert "records.mdb is mangled" in done.stdout and done.stderr.count("\n") == 1
    assert "and so has this backup" in node.cli("backup", "copy", expect=1).stderr
    node.cli("restore", "copy", "--force", "--accept-damage")
    node.start()
    assert node.depth("results") == 2020


def test_progress_shows_on_a_terminal(node, tmp_path):
    node.cli("send", "images", "--file", random_file(tmp_path / "large", 2 * MIB))
    screen, terminal = os.openpty()
    subprocess.run([FERRY, "-c", node.file, "backup", tmp_path / "copy"], stderr=terminal, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"% of 2.3 MiB" in shown.read(64 * KIB)


def test_a_backup_and_a_kill_in_the_middle_of_a_checkpoint_lose_nothing(node, tmp_path, halting):
    """LMDB has then written its commit, and the node has not yet used the next segment."""
    lines = [f"{number} {'x' * 100_000}" for number in range(200)]
    node.send_lines("results", lines)
    node.env = halting | {"PAUSE_FLAG": str(tmp_path / "pause")}
    node.restart()
    node.cli("send", "images", "in the log")
    (tmp_path / "pause").touch()
    node.spawn("queue", "move", "results", "images")
    wait_for_pause(node.process)
    counted = json.loads(node.cli("verify", "--json").stdout)["messages"]

    paused_backup(node, "copy", halting, "sync_file_range")
    node.kill()
    node.start()
    node.expect_file("images", tmp_path / "scan")
    moved = node.receive("images", node.depth("images"))
    assert moved + node.receive("results", node.depth("results")) == ["in the log", *numbered(20), *lines]
    assert counted >= 222
