"""A bound on the allocations for each small message. Unlike its time, that does not depend on the machine."""

import sys

import pytest
from installed import sanitized
from layouts import direct
from preload import preloading

MESSAGES = 30_000
MOST_FOR_EACH = {"hospital": 11, "centre": 10}


@pytest.mark.skipif(sanitized(), reason="a sanitizer has its own allocator")
def test_a_message_takes_few_allocations_on_each_node(network, tmp_path):
    hospital, centre = net = network(direct(), start=False)
    for node in net:
        (tmp_path / node.name).write_bytes(bytes(8))
        node.env = preloading("count_allocations") | {"ALLOCATIONS_FILE": str(tmp_path / node.name)}
    net.start()

    def counts_after(messages):
        hospital.cli("bench", "results@centre", "--from-config", centre.file, "--count", messages)
        return {node.name: int.from_bytes((tmp_path / node.name).read_bytes(), sys.byteorder) for node in net}

    before, after = counts_after(3000), counts_after(MESSAGES)
    for_each = {name: (after[name] - before[name]) / MESSAGES for name in before}
    print(for_each)
    assert all(1 < for_each[name] <= most for name, most in MOST_FOR_EACH.items()), for_each
