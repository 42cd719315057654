"""deploy/docker with podman, and deploy/kubernetes with a real API server. `./dev containers` runs this.

No registry is used: the image's base is bootstrapped from Debian's packages.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import FERRY, REPOSITORY, wait_until

DEPLOY = REPOSITORY / "deploy"
TOOLS = REPOSITORY / "build-tools/bin"
IMAGE = "docker.io/library/ferry:0.2.0"
BUILD_SECONDS = 3600


@pytest.fixture
def podman(bench, monkeypatch):
    """The words that run a podman with a store of its own."""
    # By default podman asks for higher limits than its own, which a machine may forbid.
    defaults = Path("/usr/share/containers/containers.conf").read_text()
    limits = '\n[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n'
    (settings := bench.folder / "containers.conf").write_text(defaults.replace("\n[containers]\n", limits))
    monkeypatch.setenv("CONTAINERS_CONF", str(settings))
    state = tempfile.mkdtemp(prefix="ferry-podman-")  # podman takes at most 50 characters here
    words = ["podman", "--root", bench.folder / "store", "--runroot", state, "--runtime=runc"]
    words += [
        "--cgroup-manager=cgroupfs",
        "--events-backend=file",
        "--network-config-dir",
        bench.folder / "net",
    ]
    yield words
    subprocess.run([*words, "rm", "--all", "--force", "--time=0"], capture_output=True)
    shutil.rmtree(state, ignore_errors=True)


def build_image(bench, podman, *options):
    base = bench.folder / "base.tar"
    bench.cli("--variant=minbase", "bookworm", base, program="mmdebstrap", timeout=BUILD_SECONDS)
    bench.cli(*podman, "import", base, "docker.io/library/debian:12-slim", program="env")
    options += ("--pull=never", "--network=host", "--format=docker", "--tag", IMAGE)
    file = DEPLOY / "docker/Dockerfile"
    bench.cli(*podman, "build", *options, "--file", file, REPOSITORY, program="env", timeout=BUILD_SECONDS)


def test_the_image_builds_from_the_source(bench, podman):
    build_image(bench, podman)
    version = bench.cli(*podman, "run", "--network=none", IMAGE, "--version", program="env")
    assert version.stdout == bench.cli("--version").stdout


def test_the_compose_site_carries_a_message_past_a_restarted_hub(bench, podman):
    # The programs at hand take the place of the image's first stage, which compiles them.
    (programs := bench.folder / "stage/src/build").mkdir(parents=True)
    for name in ("ferry", "ferry-odbc"):
        shutil.copy(FERRY.with_name(name), programs)
    build_image(bench, podman, "--build-context", f"build={bench.folder / 'stage'}")
    socket = bench.folder / "podman.sock"
    # The containers' bridge and firewall rules stay in a network namespace of their own.
    bench.spawn("--net", *podman, "system", "service", "--time=0", f"unix://{socket}", program="unshare")
    wait_until(socket.exists, "podman to listen")

    def compose(*words):
        options = {"cwd": DEPLOY / "docker", "env": {"DOCKER_HOST": f"unix://{socket}"}, "timeout": 300}
        return bench.cli(*words, program=TOOLS / "docker-compose", **options).stdout

    def ferry(node, *words):
        return compose("exec", "-T", node, "sh", "-c", UNTIL_READY, "-", *words)

    try:
        compose("up", "--no-build", "--detach")
        compose("stop", "hub")
        ferry("hospital-a", "send", "lab", "glucose 5.4 mmol/L")
        compose("start", "hub")
        assert ferry("centre", "recv", "lab-results", "--count", 1) == "glucose 5.4 mmol/L\n"
    finally:
        compose("down", "--volumes")


UNTIL_READY = 'until ferry status >/dev/null 2>&1; do sleep 0.1; done; exec ferry "$@"'


@pytest.fixture
def kubectl(bench):
    """For an API server with no nodes. Its namespace enforces the strictest Pod Security Standard."""
    etcd, peer = (f"http://127.0.0.1:{bench.free_port()}" for _ in range(2))
    urls = [f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}"]
    bench.spawn(*urls, program=TOOLS / "etcd")
    bench.cli("genrsa", "-out", "accounts.key", program="openssl")
    (bench.folder / "tokens.csv").write_text("secret,admin,1,system:masters\n")
    port = bench.free_port()
    bench.spawn(
        *[f"--etcd-servers={etcd}", "--cert-dir=certificates", "--token-auth-file=tokens.csv"],
        *["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"],
        *["--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"],
        *["--service-account-issuer=test", "--endpoint-reconciler-type=none"],
        program=TOOLS / "kube-apiserver",
    )
    server = [f"--server=https://127.0.0.1:{port}", "--certificate-authority=certificates/apiserver.crt"]

    def run(*words, **options):
        return bench.cli(
            *server, "--token=secret", "--cache-dir=", *words, program=TOOLS / "kubectl", **options
        )

    wait_until(lambda: run("get", "namespace", "default", expect=None).returncode == 0, "the API server")
    run("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
    return run


@pytest.mark.parametrize("manifest", ["ferry.yaml", "replicas.yaml"])
def test_the_api_server_accepts_a_manifest_with_no_warning(kubectl, manifest):
    kubectl(
        "apply", "--validate=strict", "--warnings-as-errors", "--filename", DEPLOY / "kubernetes" / manifest
    )
    assert "centre" in kubectl("get", "statefulsets").stdout


def test_each_replica_gets_its_whole_folder(bench, kubectl):
    bench.cli("site", "build", DEPLOY / "kubernetes/site.yaml", "--out", "nodes")
    kubectl("apply", "--filename", DEPLOY / "kubernetes/replicas.yaml")
    spec = json.loads(kubectl("get", "statefulset", "centre", "--output=json").stdout)["spec"]
    sources = [each["secret"] for each in spec["template"]["spec"]["volumes"][0]["projected"]["sources"]]
    assert [source["name"] for source in sources] == [f"centre-{n}" for n in range(spec["replicas"])]
    for source in sources:
        name = source["name"]
        kubectl("create", "secret", "generic", name, f"--from-file=nodes/{name}")
        keys = json.loads(kubectl("get", "secret", name, "--output=json").stdout)["data"]
        assert {item["path"] for item in source["items"]} == {f"{name}/{key}" for key in keys}
