"""rhea, an AMQP 1.0 client for JavaScript that shares no code with Qpid."""

from pathlib import Path

import pytest
from java import run_tool
from proton import byte, float32, int32, short, symbol, timestamp, ubyte, uint, ulong, ushort
from region import PASSWORD, plain_queues, start_region
from stock_client import connect

FOLDER = Path(__file__).resolve().parent / "rhea"


@pytest.fixture(scope="module")
def installed():
    run_tool("npm", "ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", cwd=FOLDER)


@pytest.fixture
def net(installed, bench, network):
    return start_region(bench, network, plain_queues())


def run_rhea(bench, net, job):
    ports = [net[name].port("amqp") for name in ("near", "far")]
    return bench.cli(FOLDER / "exchange.js", job, *ports, program="node", env={"FERRY_PASSWORD": PASSWORD})


def test_typed_properties_and_bodies_cross_two_hops_byte_for_byte(bench, net):
    assert run_rhea(bench, net, "round-trip").stdout == "8 messages are unchanged\n"


def test_another_client_reads_the_types_that_rhea_wrote(bench, net):
    run_rhea(bench, net, "send")
    expected = {
        "byte": byte(-8),
        "ubyte": ubyte(200),
        "short": short(-300),
        "ushort": ushort(60000),
        "int": int32(-70000),
        "uint": uint(4_000_000_000),
        "long": -(2**40),
        "ulong": ulong(2**40),
        "float": float32(0.5),
        "double": 0.1,
        "flag": True,
        "when": timestamp(1_900_000_000_000),
        "symbol": symbol("hgb"),
        "raw": b"\0\xff",
        "科室": "内科",
    }
    with connect(net["far"], password=PASSWORD) as connection:
        receiver = connection.create_receiver("q1")
        messages = [receiver.receive() for _ in range(3)]
    assert [message.body for message in messages] == ["血常规", {"tests": ["HGB", 2]}, b"\0\1\2"]
    for message in messages:
        assert {name: (type(value), value) for name, value in message.properties.items()} == {
            name: (type(value), value) for name, value in expected.items()
        }
