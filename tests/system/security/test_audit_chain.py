"""The audit log as a signed hash chain, the managing node's copy of it, and syslog."""

import getpass
import hashlib
import json
import re
import socket
import ssl

import pytest
from harness import PATIENCE_SECONDS, wait_until
from layouts import direct
from log_tools import entries, log_files, log_folder, on_disk


@pytest.fixture
def pair(network):
    net = network(direct(), defaults={"managed_by": ["centre"]})
    net.wait_for_links()
    act(net["hospital"], "first", 6)
    return net


def act(node, name, count=1):
    for number in range(count):
        node.cli("queue", "add", f"{name}-{number}")


def edit(node, change):
    (file,) = log_files(node, "audit")
    file.write_text("".join(change(file.read_text().splitlines(keepends=True))))


def verify(node, *words, expect=0):
    return node.cli("log", "audit", "--verify", *words, expect=expect).stdout


def alarms(node):
    return [alarm["code"] for alarm in node.status()["alarms"] if "audit" in alarm["code"]]


def digest(line):
    return hashlib.sha256(line.rstrip("\n").encode()).hexdigest()


def rehashed(lines):
    """What a forger without the node's key can do."""
    for number in range(1, len(lines)):
        lines[number] = re.sub(r'"prev":"\w*"', f'"prev":"{digest(lines[number - 1])}"', lines[number])
    return lines


TAMPERING = {
    "entry 3 was removed": lambda lines: lines[:2] + lines[3:],
    "entries before entry 3 were removed": lambda lines: lines[2:],
    "the log ends at entry 4": lambda lines: lines[:4],
    "entry 2 of": lambda lines: rehashed([line.replace("first-1", "first-9") for line in lines]),
    "stands after entry 3": lambda lines: [lines[0], lines[2], lines[1], *lines[3:]],
    "not written by the node": lambda lines: [
        *lines[:2],
        '{"time":"2030-01-01T00:00:00.000Z"}\n',
        *lines[2:],
    ],
    "no signature": lambda lines: rehashed(
        lines[:3] + [re.sub(',"signer".*', "}", line) for line in lines[3:]]
    ),
    "entry 6 of": lambda lines: lines[:5] + [lines[5].replace('"}\n', '","user":"li"}\n')],
}


def test_each_kind_of_tampering_is_named(pair):
    hospital = pair["hospital"]
    sound = on_disk(hospital, "audit").splitlines(keepends=True)
    for finding, change in TAMPERING.items():
        edit(hospital, lambda _: change(sound[:6]))
        assert finding in verify(hospital, expect=1)
        assert alarms(hospital) == ["audit-broken"]


def test_the_chain_goes_on_through_an_upgrade_kills_and_a_new_certificate(network, bench):
    hospital, centre = net = network(direct(), defaults={"managed_by": ["centre"]}, start=False)
    log_folder(hospital).mkdir(parents=True)
    unchained = '{"time":"2026-01-01T00:00:00.000Z","action":"login","outcome":"done"}\n'
    (log_folder(hospital) / "audit-2026-01-01-1.jsonl").write_text(unchained)
    net.start()
    act(hospital, "before")
    hospital.kill()
    with log_files(hospital, "audit")[-1].open("a") as file:
        file.write('{"time":"20')
    hospital.start()
    hospital.cli("cert", "renew", "hospital", "--dir", net.folder)
    act(hospital, "after")
    net.wait_for_links()
    verdict = verify(centre, "--node", "hospital")
    assert "the copy of hospital on centre: intact" in verdict and verdict.count("certificate: 1\n") == 1
    assert alarms(hospital) == alarms(centre) == []

    centre.cli("log", "audit", "--export", "out.jsonl", "--node", "hospital")
    lines = (bench.folder / "out.jsonl").read_text().splitlines()
    assert [json.loads(line)["prev"] for line in lines[1:]] == [digest(line) for line in lines[:-1]]
    assert len({json.loads(line)["signer"] for line in lines[1:]}) == 2
    assert "exists" in centre.cli("log", "audit", "--export", "out.jsonl", expect=1).stderr


