"""Disks that are full, that fail, and that have flipped a bit."""

import pytest
from backup_tools import body_files, data_of, flip_bit, segment_with
from changing import take_events
from folder_tools import fill, small_disk
from harness import KIB, MIB, random_file, wait_until
from layouts import direct, numbered, meet, through_a_hub
from power_cut import Recording
from preload import preloading
from queueing import ask


@pytest.mark.parametrize("name", ["hospital", "hub", "centre"], ids=["origin", "relay", "destination"])
def test_a_full_disk_refuses_puts_lets_queues_drain_and_heals(network, tmp_path, name):
    net = network(through_a_hub(), defaults={"queues": {"local": {}}}, start=False)
    hospital, hub, centre = net
    node, lines = net[name], numbered(3000)
    node.config["limits"] = {"min_free_disk": "4MiB"}
    with small_disk(node.folder / "data") as disk:
        net.proxy("hospital", "hub").refuse()
        net.start()
        node.send_lines("local", lines)
        hospital.send_lines("results@centre", lines)
        hospital.cli("send", "images@centre", "--file", scan := random_file(tmp_path / "scan", 6 * MIB))
        filler = fill(disk)
        wait_until(lambda: "disk-full" in [alarm["code"] for alarm in node.status()["alarms"]], "the alarm")
        assert "min_free_disk" in node.cli("send", "local", "too much", expect=1).stderr
        net.proxy("hospital", "hub").restore()
        assert node.receive("local", len(lines)) == lines
        if node is hospital:
            hospital.wait_for_depth("sys.transmit.centre", 0)
        if node is centre:
            wait_until(lambda: "min_free_disk" in hospital.cli("status").stdout, "the origin to know why")

        filler.unlink()
        assert centre.receive("results", len(lines)) == lines
        centre.expect_file("images", scan)
        node.cli("send", "local", "room again")
        assert node.log().count("has started") == 1 and hospital.depth("sys.dead-letters") == 0
        node.stop()
        node.cli("verify")


def test_a_node_that_was_killed_starts_and_drains_on_a_full_disk(network):
    (node,) = network({"a": {"queues": {"q": {}}, "limits": {"min_free_disk": "4MiB"}}}, start=False)
    with small_disk(node.folder / "data") as disk:
        node.start()
        node.send_lines("q", numbered(20_000))
        node.kill()
        fill(disk)
        node.start()
        assert node.receive("q", 20_000) == numbered(20_000)
        node.stop()


def test_a_failed_sync_of_the_log_ends_all_acknowledgements(network):
    hospital, centre = net = network(direct(), start=False)
    recording = Recording(centre)
    net.start()
    hospital.cli("send", "results@centre", "before", "--wait")
    recording.fail_syncs_of("/segments/")
    hospital.cli("send", "results@centre", "after")
    assert "cannot sync" in centre.process.wait(expect=1).stderr
    assert hospital.depth("sys.transmit.centre") == 1
    recording.fail_syncs_of("")
    centre.start()
    hospital.wait_for_depth("sys.transmit.centre", 0)
    assert centre.cli("recv", "results", "--timeout", "0s").stdout == "before\nafter\n"


def test_a_failed_sync_of_a_body_fails_that_send_alone(network, tmp_path):
    (node,) = network({"a": {"queues": {"q": {}}}}, start=False)
    recording = Recording(node)
    node.start()
    recording.fail_syncs_of("/bodies/")
    assert (
        "cannot sync" in node.cli("send", "q", "--file", random_file(tmp_path / "scan", MIB), expect=1).stderr
    )
    node.cli("send", "q", "small")
    assert node.depth("q") == 1


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("address", ["orders", "results@centre"])
def test_a_flipped_bit_in_a_record_costs_that_message_alone(network, end, address):
    hospital, centre = network(direct(), start=False)
    lines = numbered(9)
    hospital.start()
    for line in lines:
        hospital.cli("send", address, line)
    hospital.stop() if end == "stop" else hospital.kill()
    for damaged in (lines.pop(), lines.pop(3)):
        flip_bit(segment_with(data_of(hospital), damaged), damaged.encode())
    assert hospital.cli("verify", expect=1).stdout.count("checksum") == 2
    centre.start()
    hospital.start()
    receiver = hospital if address == "orders" else centre
    hospital.cli("send", address, "later", "--wait")
    assert receiver.cli("recv", address.partition("@")[0], "--timeout", "0s").stdout.splitlines() == [
        *lines,
        "later",
    ]
    assert [one["number"] for one in ask(hospital, "damage", "ls")["lost"]] == [4, 9]


@pytest.mark.parametrize("name", ["hospital", "centre"], ids=["origin", "destination"])
def test_a_flipped_bit_in_a_body_file_is_never_delivered(network, tmp_path, name):
    hospital, centre = net = network(direct(), start=False)
    node = net[name]
    net.start() if node is centre else hospital.start()
    hospital.cli(
        "send", "images@centre", "--file", random_file(tmp_path / "bad", MIB), *["--wait"] * (node is centre)
    )
    (body,) = body_files(data_of(node))
    flip_bit(body, 700 * KIB)
    assert body.name in node.cli("verify", expect=1).stdout
    hospital.cli("send", "images@centre", "--file", good := random_file(tmp_path / "good", MIB))
    net.start()
    if node is centre:
        assert "checksum" in centre.cli("recv", "images", "--dir", "got", "--count", 1, expect=1).stderr
        assert list((tmp_path / "got").iterdir()) == []
    centre.expect_file("images", good)
    assert take_events(node, "store.damaged") and body.exists()


@pytest.mark.parametrize("address", ["orders", "images@centre"])
def test_a_sector_that_stays_unreadable_costs_its_message_alone(network, tmp_path, address):
    hospital, centre = network(direct(), start=False)
    hospital.start()
    hospital.cli("send", address, "--file", random_file(tmp_path / "bad", MIB))
    (body,) = body_files(data_of(hospital))
    hospital.cli("send", address, "--file", good := random_file(tmp_path / "good", MIB))
    hospital.env = preloading("bad_sector") | {"BAD_INODE": str(body.stat().st_ino), "BAD_OFFSET": "0"}
    hospital.restart()
    centre.start()
    (hospital if address == "orders" else centre).expect_file(address.partition("@")[0], good)
    assert [one["file"] for one in ask(hospital, "damage", "ls")["lost"]] == ["bad"] and body.exists()


def test_a_relay_fetches_again_what_its_disk_has_damaged(network, tmp_path):
    hospital, hub, centre = network(through_a_hub(), start=False)
    hub.start()
    meet(hub, centre)
    hospital.start()
    hospital.cli("send", "images@centre", "--file", scan := random_file(tmp_path / "scan", 2 * MIB))
    wait_until(lambda: sum(each["saved_bytes"] for each in hub.status()["relayed"]) >= 2 * MIB, "the window")
    hub.stop()
    flip_bit(max(body_files(data_of(hub)), key=lambda file: file.stat().st_size), 100)
    hub.start()
    centre.start()
    centre.expect_file("images", scan)
    assert take_events(hub, "relay.dropped") and hospital.depth("sys.dead-letters") == 0
