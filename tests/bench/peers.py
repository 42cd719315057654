"""The peers that Ferry is measured beside, each on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tarfile
import time

from harness import wait_until
from last_release import HOME

RABBITMQ = "rabbitmq-server>=4"
RABBITMQ_CREDIT = "{max_incoming_window, 5000}, {max_link_credit, 2000}, {max_queue_credit, 5000}"
NATS_PROGRAMS = {
    "nats-server": "github.com/nats-io/nats-server/v2@v2.14.10",
    "nats": "github.com/nats-io/natscli/nats@v0.4.0",
}
ARTEMIS_VERSION = "2.40.0"
ARTEMIS_CONNECTOR = "org.apache.activemq.artemis.core.remoting.impl.netty.NettyConnectorFactory"
LOGIN = {"user": "bench", "password": "only-on-loopback"}


def conda_install(prefix, package):
    if not shutil.which("micromamba"):
        sys.exit("the peers come from conda-forge: install micromamba, and run this again")
    subprocess.run(
        ["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", package], check=True
    )


def install_rabbitmq():
    if not (HOME / "rabbit/bin/rabbitmq-server").exists():
        conda_install(HOME / "rabbit", RABBITMQ)


def install_nats():
    for name, module in NATS_PROGRAMS.items():
        if not (HOME / "bin" / name).exists():
            # Debian's Go is too old for them.
            if not (HOME / "go/bin/go").exists():
                conda_install(HOME / "go", "go-nocgo")
            environment = os.environ | {"GOBIN": str(HOME / "bin"), "CGO_ENABLED": "0"}
            subprocess.run([HOME / "go/bin/go", "install", module], env=environment, check=True)


def install_artemis():
    home = HOME / f"apache-artemis-{ARTEMIS_VERSION}"
    if not home.exists():
        HOME.mkdir(exist_ok=True)
        artifact = f"-Dartifact=org.apache.activemq:apache-artemis:{ARTEMIS_VERSION}:tar.gz:bin"
        subprocess.run(
            ["mvn", "-q", "dependency:copy", artifact, "-DoutputDirectory=."], cwd=HOME, check=True
        )
        with tarfile.open(f"{home}-bin.tar.gz") as archive:
            archive.extractall(HOME)
    return home


def wait_for_port(port):
    def answers():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(answers, f"port {port}", 120)


class RabbitMQ:
    """One broker with the quorum queue "q". With `shovel_to`, a shovel moves its messages to that one's."""

    def __init__(self, bench, name, shovel_to=None, more_credit=False):
        install_rabbitmq()
        self.port = bench.free_port()
        self.url = f"amqp://127.0.0.1:{self.port}"
        folder = bench.folder / name
        folder.mkdir()
        (folder / "definitions.json").write_text(json.dumps(self._definitions(shovel_to)))
        (folder / "plugins").write_text("[rabbitmq_shovel]." if shovel_to else "[].")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\n"
            f"load_definitions = {folder}/definitions.json\n"
            "log.console = true\n"
        )
        (folder / "advanced.config").write_text(f"[{{rabbit, [{RABBITMQ_CREDIT if more_credit else ''}]}}].")
        env = {
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
            "HOME": str(folder),
            "PATH": f"{HOME}/rabbit/bin:{os.environ['PATH']}",
            "CONDA_PREFIX": str(HOME / "rabbit"),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(bench.free_port()),
            "RABBITMQ_NODENAME": f"{name}@localhost",
            "RABBITMQ_DIST_PORT": str(bench.free_port()),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
        }
        # Or Erlang would start one that outlives the run.
        bench.spawn(program=HOME / "rabbit/bin/epmd", env=env)
        wait_for_port(int(env["ERL_EPMD_PORT"]))
        self.process = bench.spawn(program=HOME / "rabbit/bin/rabbitmq-server", env=env)
        wait_until(lambda: "startup complete" in self.process.stdout, "RabbitMQ", 120)
        self.version = re.search(r"RabbitMQ (\d\S+)", self.process.stdout)[1]

    @staticmethod
    def _definitions(shovel_to):
        rights = {"user": LOGIN["user"], "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
        queue = {"name": "q", "vhost": "/", "durable": True, "auto_delete": False}
        definitions = {
            "vhosts": [{"name": "/"}],
            "users": [{"name": LOGIN["user"], "password": LOGIN["password"], "tags": []}],
            "permissions": [rights],
            "queues": [queue | {"arguments": {"x-queue-type": "quorum"}}],
        }
        if shovel_to:
            shovel = {
                "src-uri": "amqp://",
                "src-queue": "q",
                "dest-uri": f"amqp://{LOGIN['user']}:{LOGIN['password']}@127.0.0.1:{shovel_to.port}",
                "dest-queue": "q",
                "src-predeclared": True,
                "dest-predeclared": True,
                "ack-mode": "on-confirm",
            }
            definitions["parameters"] = [{"component": "shovel", "vhost": "/", "name": "s", "value": shovel}]
        return definitions


class Artemis:
    """One broker with the durable queue "q", as `artemis create` makes it, and perhaps a core bridge."""

    name = f"Artemis {ARTEMIS_VERSION}"

    def __init__(self, bench, name, bridge_to=None):
        self.port = bench.free_port()
        self.url = f"amqp://127.0.0.1:{self.port}"
        folder = bench.folder / f"artemis-{name}"
        words = ["--silent", "--require-login", "--user", LOGIN["user"], "--password", LOGIN["password"]]
        words += ["--host", "127.0.0.1", "--default-port", self.port, "--queues", "q", "--no-web"]
        words += [f"--no-{protocol}-acceptor" for protocol in ("amqp", "mqtt", "stomp", "hornetq")]
        bench.cli("create", *words, folder, program=install_artemis() / "bin/artemis", timeout=300)
        if bridge_to:
            bridge = {
                "queueName": "q",
                "forwardingAddress": "q",
                "staticConnectors": "last",
                "user": LOGIN["user"],
                "password": LOGIN["password"],
            }
            lines = [f"bridgeConfigurations.b.{key}={value}" for key, value in bridge.items()]
            connector = {
                "factoryClassName": ARTEMIS_CONNECTOR,
                "params.host": "127.0.0.1",
                "params.port": bridge_to.port,
            }
            lines += [f"connectorConfigurations.last.{key}={value}" for key, value in connector.items()]
            (folder / "etc/broker.properties").write_text("\n".join(lines))
        process = bench.spawn("run", program=folder / "bin/artemis")
        wait_until(lambda: "Server is now active" in process.stdout, "Artemis", 120)


class Nats:
    """JetStream on files. It speaks no AMQP, so its makers' own `nats bench` drives it."""

    def __init__(self, bench, sync_interval):
        install_nats()
        self._bench = bench
        self._port = bench.free_port()
        settings = bench.folder / f"nats-{sync_interval}.conf"
        settings.write_text(
            f'listen: "127.0.0.1:{self._port}"\n'
            f'jetstream {{ store_dir: "{settings}.data", sync_interval: "{sync_interval}" }}\n'
        )
        bench.spawn("-c", settings, program=HOME / "bin/nats-server")
        wait_for_port(self._port)

    def _start(self, *words):
        words = ["--server", f"127.0.0.1:{self._port}", "bench", "js", *words, "--no-progress"]
        return self._bench.spawn(*words, program=HOME / "bin/nats", env={"HOME": str(self._bench.folder)})

    def rate(self, count):
        """End to end, for messages of 1 KiB with 1,000 in flight."""
        self._start("pub", "async", "q", "--create", "--purge", "--storage", "file", "--msgs", 1).wait()
        start = time.monotonic()
        receiver = self._start("consume", "--msgs", count + 1, "--batch", 1000)
        self._start("pub", "async", "q", "--msgs", count, "--size", 1024, "--batch", 1000).wait(timeout=600)
        receiver.wait(timeout=600)
        return count / (time.monotonic() - start)


class Rsync:
    """A daemon, so that its bytes cross a socket as Ferry's do."""

    def __init__(self, bench):
        self._bench = bench
        self._port = bench.free_port()
        self.folder = bench.folder / "rsync"
        self.folder.mkdir()
        settings = bench.folder / "rsyncd.conf"
        owner = f"uid = {os.getuid()}\ngid = {os.getgid()}\n" if os.getuid() == 0 else ""
        settings.write_text(f"use chroot = no\n{owner}[in]\npath = {self.folder}\nread only = no\n")
        words = ["--daemon", "--no-detach", "--address=127.0.0.1", f"--port={self._port}"]
        self._daemon = bench.spawn(*words, f"--config={settings}", program="rsync")
        wait_for_port(self._port)

    def copy(self, source):
        target = f"rsync://127.0.0.1:{self._port}/in/"
        self._bench.cli("-r", "--whole-file", "--fsync", source, target, program="rsync", timeout=600)


class Nncp:
    """Two nodes. Like Ferry, it spools a file at both ends, and seals it from end to end."""

    def __init__(self, bench):
        self._bench = bench
        self._address = f"127.0.0.1:{bench.free_port()}"
        self._home = bench.folder / "nncp"
        self.folder = self._home / "in"
        self.folder.mkdir(parents=True)
        keys = {name: self._new_keys() for name in ("near", "far")}
        for name, other in ("near", "far"), ("far", "near"):
            neighbours = {"self": self._public(keys[name]), other: self._public(keys[other])}
            neighbours[other]["incoming"] = str(self.folder)
            (self._home / name).mkdir()
            settings = {"spool": f"{self._home}/{name}", "log": f"{self._home}/{name}.log"}
            settings |= {"self": keys[name], "neigh": neighbours}
            (self._home / f"{name}.json").write_text(json.dumps(settings))
        self._spooled = self._home / "far" / keys["near"]["id"] / "rx"
        self._start("daemon", "far", "-bind", self._address)
        wait_for_port(int(self._address.partition(":")[2]))

    def _new_keys(self):
        settings = self._bench.cli("-nocomments", program="nncp-cfgnew").stdout
        return dict(re.findall(r"(\w+): ([A-Z2-7]{52,})$", settings, re.MULTILINE))

    @staticmethod
    def _public(keys):
        return {name: key for name, key in keys.items() if not name.endswith("prv")}

    def _start(self, verb, node, *words):
        settings = self._home / f"{node}.json"
        return self._bench.spawn("-cfg", settings, "-quiet", *words, program=f"nncp-{verb}")

    def copy(self, source):
        """The clock does not wait for the call, which stays open for a while after its last packet."""
        (file,) = source.iterdir()
        self._start("file", "near", file, f"far:{source.name}/{file.name}").wait(timeout=600)
        self._start("call", "near", "-onlinedeadline", 1, "far", self._address)

        def has_arrived():
            return any(path.is_file() and not path.suffix for path in self._spooled.glob("*"))

        wait_until(has_arrived, "NNCP's packet", 600)
        self._start("toss", "far").wait(timeout=600)
