"""Many clients at once: the node keeps within its memory and descriptors, and the operator gets through."""

import contextlib
import socket
import struct
import threading
import uuid

from harness import MIB, PATIENCE_SECONDS, random_file, wait_until
from http_client import Web, read_answer, web_node
from installed import sanitized

NULL, FALSE, TRUE = b"\x40", b"\x42", b"\x41"


def text(value, code=0xA1):
    return bytes([code, len(value)]) + value.encode()


def uint(value):
    return b"\x70" + struct.pack(">I", value)


def described(code, *fields):
    content = b"".join(fields)
    return bytes([0, 0x53, code, 0xD0]) + struct.pack(">II", len(content) + 4, len(fields)) + content


def frame(body, kind=0):
    return struct.pack(">IBBH", len(body) + 8, 2, kind, 0) + body


def read_until(bare, wanted):
    got = b""
    while wanted not in got:
        more = bare.recv(4096)
        assert more, got
        got += more


def local_socket(node):
    bare = socket.socket(socket.AF_UNIX)
    bare.settimeout(PATIENCE_SECONDS)
    with contextlib.chdir(node.folder / "data"):
        bare.connect("ferry.sock")
    return bare


def bare_session(node):
    """An AMQP session on the local socket, whose client does only what the test says."""
    bare = local_socket(node)
    bare.sendall(b"AMQP\3\1\0\0" + frame(described(0x41, text("ANONYMOUS", 0xA3)), 1))
    read_until(bare, b"\x00\x53\x44")
    begin = described(0x11, NULL, uint(0), uint(100_000), uint(100_000))
    bare.sendall(b"AMQP\0\1\0\0" + frame(described(0x10, text(uuid.uuid4().hex))) + frame(begin))
    return bare


def deaf_receiver(node, queue, credit=1):
    bare = bare_session(node)
    attach = described(
        0x12, text("r"), uint(0), TRUE, NULL, NULL, described(0x28, text(queue)), described(0x29)
    )
    flow = described(0x13, uint(0), uint(100_000), uint(0), uint(100_000), uint(0), uint(0), uint(credit))
    bare.sendall(frame(attach) + frame(flow))
    return bare


def half_send(bare, handle, queue):
    """Attaches a link, and sends 112 KB of a message that never ends."""
    ends = described(0x28), described(0x29, text(queue))
    attach = described(0x12, text(f"s{handle}"), uint(handle), FALSE, NULL, NULL, *ends, NULL, NULL, uint(0))
    bare.sendall(frame(attach))
    read_until(bare, b"\x00\x53\x13")
    transfer = described(0x14, uint(handle), uint(handle), text("t", 0xA0), uint(0), FALSE, TRUE)
    opening = b"\x00\x53\x75\xb0" + struct.pack(">I", MIB)
    bare.sendall(frame(transfer + opening) + frame(transfer + bytes(16_000)) * 7)


def used(node, use):
    return node.status()["memory"][use]["used_bytes"]


def alarm_codes(node):
    return {alarm["code"] for alarm in node.status()["alarms"]}


def test_receivers_that_stop_reading_take_bounded_memory_and_block_nobody(network, tmp_path):
    names = [f"s{number}" for number in range(301)]
    (node,) = network({"centre": {"subscriptions": {name: {"topic": "images"} for name in names}}})
    scan = random_file(tmp_path / "scan", 4 * MIB)
    node.cli("send", "topic:images", "--file", scan)
    with contextlib.ExitStack() as crowd:
        deaf = [crowd.enter_context(deaf_receiver(node, f"sys.subscription.{name}")) for name in names[1:]]
        for bare in deaf:
            wait_until(lambda bare=bare: len(bare.recv(8192, socket.MSG_PEEK)) == 8192, "a part of the file")
        node.cli("recv", "sys.subscription.s0", "--count", "1", "--dir", tmp_path / "in")
        assert (tmp_path / "in/scan").read_bytes() == scan.read_bytes()
        assert 0 < used(node, "read_ahead") <= 64 * MIB and 0 < used(node, "outgoing") <= 64 * MIB
        assert node.peak_memory_bytes() < 220 * MIB or sanitized()
    wait_until(lambda: used(node, "read_ahead") + used(node, "outgoing") == 0, "the memory to be returned")


def read_and_never_settle(bare):
    with contextlib.suppress(OSError):
        while bare.recv(MIB):
            pass


