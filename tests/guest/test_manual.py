"""Follows the guide, the installation page and the runbook word for word, on machines that run systemd.

The commands are the pages' own `sh` blocks. The tests add only what the pages say in prose, such as carrying
a file to another machine. The machines share one loopback, so the site keeps its addresses.
"""

import re
import subprocess
import textwrap

import pytest
from guest import REPOSITORY

SPOOL = "/var/spool/ferry"
FERRY = "ferry -c /etc/ferry/node.yaml"
REGION = "/root/east-region"


def blocks(page, heading=".*"):
    """The `sh` blocks of the sections whose heading matches, at any level and without their subsections."""
    sections = re.split(r"^(?=#+ )", (REPOSITORY / "docs" / page).read_text(), flags=re.M)
    text = "".join(section for section in sections if re.match(f"#+ {heading}\n", section))
    found = [textwrap.dedent(block) for block in re.findall(r"```sh\n(.*?) *```", text, re.S)]
    assert found, f"{page} has no commands under {heading}"
    return found


@pytest.fixture(scope="module")
def files(package, tmp_path_factory):
    """The package, and the same with a higher version, to upgrade to."""
    folder = tmp_path_factory.mktemp("upgrade")
    subprocess.run(["dpkg-deb", "--raw-extract", package, folder / "tree"], check=True)
    control = folder / "tree/DEBIAN/control"
    control.write_text(re.sub(r"^Version: .*", r"\g<0>+1", control.read_text(), flags=re.M))
    subprocess.run(
        ["dpkg-deb", "-Znone", "--root-owner-group", "-b", "tree", "next.deb"], cwd=folder, check=True
    )
    return {
        "ferry_1.deb": package,
        "ferry_2.deb": folder / "next.deb",
        "deploy/region.yaml": REPOSITORY / "deploy/region.yaml",
    }


class Region(dict):
    """The machines, by the name of the node that each runs."""

    def __init__(self, guest):
        self.guest = guest

    def install(self, name):
        machine = self[name] = self.guest.boot_machine(name)
        machine.run("cp /opt/test/ferry_1.deb .\n" + blocks("tasks/install.md", "The Debian package")[0])
        return machine

    def carry(self, source, paths, target):
        """Into root's home folder, where only root can read the copies."""
        origin, home = f"/machines/{self[source].name}", f"/machines/{self[target].name}/root"
        self.guest.run(f"umask 077; cp -r --no-preserve=mode {origin}{paths} {home}")

    def follow_install_page(self, heading, name):
        self.carry("centre", f"{REGION}/production/{name}", name)
        self[name].run(blocks("tasks/install.md", heading)[0].replace("hospital-b", name))

    def runbook(self, heading):
        """Returns a function for each block, which runs it on the machine that it names."""
        (prelude,) = blocks("tasks/troubleshoot.md", "Runbook")
        return [
            lambda block=block: self[re.match(r"# On (\S+)", block)[1]].run(prelude + block)
            for block in blocks("tasks/troubleshoot.md", re.escape(heading))
        ]

    def wait_until_live(self, name):
        self["centre"].wait_until(f"{FERRY} status --node {name}")

    def check_result_arrives(self, origin, text):
        self[origin].ferry(f"send lab-results@centre '{text}'")
        self["centre"].wait_until(f"grep '{text}' {SPOOL}/results.txt")


@pytest.fixture(scope="module")
def region(guest):
    return Region(guest)


@pytest.fixture(autouse=True)
def after_no_failure(request, failures=[]):
    """Each test needs the region as the one before has left it."""
    failures.append(request.session.testsfailed)
    if failures[-1] != failures[0]:
        pytest.skip("an earlier step has failed")


def test_the_guide_runs_on_one_machine(region):
    centre = region.install("centre")
    centre.run("ln -s /opt/test/deploy .\n" + "".join(blocks("tasks/quick-start.md", r"1\. .*")))
    start, *second_terminal = blocks("tasks/quick-start.md", r"[2-7]\. .*")
    centre.run(f"systemd-run --unit trial --working-directory {REGION} {start}")
    centre.wait_until("journalctl --unit trial --output cat | grep '^site .* is ready'")
    output = centre.run(f"cd {REGION}\n" + "".join(second_terminal), timeout=900)
    assert "MSA|AA|1042" in output and "path: hospital-a > standby > centre" in output
    centre.run("systemctl stop trial")


def test_the_guides_region_moves_to_real_machines(region):
    region["centre"].run(f"cd {REGION}\n" + blocks("tasks/quick-start.md", r"8\. .*")[0])
    region["centre"].run(f"ln -s {REGION}/production pki")
    region.follow_install_page("Start the node", "centre")
    for name in ("hub", "hospital-b"):
        region.install(name)
        region.follow_install_page("Start the node", name)
    for name in ("centre", "hospital-b"):
        region[name].run("useradd --create-home pacs")
        region[name].run(blocks("tasks/install.md", "Let an application use the folders")[0])

    region.check_result_arrives("hospital-b", "HGB 135 g/L")
    write_study = f"cd {SPOOL}/out; mkdir study; echo slice > study/1.dcm; touch study.done"
    region["hospital-b"].run(write_study, user="pacs")
    assert region["centre"].wait_until(f"cat {SPOOL}/in/hospital-b/study/1.dcm", user="pacs") == "slice\n"
    region["hospital-b"].wait_until(f"! ls -A {SPOOL}/out | grep -E '^study|sent$|gone$'")


