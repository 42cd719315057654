"""Applications that use a stock AMQP 1.0 client."""

import json
import uuid

import pytest
from harness import FREE_PORT, MIB, random_file
from proton import ConnectionException, Delivery, Described, Message, Terminus
from proton import int32, symbol, timestamp, ubyte, ulong
from proton.reactor import AtMostOnce, Filter, Selector
from proton.utils import LinkDetached
from stock_client import account, connect

XPATH = Filter({symbol("path"): Described(symbol("example:xpath-filter"), "/result")})


@pytest.fixture
def open_doors(bench):
    return {
        "listen": {"amqp": FREE_PORT, "amqps": FREE_PORT},
        "users": {"app": account(bench, send=["*"], receive=["*"])},
    }


@pytest.fixture
def node(network, open_doors):
    queues = {
        "results": {},
        "orders": {},
        "narrow": {"max_messages": 2},
        "small": {"max_message_size": "1KiB"},
    }
    return network({"hub": open_doors | {"queues": queues}})["hub"]


@pytest.mark.parametrize("tls", [False, True], ids=["tcp", "tls"])
def test_a_message_crosses_nodes_unchanged(network, open_doors, tls):
    net = network(
        {
            "hospital": {"links": ["centre"], **json.loads(json.dumps(open_doors))},
            "centre": {"queues": {"检验结果": {}}, **open_doors},
        }
    )
    ca = net.folder / "ca.crt" if tls else None
    properties = {"int": int32(-7), "ulong": ulong(2**63), "byte": ubyte(200), "real": 0.25, "flag": True}
    properties |= {"when": timestamp(1_900_000_000_000), "id": uuid.uuid4(), "raw": b"\0\xff", "科室": "内科"}
    bodies = ["血常规", b"\0\1\2" * MIB, {"values": [1, 2.5, None]}, "", None]
    fields = {
        "id": "m-1",
        "subject": "lab",
        "correlation_id": uuid.uuid4(),
        "reply_to": "r@hospital",
        "priority": 7,
    }

    with connect(net["hospital"], ca=ca) as connection:
        sender = connection.create_sender("检验结果@centre")
        for body in bodies:
            sender.send(Message(body, properties=properties, annotations={symbol("x-opt-ward"): 3}, **fields))

    with connect(net["centre"], ca=ca) as connection:
        receiver = connection.create_receiver("检验结果")
        for body in bodies:
            message = receiver.receive()
            receiver.accept()
            assert message.body == body
            assert {name: getattr(message, name) for name in fields} == fields
            assert message.properties == properties
            assert all(type(message.properties[name]) is type(value) for name, value in properties.items())
            assert message.annotations["x-opt-ward"] == 3
            assert message.annotations["x-opt-ferry-origin"] == "hospital"
            assert message.delivery_count == 0
    assert net["centre"].depth("检验结果") == 0


def test_the_command_and_a_stock_client_understand_each_other(node, tmp_path):
    file = random_file(tmp_path / "scan.dcm", 3 * MIB)
    node.cli("send", "results", "血常规", "--property", "ward=3")
    node.cli("send", "results", "--file", file)
    with connect(node) as connection:
        receiver = connection.create_receiver("results")
        text, scan = receiver.receive(), receiver.receive()
        assert (text.body, text.properties, text.durable) == ("血常规", {"ward": "3"}, True)
        assert (bytes(scan.body), scan.properties["filename"]) == (file.read_bytes(), "scan.dcm")
        sender = connection.create_sender("orders")
        for body in ["text", b"bytes", {"tests": ["HGB", 2]}]:
            sender.send(Message(body))
    assert node.receive("orders", 3) == ["text", "bytes", '{"tests":["HGB",2]}']


def test_a_sender_without_an_address_routes_each_message(node):
    with connect(node) as connection:
        sender = connection.create_sender(None)
        refused = sender.send(Message("lost", address="nowhere"), error_states=[])
        assert (refused.remote_state, refused.remote.condition.name) == (Delivery.REJECTED, "amqp:not-found")
        assert sender.send(Message("no address"), error_states=[]).remote_state == Delivery.REJECTED
        sender.send(Message("a result", address="results"))
        sender.send(Message("an order", address="orders"))
    assert node.receive("results", 1) + node.receive("orders", 1) == ["a result", "an order"]


def test_links_that_ask_for_what_is_not_there_are_refused(node):
    with connect(node) as connection:
        for words, attach in [
            ("amqp:not-found", lambda: connection.create_receiver("nowhere")),
            ("amqp:not-found", lambda: connection.create_sender("nowhere")),
            ("amqp:not-found", lambda: connection.create_receiver(None, name="no such subscription")),
            (
                "amqp:invalid-field",
                lambda: connection.create_receiver("results", name="a", options=Selector("a =")),
            ),
            ("neither a selector", lambda: connection.create_receiver("results", name="b", options=XPATH)),
            ("amqp:invalid-field", lambda: connection.create_sender("topic:adt.*")),
        ]:
            with pytest.raises(LinkDetached) as refusal:
                attach()
            link = refusal.value.link
            assert words in f"{link.remote_condition.name} {link.remote_condition.description}"
            assert (
                link.remote_source if link.is_receiver else link.remote_target
            ).type == Terminus.UNSPECIFIED
        connection.create_sender("results").send(Message("the connection still works"))
    assert node.depth("results") == 1


