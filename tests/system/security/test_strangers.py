"""Only a configured neighbour with its own certificate from the network's CA gets a channel."""

import contextlib
import os
import resource
import shutil
import socket
import ssl

import pytest
from harness import FREE_PORT
from installed import sanitized

SITE = {"hub": {"queues": {"results": {}}}, "hospital": {"links": ["hub"]}, "clinic": {"links": ["hub"]}}


def take_certificate(node, folder, name):
    for kind, suffix in (("cert", "crt"), ("key", "key")):
        shutil.copy(folder / f"{name}.{suffix}", node.folder / node.config["tls"][kind])


def assert_gets_nowhere(node, hub, reason):
    node.start()
    node.cli("send", "results@hub", "unwelcome")
    hub.wait_for_log(reason)
    assert node.link("hub")["state"] != "up"
    assert node.depth("sys.transmit.hub") == 1
    assert hub.depth("results") == 0
    assert all(link["connections"] == 0 for link in hub.status()["links"])


@pytest.fixture
def other_ca(bench):
    bench.cli("cert", "init", "--dir", "other")
    bench.cli("cert", "issue", "hospital", "--dir", "other")
    return bench.folder / "other"


def test_a_node_of_another_network_gets_nowhere(network, other_ca):
    hub, hospital, _ = network(SITE, start=False)
    take_certificate(hospital, other_ca, "hospital")
    shutil.copy(other_ca / "ca.crt", hospital.folder / hospital.config["tls"]["ca"])
    hub.start()
    assert_gets_nowhere(hospital, hub, "it trusts another CA")
    hospital.wait_for_log('its certificate, for "hub", is from another CA')


def test_a_certificate_from_another_ca_gets_nowhere(network, other_ca):
    hub, hospital, _ = network(SITE, start=False)
    take_certificate(hospital, other_ca, "hospital")
    hub.start()
    assert_gets_nowhere(hospital, hub, 'its certificate, for "hospital", is from another CA')
    assert "expect other nodes to refuse this one" in hospital.log()


def test_an_unconfigured_node_gets_nowhere(network):
    hub, hospital, _ = network(SITE, start=False)
    del hub.config["links"]["hospital"]
    hub.start()
    assert_gets_nowhere(hospital, hub, "refused a connection")
    refusal = next(line for line in hub.log().splitlines() if "refused a connection" in line)
    assert "hospital" in refusal and "links" in refusal


def test_a_node_does_not_start_under_a_name_that_its_certificate_lacks(network):
    _, _, clinic = network(SITE, start=False)
    clinic.config["node"] = "hospital"
    clinic.write_config()
    assert 'names "clinic", but this node is "hospital"' in clinic.cli("run", expect=2).stderr


def test_a_node_does_not_start_with_the_key_of_another_certificate(network):
    _, hospital, clinic = network(SITE, start=False)
    shutil.copy(hospital.folder / hospital.config["tls"]["key"], clinic.folder / clinic.config["tls"]["key"])
    assert "does not match" in clinic.cli("run", expect=2).stderr


def test_a_neighbour_that_answers_at_anothers_address_is_told_nothing(network):
    hub, hospital, centre = network(
        {"hub": {}, "hospital": {"links": ["hub", "centre"]}, "centre": {}}, start=False
    )
    hospital.config["links"]["centre"]["address"] = hospital.config["links"]["hub"]["address"]
    del hospital.config["links"]["hub"]
    hub.start()
    hospital.start()
    hospital.cli("send", "results@centre", "confidential")
    hospital.wait_for_log('its certificate names "hub", not "centre"')
    assert hospital.link("centre")["bytes_sent"] == 0
    assert hospital.depth("sys.transmit.centre") == 1


def say_and_wait_for_the_end(port, words, context=None):
    with socket.create_connection(("127.0.0.1", port)) as plain, contextlib.suppress(OSError):
        with context.wrap_socket(plain, server_hostname="localhost") if context else plain as caller:
            caller.sendall(words)
            while caller.recv(4096):
                pass