def test_a_hospital_joins_by_invitation(region):
    invite, join, certify = (
        block.replace("--out nodes", "--out production")
        for block in blocks("tasks/site.md", "Add a hospital")
    )
    prelude = f"cd {REGION}\n" + blocks("tasks/troubleshoot.md", "Runbook")[0]
    region["centre"].run(prelude + "echo '  hospital-d: {group: hospital}' >> site.yaml")
    region["centre"].run(f"{prelude}{invite.strip()} --yes")
    hospital = region.install("hospital-d")
    region.carry("centre", f"{REGION}/production/hospital-d.invite", "hospital-d")
    hospital.run(join)
    region.check_result_arrives("hospital-d", "Na 140 mmol/L")
    region.wait_until_live("hospital-d")
    fingerprints = re.findall(r"\b[0-9a-f]{20}\b", region["centre"].run(prelude + certify))
    key = hospital.run("openssl pkey -in /etc/ferry/hospital-d.key -pubout -outform DER | sha256sum")
    assert key[:20] in fingerprints
    hospital.run("systemctl restart ferry")
    region.check_result_arrives("hospital-d", "with its own key")
    hospital.run("systemctl stop ferry")


def test_a_node_keeps_its_messages_when_its_file_is_updated(region):
    hospital = region["hospital-b"]
    hospital.ferry("send orders 'order 1'")
    for name in ("hub", "hospital-b"):
        region.follow_install_page("Update the node file", name)
    assert "hospital-d" in region["hub"].run("cat /etc/ferry/node.yaml")
    assert "hospital-d" in region["hub"].ferry("link ls")
    hospital.run("systemctl restart ferry")
    check_order_is_kept(hospital)


def check_order_is_kept(hospital):
    assert "order 1" in hospital.ferry("queue browse orders --json")


def test_add_a_hospital(region):
    request, sign, start = region.runbook("Add a hospital")
    region.install("hospital-c")
    request()
    region.carry("hospital-c", "/etc/ferry/hospital-c.csr", "centre")
    sign()
    region.carry("centre", f"{REGION}/production/{{hospital-c.crt,ca.crt}}", "hospital-c")
    start()
    region.wait_until_live("hospital-c")
    region.check_result_arrives("hospital-c", "K 4.1 mmol/L")


def test_retire_a_node(region):
    for step in region.runbook("Retire a node"):
        step()
    assert "hospital-c" not in region["hub"].ferry("link ls")
    assert region["hospital-c"].attempt("systemctl is-enabled ferry")[1] == "disabled\n"


def test_a_purge_keeps_the_data(region):
    machine = region["hospital-c"]
    assert "Keeping /var/lib/ferry" in machine.run("dpkg --purge ferry")
    assert machine.run("ls /etc/ferry/*.key /var/lib/ferry/records.mdb; test ! -e /etc/ferry/node.yaml")


def test_replace_a_dead_hub(region):
    revoke, request, sign, start = region.runbook("How do I replace a dead hub?")
    region["hub"].run("systemctl disable --now ferry")
    region["hospital-b"].ferry("send lab 'while the hub was dead'")
    revoke()
    region["spare"] = region["hub"]
    region["hub"] = region.pop("hospital-c")
    region["hub"].run(
        "rm -r /etc/ferry /var/lib/ferry\n" + blocks("tasks/install.md", "The Debian package")[0]
    )
    request()
    region.carry("hub", "/etc/ferry/hub.csr", "centre")
    sign()
    region.carry("centre", f"{REGION}/production/{{hub.crt,ca.crt,hub/node.yaml}}", "hub")
    start()
    region["centre"].wait_until(f"grep 'while the hub was dead' {SPOOL}/results.txt")


def test_upgrade_a_node(region):
    hospital = region["hospital-b"]
    process = "systemctl show -P MainPID ferry"
    before = hospital.run(f"rm ferry_1.deb; cp /opt/test/ferry_2.deb .; {process}")
    (upgrade,) = region.runbook("Upgrade one node at a time")
    upgrade()
    assert hospital.run(process) not in (before, "0\n")
    check_order_is_kept(hospital)


def test_recover_from_a_full_disk(region):
    hospital = region["hospital-b"]
    hospital.run("fallocate --length $(( $(df --output=avail -k / | tail -1) - 100000 ))K /filler")
    hospital.wait_until(f"{FERRY} status --json | grep disk-full")
    hospital.run("rm /filler")
    region.check_result_arrives("hospital-b", "after the full disk")
    hospital.ferry("verify")


def test_fail_a_node_over(region):
    old, new = (f"/machines/{region[name].name}" for name in ("hospital-b", "spare"))
    region["hospital-b"].run("systemctl kill --signal KILL ferry; systemctl disable --now ferry")
    region.guest.run(f"rm -r {new}/etc/ferry; cp -a {old}/etc/ferry {new}/etc/")
    for path in ("/var/lib/ferry", SPOOL):
        region.guest.run(f"mount --bind {old}{path} {new}{path}")
    region["hospital-b"] = region.pop("spare")
    (start,) = region.runbook("How do I fail a node over to another machine?")
    start()
    check_order_is_kept(region["hospital-b"])
    region.check_result_arrives("hospital-b", "after the failover")


def test_recover_from_a_lost_data_folder(region):
    hospital = region["hospital-b"]
    hospital.ferry("backup /var/backups/ferry-latest")
    hospital.run("systemctl stop ferry; umount /var/lib/ferry; rm -r /var/lib/ferry")
    assert hospital.attempt("systemctl start ferry")[0] != 0
    hospital.wait_until("journalctl --unit ferry | grep 'mount its disk at /var/lib/ferry'", timeout=60)
    hospital.run("mount -t tmpfs new-disk /var/lib/ferry")
    hospital.wait_until(f"{FERRY} status --json | grep data-lost")
    (restore,) = region.runbook("What do I do when the data folder is lost?")
    restore()
    check_order_is_kept(hospital)
    region.check_result_arrives("hospital-b", "after the loss")