def test_a_receiver_decides_what_becomes_of_a_message(node):
    node.send_lines("results", ["one"])
    with connect(node) as connection:
        receiver = connection.create_receiver("results", credit=None)
        assert receiver.receive().delivery_count == 0
        receiver.release(delivered=False)
        assert receiver.receive().delivery_count == 1
        for failures in (1, 2):
            receiver.fetcher.unsettled[0].local.failed = True
            receiver.release(delivered=True)
            assert receiver.receive().delivery_count == failures
        receiver.reject()
    dead = json.loads(node.cli("recv", "sys.dead-letters", "--count", 1, "--json").stdout)
    assert (dead["body"], dead["dead_address"].partition("@")[0]) == ("one", "results")
    assert "rejected" in dead["dead_reason"]


def test_a_body_that_cannot_be_read_does_not_block_the_command(node):
    with connect(node) as connection:
        link = connection.create_sender("results").link
        delivery = link.delivery("torn")
        link.stream(Message("cut short").encode()[:-1])
        link.advance()
        connection.wait(lambda: delivery.settled)
    node.cli("send", "results", "whole")
    receiver = node.cli("recv", "results", "--count", 1)
    assert receiver.stdout == "whole\n" and "sys.dead-letters" in receiver.stderr
    assert "passed over" in node.cli("recv", "sys.dead-letters", "--timeout", "0s").stderr
    assert node.depth("sys.dead-letters") == 1


def test_a_sender_that_wants_no_outcomes_loses_nothing_by_closing(node):
    with connect(node) as connection:
        sender = connection.create_sender("results", options=AtMostOnce())
        for number in range(500):
            sender.link.send(Message(str(number)))
        sender.close()
    assert node.depth("results") == 500


def test_a_message_that_is_too_large_is_rejected_alone(node):
    with connect(node) as connection:
        sender = connection.create_sender("small")
        refused = sender.send(Message(b"x" * MIB), error_states=[])
        assert refused.remote.condition.name == "amqp:link:message-size-exceeded"
        sender.send(Message("fits"))
    assert node.receive("small", 1) == ["fits"]


@pytest.mark.parametrize("size", [10, 8 * MIB], ids=["small", "large"])
def test_a_full_queue_holds_back_only_its_own_sender(node, size):
    with connect(node) as connection:
        held = connection.create_sender("narrow").link
        bodies = [bytes([number]) * size for number in range(5)]
        deliveries = [held.send(Message(body)) for body in bodies]
        connection.wait(lambda: deliveries[1].settled)

        connection.create_sender("orders").send(Message("another queue"))
        assert not deliveries[2].settled

        receiver = connection.create_receiver("narrow")
        for body in bodies:
            assert receiver.receive().body == body
            receiver.accept()
    assert node.depth("orders") == 1


def test_a_sender_that_wants_no_outcomes_may_close_the_connection_at_once(node):
    with connect(node) as connection:
        link = connection.create_sender("results", options=AtMostOnce()).link
        for number in range(10):
            link.send(Message(str(number)))
    assert node.receive("results", 10) == [str(number) for number in range(10)]


def test_unfinished_properties_count_towards_what_a_connection_may_hold(node):
    start = Message(properties={"notes": "x" * 255_000}).encode()[:250_000]
    with pytest.raises(ConnectionException, match="held back"), connect(node) as connection:
        for number in range(340):
            link = connection.create_sender("results", name=f"link-{number}").link
            link.delivery("unfinished")
            link.stream(start)
        connection.wait(lambda: False)
    assert node.depth("results") == 0


def nested_maps(depth):
    return {"inner": nested_maps(depth - 1)} if depth else "core"


ARRAY_OF_500_NULLS = b"\0\x53\x77\xf0\0\0\0\5\0\0\1\xf4\x40"


@pytest.mark.parametrize(
    "encoded", [Message(nested_maps(33)).encode(), ARRAY_OF_500_NULLS], ids=["nesting", "parts"]
)
def test_a_body_too_complex_for_the_command_stays_in_the_queue(node, encoded):
    with connect(node) as connection:
        link = connection.create_sender("results").link
        delivery = link.delivery("complex")
        link.stream(encoded)
        link.advance()
        connection.wait(lambda: delivery.settled)
    for options in ([], ["--json"]):
        assert "stays in the queue" in node.cli("recv", "results", "--count", 1, *options, expect=1).stderr
    assert (node.depth("results"), node.depth("sys.dead-letters")) == (1, 0)