def test_repeated_refusals_are_logged_once_and_hide_no_other_reason(network):
    net = network({"hub": {}})
    hub = net["hub"]
    for _ in range(30):
        say_and_wait_for_the_end(hub.port(), b"GET / HTTP/1.1\r\n\r\n")
    context = ssl.create_default_context(cafile=net.folder / "ca.crt")
    say_and_wait_for_the_end(hub.port(), b"hello", context)
    hub.wait_for_log("it showed no certificate")
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    say_and_wait_for_the_end(hub.port(), b"hello", context)
    hub.wait_for_log("it does not speak TLS 1.3")
    assert hub.log().count("it does not speak TLS\n") == 1


def test_a_crowd_of_silent_callers_does_not_keep_a_neighbour_out(network):
    hub, hospital, _ = network(SITE, start=False)
    hub.start()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with contextlib.ExitStack() as crowd:
        for _ in range(1100):
            crowd.enter_context(socket.create_connection(("127.0.0.1", hub.port())))
        hub.wait_for_log("1,024 TLS handshakes are under way")
        hospital.start()
        hospital.cli("send", "results@hub", "welcome")
        assert hub.receive("results", 1) == ["welcome"]


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
@pytest.mark.parametrize(
    "port, greeting, answer",
    [
        ("https", b"GET /healthz HTTP/1.1\r\nHost: hub\r\n\r\n", b"HTTP/1.1 200"),
        ("amqps", b"AMQP\3\1\0\0", b"AMQP"),
    ],
    ids=["https", "amqps"],
)
def test_applications_may_speak_tls_1_2_but_nothing_weaker(network, port, greeting, answer):
    net = network({"hub": {"listen": {port: FREE_PORT}}})
    hub = net["hub"]

    def call(ciphers, version=ssl.TLSVersion.TLSv1_2):
        context = ssl.create_default_context(cafile=net.folder / "ca.crt")
        context.minimum_version = context.maximum_version = version
        context.set_ciphers(ciphers)
        with socket.create_connection(("127.0.0.1", hub.port(port))) as plain:
            with context.wrap_socket(plain, server_hostname="localhost") as caller:
                caller.sendall(greeting)
                return caller.recv(4096)

    assert call("ECDHE+AESGCM").startswith(answer) and call("ECDHE+CHACHA20").startswith(answer)
    with pytest.raises(ssl.SSLError):
        call("ALL:!AESGCM:!CHACHA20")
    hub.wait_for_log(f"to the {port} port: it offers no cipher suite")
    with pytest.raises(ssl.SSLError):
        call("ALL:@SECLEVEL=0", ssl.TLSVersion.TLSv1_1)
    hub.wait_for_log(f"to the {port} port: it speaks neither TLS 1.2 nor TLS 1.3")


@pytest.mark.skipif(sanitized("undefined"), reason="UBSan's check of a virtual call needs free descriptors")
def test_callers_beyond_the_limit_on_open_files_are_logged_and_the_port_recovers(network):
    (hub,) = network({"hub": {"listen": {"http": FREE_PORT}}})
    before = resource.prlimit(hub.process.pid, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(f"/proc/{hub.process.pid}/fd"))
    resource.prlimit(hub.process.pid, resource.RLIMIT_NOFILE, (in_use + 10, before[1]))
    with contextlib.ExitStack() as crowd:
        for _ in range(30):
            crowd.enter_context(socket.create_connection(("127.0.0.1", hub.port("http"))))
        hub.wait_for_log("to the http port: the node cannot open another connection (too many open files")
    resource.prlimit(hub.process.pid, resource.RLIMIT_NOFILE, before)
    with socket.create_connection(("127.0.0.1", hub.port("http"))) as caller:
        caller.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert caller.recv(4096).startswith(b"HTTP/1.1 200")


def test_amqp_callers_that_are_too_many_even_to_be_told_are_logged(network):
    (hub,) = network({"hub": {"listen": {"amqp": FREE_PORT}, "limits": {"connections": 1}}})
    with contextlib.ExitStack() as crowd:
        for _ in range(70):
            crowd.enter_context(socket.create_connection(("127.0.0.1", hub.port("amqp"))))
        hub.wait_for_log("no room for another connection (limits.connections: 1)")