def test_receivers_that_never_settle_take_bounded_memory_and_block_nobody(network):
    (node,) = network({"centre": {"queues": {"results": {}}}})
    node.cli("bench", "results", "--only", "send", "--count", 300_000, "--size", 32)
    with contextlib.ExitStack() as crowd:
        for _ in range(70):
            bare = crowd.enter_context(deaf_receiver(node, "results", credit=4096))
            crowd.callback(bare.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=read_and_never_settle, args=[bare], daemon=True).start()
        wait_until(lambda: used(node, "leases") > 256 * MIB, "the share to fill")
        node.cli("bench", "results", "--only", "receive", "--count", 1000)
        assert used(node, "leases") < 264 * MIB
    wait_until(lambda: used(node, "leases") == 0, "the memory to be returned")
    assert node.depth("results") == 299_000


def test_files_for_many_addresses_take_bounded_memory_and_all_arrive(network, tmp_path):
    queues = {f"q{number}": {} for number in range(100)}
    subscriptions = {name: {"topic": "images", "forward": f"{name}@centre"} for name in queues}
    nodes = {
        "hospital": {"links": {"centre": {"proxy": True}}, "subscriptions": subscriptions},
        "centre": {"queues": queues},
    }
    hospital, centre = net = network(nodes, start=False)
    link = net.proxy("hospital", "centre")
    link.stall_at(20 * MIB)
    net.start()
    hospital.cli("send", "topic:images", "--file", scan := random_file(tmp_path / "scan", 2 * MIB))
    wait_until(lambda: link.stalled, "the link to stall")
    assert 16 * MIB < used(hospital, "sending") <= 64 * MIB
    link.stall_at(None)
    hospital.wait_for_depth("sys.transmit.centre", 0)
    assert used(hospital, "sending") == 0
    centre.expect_file("q99", scan)


def test_half_sent_messages_are_refused_beyond_the_budget(network):
    (node,) = network({"centre": {"queues": {"results": {}}}})
    with contextlib.ExitStack() as crowd:
        for _ in range(60):
            bare = crowd.enter_context(bare_session(node))
            for handle in range(50):
                half_send(bare, handle, "results")
        wait_until(lambda: "memory-full" in alarm_codes(node), "the alarm")
        assert 250 * MIB < used(node, "incoming") < 260 * MIB
        node.cli("send", "results", "a small message")
    wait_until(lambda: used(node, "incoming") < MIB, "the memory to be returned")
    assert node.receive("results", 1) == ["a small message"]


def test_more_clients_than_descriptors_lock_out_neither_the_operator_nor_links_nor_the_store(network, bench):
    net = network({"centre": web_node(bench), "clinic": {"links": ["centre"]}}, start=False)
    centre, clinic = net
    centre.wrapper = ["prlimit", "--nofile=64:256"]
    centre.start()
    web = Web(centre)
    with contextlib.ExitStack() as crowd:
        early = crowd.enter_context(web.socket())
        early.sendall(web.head("GET", "/v1"))
        assert read_answer(early).status == 200
        for _ in range(300):
            with contextlib.suppress(ConnectionError):
                poll = web.head("POST", "/v1/receive/topic:news?wait=10m")
                crowd.enter_context(web.socket()).sendall(poll)

        def is_told_why():
            with web.socket() as late, contextlib.suppress(ConnectionError):
                return "it may open 256 files" in read_answer(late).error
            return False

        wait_until(is_told_why, "a refusal with its reason")
        for _ in range(100):
            crowd.enter_context(local_socket(centre))
            crowd.enter_context(socket.create_connection(("127.0.0.1", centre.port("amqp"))))
        assert "descriptors-full" in alarm_codes(centre)
        assert "it may open 256 files" in centre.cli("send", "results", "local", expect=1).stderr

        early.sendall(web.head("POST", "/v1/messages/results", {"Content-Length": MIB}) + bytes(MIB))
        assert read_answer(early).status == 201
        clinic.start()
        clinic.cli("send", "results@centre", "over a link", "--wait")
        assert centre.depth("results") == 2
    wait_until(lambda: centre.cli("send", "results", "local", expect=None).returncode == 0, "room again")


def test_the_operator_gets_through_beyond_the_limit_of_connections(network):
    (node,) = network({"centre": {"queues": {"results": {}}, "limits": {"connections": 1}}})
    with deaf_receiver(node, "results"):
        wait_until(lambda: node.queue("results")["receivers"] == 1, "the receiver")
        assert "limits.connections: 1" in node.cli("send", "results", "refused", expect=1).stderr
