"""libferry's C interface against real nodes, and what it does when they die."""

import contextlib
import ctypes
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import FREE_PORT, MIB, PATIENCE_SECONDS, checksum, random_file, wait_until
from libferry import (
    PATIENCE_MS,
    Failure,
    body,
    call,
    connect,
    make,
    message,
    number,
    options,
    receive,
    socket_of,
)
from stock_client import PASSWORD, account


@pytest.fixture
def node(network, bench):
    users = {"app": account(bench, send=["*"], receive=["*"])}
    queues = {"results": {}, "tiny": {"max_messages": 1, "when_full": "reject"}}
    return network(
        {"a": {"listen": {"amqp": FREE_PORT, "amqps": FREE_PORT}, "users": users, "queues": queues}}
    )["a"]


@pytest.fixture
def opened():
    """Connects, and closes at the test's end."""
    connections = []
    yield lambda url, **given: connections.append(connect(url, **given)) or connections[-1]
    for connection in connections:
        with contextlib.suppress(Failure):
            call("connection_close", connection, 0)


def test_the_end_of_a_burst_reaches_the_node_with_no_further_call(node, opened):
    connection = opened(socket_of(node), silence_timeout=3_600_000)  # a heartbeat would send it too
    sender = make("sender_open", connection, "results", None)
    each = message("x")
    for burst in range(1, 21):
        for _ in range(100):
            call("send_async", sender, each, PATIENCE_MS, None)
        node.wait_for_depth("results", 100 * burst)
    receiver = make("receiver_open", connection, "results", None)
    for left in reversed(range(20)):
        for held in [receive(receiver) for _ in range(100)]:
            call("accept", held)
        node.wait_for_depth("results", 100 * left)


def test_a_close_without_a_wait_sends_the_pipelined_messages_that_have_credit(node, opened):
    connection = opened(socket_of(node))
    each = message("x")
    for count in range(1, 21):
        sender = make("sender_open", connection, "results", None)
        call("send", sender, each, PATIENCE_MS)  # brings credit
        call("send_async", sender, each, PATIENCE_MS, None)
        with contextlib.suppress(Failure):
            call("sender_close", sender, 0)
        node.wait_for_depth("results", 2 * count)


@pytest.mark.parametrize("pipelined", [False, True], ids=["blocking", "pipelined"])
def test_a_sender_that_loops_through_ten_kills_delivers_each_message_once(node, opened, pipelined):
    sender = make("sender_open", opened(socket_of(node)), "results", None)
    over = threading.Event()
    sent = []

    def loop():
        while not over.is_set():
            each = message(str(len(sent)))
            call(
                *(
                    ["send_async", sender, each, PATIENCE_MS, None]
                    if pipelined
                    else ["send", sender, each, PATIENCE_MS]
                )
            )
            call("message_free", each)
            sent.append(str(len(sent)))
        call("sender_close", sender, PATIENCE_MS)

    with ThreadPoolExecutor() as pool:
        looping = pool.submit(loop)
        try:
            for _ in range(10):
                enough = node.depth("results") + 20
                wait_until(lambda: looping.done() or node.depth("results") > enough, "more messages")
                node.kill()
                node.start()
        finally:
            over.set()
        looping.result(PATIENCE_SECONDS)
    assert node.depth("results") == len(sent) > 200
    assert node.receive("results", len(sent)) == sent


def test_a_send_whose_answer_never_comes_is_outcome_unknown(node, opened):
    sender = make("sender_open", opened(socket_of(node), reconnect_within=200), "results", None)
    call("send_text", sender, "first", PATIENCE_MS)
    node.process.signal(signal.SIGSTOP)
    with pytest.raises(Failure, match="FERRY_OUTCOME_UNKNOWN"):
        call("send_text", sender, "second", 300)
    node.kill()
    wait_until(
        lambda: "gave up" in str(pytest.raises(Failure, call, "send_text", sender, "third", 100).value),
        "its end",
    )
    with pytest.raises(Failure, match="FERRY_UNAVAILABLE"):
        call("send_text", sender, "fourth", PATIENCE_MS)


def test_a_receiver_and_a_transaction_say_what_a_restart_has_done(node, opened):
    connection = opened(socket_of(node))
    node.cli("send", "results", "once")
    receiver = make("receiver_open", connection, "results", None)
    sender = make("sender_open", connection, "tiny", None)
    held = receive(receiver)
    work = make("transaction_begin", connection, PATIENCE_MS)
    call("transaction_send", work, sender, message("undone"), PATIENCE_MS)
    node.kill()
    node.start()
    again = receive(receiver)
    assert body(again) == "once" and number(again, "FERRY_FIELD_FAILED_DELIVERIES") > 0
    with pytest.raises(Failure, match="FERRY_STALE"):
        call("accept", held)
    with pytest.raises(Failure, match="FERRY_ROLLED_BACK"):
        call("transaction_commit", work, PATIENCE_MS)
    call("accept", again)
    call("receiver_close", receiver, PATIENCE_MS)
    assert (node.depth("results"), node.depth("tiny")) == (0, 0)


