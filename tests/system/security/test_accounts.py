"""People's accounts: password rules, expiry, locks, the second factor, and what each role may not do."""

import json

import pytest
from authenticator import code_for
from harness import wait_until
from http_client import Web, web_node
from log_tools import entries
from power_cut import Recording
from stock_client import PASSWORD

NEW = "another long phrase"


@pytest.fixture
def hub(network, bench):
    nodes = {
        "hub": web_node(bench),
        "clinic": {"links": ["hub"], "managed_by": ["hub"], "queues": {"results": {}}},
    }
    users = nodes["hub"]["users"]
    users |= {"li": users["ops"] | {"role": "auditor"}, "wang": users["ops"] | {"read_messages": False}}
    net = network(nodes)
    net.wait_for_links()
    net["hub"].clinic = net["clinic"]
    return net["hub"]


def run_as(node, user, *words, password=PASSWORD, **options):
    url = f"amqp://127.0.0.1:{node.port('amqp')}"
    return node._bench.cli("--url", url, "--user", user, *words, env={"FERRY_PASSWORD": password}, **options)


def open_session(node, user, code="", expect=201):
    answer = Web(node, user).post("/v1/session", None, {"Ferry-Console": "new", "Ferry-Code": code}, expect)
    web = Web(node, None)
    if expect == 201:
        web.login = {
            "Cookie": answer.headers["Set-Cookie"].split(";")[0],
            "Ferry-Console": answer.json["proof"],
        }
    return web


def test_the_rules_hold_for_people_and_not_for_applications(hub):
    for words in (["add", "zhao", "--role", "viewer"], ["set", "ops", "--password"]):
        assert "12 characters" in hub.cli("user", *words, input="secret\n", expect=2).stderr
    hub.cli("user", "add", "lis", "--send", "results", input="secret\n")
    assert "for people" in hub.cli("user", "set", "lis", "--second-factor", "true", expect=2).stderr


def test_a_person_changes_an_expired_password_and_can_do_nothing_before(hub):
    hub.cli("user", "set", "ops", "--password-max-age", "1s")
    ops = Web(hub, "ops")
    wait_until(lambda: ops.get("/v1/status", expect=None).status == 403, "the password to expire")
    for words in (
        ["status"],
        ["send", "results", "x"],
        ["recv", "results", "--timeout", "0s"],
        ["queue", "add", "q"],
    ):
        assert "has expired" in run_as(hub, "ops", *words, expect=1).stderr
    hub.cli("user", "set", "ops", "--password-max-age", "90d")
    change = {"old_password": "not the old one", "password": NEW}
    assert "old password is wrong" in ops.post("/v1/account/password", json.dumps(change), expect=403).error
    assert "must differ" in run_as(hub, "ops", "user", "passwd", input=PASSWORD, expect=2).stderr
    run_as(hub, "ops", "user", "passwd", input=NEW)
    run_as(hub, "wang", "user", "passwd", input=NEW)
    hub.restart()
    assert "password until" in run_as(hub, "ops", "user", "ls", password=NEW).stdout
    ops.get("/v1/status", expect=401)
    assert not [word for word in (NEW, PASSWORD, "not the old one") if word in str(entries(hub, "audit"))]


def test_failures_lock_a_person_until_an_admin_unlocks(hub):
    hub.cli("config", "set", "limits.login_failures", 2)
    Web(hub, "viewer").get("/v1/status")
    for user in ("viewer", "app"):
        wrong = [Web(hub, user, f"guess {number}").get("/v1/status", expect=401).error for number in range(2)]
    assert Web(hub, "viewer").get("/v1/status", expect=401).error == wrong[0]
    Web(hub, "app").send("results", "still in")
    assert "locked" in hub.cli("user", "ls").stdout
    assert "locked for 15m" in str(entries(hub, "audit", "--who", "viewer"))
    hub.cli("user", "unlock", "viewer")
    Web(hub, "viewer").get("/v1/status")


def test_a_second_factor_is_set_up_first_and_then_needed_everywhere(hub):
    Web(hub, "ops").get("/v1/status")  # the node now knows the password
    hub.cli("user", "set", "ops", "--second-factor", "true")
    Web(hub, "ops").get("/v1/status", expect=401)
    first, thief = open_session(hub, "ops"), open_session(hub, "ops")
    assert "second factor" in first.get("/v1/status", expect=403).error
    key = first.post("/v1/account/totp", expect=200).json["secret"]
    first.post("/v1/account/totp", json.dumps({"code": code_for(key, -600)}), expect=400)
    first.post("/v1/account/totp", json.dumps({"code": (used := code_for(key))}), expect=200)
    thief.get("/v1/status", expect=401)
    open_session(hub, "ops", used).get("/v1/status")
    hub.restart()
    for code in ("", used):
        open_session(hub, "ops", code, expect=401)
    open_session(hub, "ops", code_for(key, 30)).get("/v1/status")
    run_as(hub, "wang", "user", "unlock", "ops", "--reset-second-factor", expect=1)
    run_as(hub, "ops", "status", expect=1)
    assert key not in str(entries(hub, "audit")) + hub.cli("config", "show").stdout + hub.log()
    hub.cli("user", "unlock", "ops", "--reset-second-factor")
    open_session(hub, "ops").get("/v1/status", expect=403)


def test_a_code_lets_nobody_in_until_its_use_is_on_the_disk(hub):
    first = open_session(hub, "ops")
    key = first.post("/v1/account/totp", expect=200).json["secret"]
    first.post("/v1/account/totp", json.dumps({"code": code_for(key)}), expect=200)
    recording = Recording(hub)
    hub.restart()
    recording.fail_syncs_of("/segments/")
    with pytest.raises(ConnectionError):
        open_session(hub, "ops", code_for(key, 30))
    assert "cannot sync" in hub.process.wait(expect=1).stderr


def test_an_auditor_reads_the_audit_log_and_nothing_else(hub):
    for where in ([], ["--node", "clinic"]):
        run_as(hub, "li", "log", "audit", "--verify", *where)
        assert "role: auditor" in run_as(hub, "viewer", "log", "audit", *where, expect=1).stderr
        for words in (["status"], ["log", "ls"], ["user", "ls"], ["queue", "browse", "results"], ["reload"]):
            run_as(hub, "li", *words, *where, expect=1)
    Web(hub, "li").get("/metrics", expect=403)


def test_an_admin_who_may_not_read_messages_manages_them_unseen(hub):
    for node, where in ((hub, []), (hub.clinic, ["--node", "clinic"])):
        sent = node.cli("send", "results", "HIV negative").stdout.strip()
        assert "HIV" in run_as(hub, "ops", "queue", "browse", "results", "--json", *where).stdout
        listed = run_as(hub, "wang", "queue", "browse", "results", "--json", *where).stdout
        assert sent in listed and "HIV" not in listed
        for words in (
            ["message", "show", "results", sent],
            ["user", "add", "spy", "--role", "admin"],
            [
                "config",
                "set",
                "users.spy",
                f"{{password_hash: {hub.config['users']['ops']['password_hash']}}}",
            ],
        ):
            assert "read_messages" in run_as(hub, "wang", *words, *where, input=NEW, expect=1).stderr
    assert "read_messages" in run_as(hub, "wang", "recv", "results", "--timeout", "0s", expect=1).stderr
    Web(hub, "wang").receive("results", expect=403)
    run_as(hub, "wang", "queue", "purge", "results")
    assert hub.depth("results") == 0