@pytest.mark.parametrize("later_acts, finding", [(0, "cut short"), (9, "rewritten")])
def test_the_copy_shows_a_log_that_was_rolled_back(pair, later_acts, finding):
    hospital, centre = pair
    verify(centre, "--copy", "hospital")
    pair.proxy("hospital", "centre").refuse()
    hospital.stop()
    edit(hospital, lambda lines: lines[:3])
    assert "not compared" in verify(centre, "--copy", "hospital")
    hospital.start()
    act(hospital, "second", later_acts)
    verify(hospital)
    pair.proxy("hospital", "centre").restore()
    wait_until(lambda: alarms(centre) == ["audit-copy-differs"], "the centre to notice")
    act(hospital, "third")
    centre.restart()
    pair.wait_for_links()
    assert verify(centre, "--node", "hospital", expect=1).count(finding) == 1
    copied = [
        entry["detail"] for entry in entries(centre, "audit", "--copy", "hospital", "--action", "queue.add")
    ]
    assert len(copied) == len(set(copied)) == 7 + later_acts


def test_a_long_log_is_copied_and_exported_in_pages(pair, bench):
    hospital, centre = pair
    for number in range(15):
        hospital.cli(
            "config", "set", "queues.orders.from", json.dumps([f"n{number}-{n}" for n in range(1000)])
        )
    verify(centre, "--copy", "hospital")
    centre.cli("log", "audit", "--copy", "hospital", "--export", "copy.jsonl")
    assert (bench.folder / "copy.jsonl").read_text() == on_disk(hospital, "audit")
    assert len(on_disk(hospital, "audit")) > 300_000


def test_a_local_act_names_the_system_user_and_shows_in_local_time(pair):
    hospital, centre = pair
    centre.cli("queue", "add", "remote", "--node", "hospital")
    local, *_, remote = entries(hospital, "audit", "--action", "queue.add")
    assert local["system_user"].endswith(getpass.getuser()) and remote["system_user"] == local["system_user"]
    in_china = {"env": {"TZ": "Asia/Shanghai"}}
    time = hospital.cli("log", "audit", "--local-time", "--text", "remote", **in_china).stdout.split()[0]
    assert time.endswith("+08:00") and time[13:23] == remote["time"][13:23]
    assert (
        "queue=remote"
        in hospital.cli("log", "audit", "--local-time", "--since", time[:19], **in_china).stdout
    )


@pytest.mark.parametrize("protocol", ["udp", "tcp", "tls"])
def test_logs_go_to_syslog(network, bench, protocol):
    port = bench.free_port()
    syslog = {"address": f"127.0.0.1:{port}", "protocol": protocol} | (
        {"ca": "ca.crt"} if protocol == "tls" else {}
    )
    hub = network({"hub": {"syslog": syslog}}, start=False)["hub"]
    with socket.socket(type=socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.settimeout(PATIENCE_SECONDS)
        server.bind(("127.0.0.1", port))
        hub.start()
        act(hub, "检验")
        messages = iter(lambda: server.recv(65536), b"")
        if protocol != "udp":
            wait_until(lambda: "log-failing" in str(hub.status()["alarms"]), "the alarm")
            server.listen()
            peer = server.accept()[0]
            if protocol == "tls":
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(hub.folder / "hub.crt", hub.folder / "hub.key")
                peer = context.wrap_socket(peer, server_side=True)
            stream = peer.makefile("rb")
            messages = iter(lambda: stream.read(int(b"".join(iter(lambda: stream.read(1), b" ")))), b"")
        assert re.match(rb"<30>1 \S+Z hub ferry - system - \{", next(messages))
        audited = next(message for message in messages if message.startswith(b"<109>1 "))
    assert json.loads(audited.split(b" - ")[-1])["detail"] == "queue=检验-0"
    assert "node file" in hub.cli("config", "unset", "syslog", expect=1).stderr


def test_a_reload_reads_the_syslog_servers_ca_again(network, bench):
    port = bench.free_port()
    syslog = {"address": f"127.0.0.1:{port}", "protocol": "tls", "ca": "syslog-ca.crt"}
    hub = network({"hub": {"syslog": syslog}}, start=False)["hub"]
    words = ["-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other", "-keyout", "other.key"]
    bench.cli("req", *words, "-out", hub.folder / "syslog-ca.crt", program="openssl")
    hub.start()
    (hub.folder / "syslog-ca.crt").write_text((hub.folder / "ca.crt").read_text())
    hub.cli("reload")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(hub.folder / "hub.crt", hub.folder / "hub.key")
    with socket.create_server(("127.0.0.1", port)) as server:
        server.settimeout(PATIENCE_SECONDS)
        with context.wrap_socket(server.accept()[0], server_side=True) as peer:
            assert b" hub ferry - system - " in peer.recv(65536)