def test_a_file_goes_over_tls_and_starts_again_after_a_kill(node, opened, bench):
    login = {"user": "app", "password": PASSWORD, "ca_file": str(node.folder / "ca.crt")}
    connection = opened(f"amqps://localhost:{node.port('amqps')}", **login)
    scan = random_file(bench.folder / "scan", 40 * MIB)
    marks = []

    @ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    def progress(_, done, total):
        if done > total / 4 >= max(marks, default=0):
            node.kill()
            node.start()
        marks.append(done)
        return 0

    sender = make("sender_open", connection, "results", None)
    call("send_file", sender, None, str(scan), PATIENCE_MS, progress, None)
    assert marks != sorted(marks) and marks[-1] == 40 * MIB and node.depth("results") == 1
    received = receive(make("receiver_open", connection, "results", None))
    assert number(received, "FERRY_FIELD_STREAMED") == 1
    call("message_save", received, str(bench.folder / "copy"), PATIENCE_MS, None, None)
    assert checksum(bench.folder / "copy") == checksum(scan)


def test_selectors_browsing_subscriptions_and_queues(node, opened):
    connection = opened(socket_of(node))
    call("queue_create", connection, "病区", "{max_messages: 10}", PATIENCE_MS)
    durable = options(subscription="billing")
    call("receiver_close", make("receiver_open", connection, "topic:adt.#", durable), PATIENCE_MS)
    for address in ("病区", "topic:adt.admit"):
        sender = make("sender_open", connection, address, None)
        for ward in (1, 2):
            call("send", sender, message(f"ward {ward}", ward=ward), PATIENCE_MS)

    browser = make("receiver_open", connection, "病区", options(browse=1))
    assert [body(receive(browser)) for _ in range(2)] == ["ward 1", "ward 2"]
    picky = make("receiver_open", connection, "病区", options(selector="ward = 2"))
    assert body(receive(picky, 0)) == "ward 2"
    with pytest.raises(Failure, match="FERRY_TIMED_OUT"):
        receive(picky, 0)
    assert body(receive(make("receiver_open", connection, "topic:adt.#", durable))) == "ward 1"
    with pytest.raises(Failure):
        call("queue_delete", connection, "病区", 0, PATIENCE_MS)
    call("queue_delete", connection, "病区", 1, PATIENCE_MS)
    assert node.queue("病区") is None


def test_each_mistake_has_its_status(node, opened):
    connection = opened(socket_of(node))
    tiny = make("sender_open", connection, "tiny", None)
    call("send_text", tiny, "fits", PATIENCE_MS)
    freed = message("gone")
    call("message_free", freed)
    mistakes = {
        "INVALID": lambda: connect("http://127.0.0.1"),
        "UNAVAILABLE": lambda: connect(f"unix:{node.folder}/none.sock"),
        "FORBIDDEN": lambda: connect(f"amqp://127.0.0.1:{node.port('amqp')}", user="app", password="wrong"),
        "NOT_FOUND": lambda: make("sender_open", connection, "nowhere", None),
        "FULL": lambda: call("send_text", tiny, "does not", PATIENCE_MS),
        "BAD_HANDLE": lambda: call("send", tiny, freed, PATIENCE_MS),
        "WRONG_STATE": lambda: call("accept", message("never received")),
    }
    for status, mistake in mistakes.items():
        with pytest.raises(Failure, match=f"FERRY_{status}: ."):
            mistake()


def test_threads_share_a_connection_and_one_cancels_anothers_wait(node, opened):
    connection = opened(socket_of(node))
    idle = make("receiver_open", connection, "tiny", None)

    def send(thread):
        sender = make("sender_open", connection, "results", None)
        for count in range(50):
            call("send_text", sender, f"{thread} {count:02}", PATIENCE_MS)

    with ThreadPoolExecutor(5) as pool:
        waiting = pool.submit(receive, idle)
        list(pool.map(send, range(4)))
        call("cancel", idle)
        assert "FERRY_CANCELLED" in str(waiting.exception())
    by_thread = sorted(node.receive("results", 200), key=lambda text: text[0])
    assert by_thread == [f"{thread} {count:02}" for thread in range(4) for count in range(50)]
