"""A QEMU guest with no network, driven through the QEMU guest agent, and systemd-nspawn machines inside it.

The agent's protocol: https://www.qemu.org/docs/master/interop/qemu-ga-ref.html
"""

import base64
import json
import os
import shlex
import socket
import subprocess
import tarfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]

# Long enough for emulation on a loaded machine. Only a failing test waits it out.
PATIENCE_SECONDS = int(os.environ.get("FERRY_PATIENCE_SECONDS", 300))

# Each is a copy of the guest's disk, on which a container can boot.
SPARE_DISKS = ("nvme2n1", "nvme3n1", "nvme4n1", "nvme5n1", "nvme6n1")

# The disks are NVMe, whose driver is built into the kernel. Without `norandmaps`, emulation would translate
# each program anew at every start.
KERNEL_OPTIONS = (
    "root=/dev/nvme0n1 rootwait rw console=ttyS0 quiet panic=-1 norandmaps mitigations=off init_on_alloc=0 "
    "cryptomgr.notests nvme_core.io_timeout=300"
)


def accelerator():
    """A virtual machine may have /dev/kvm though its processor cannot run a guest, which then hangs."""
    supported = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    return "kvm" if supported and os.access("/dev/kvm", os.R_OK | os.W_OK) else "tcg"


class Machine:
    """Runs bash scripts, which stop at the first command that fails."""

    def __init__(self, agent, name, entry=()):
        self.name = name
        self._agent = agent
        self._entry = entry

    def attempt(self, script, user="root", timeout=PATIENCE_SECONDS):
        """Returns the exit status, and all that the script printed. It starts in the user's home folder."""
        home = "/root" if user == "root" else f"/home/{user}"
        words = [
            *("timeout", "--kill-after=5", str(timeout), *self._entry),
            *("setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"),
            *("bash", "-ec", f"exec 2>&1 </dev/null; cd {home}; umask 022; export LC_ALL=C.UTF-8\n{script}"),
        ]
        return self._agent.execute(words)

    def run(self, script, **options):
        status, output = self.attempt(script, **options)
        assert status == 0, f"on {self.name}, exit status {status} from:\n{script}\n{output}"
        return output

    def wait_until(self, condition, **options):
        """`condition` is a shell command. Returns what it printed when it succeeded."""
        status, output = self.attempt(
            f'until said=$({{ {condition}; }} 2>&1); do sleep 1; done; echo "$said"', **options
        )
        assert status == 0, f"on {self.name}, waited in vain for: {condition}\n{self.attempt(condition)[1]}"
        return output

    def write(self, path, text):
        self.run(f"printf %s {shlex.quote(text)} > {path}")

    def ferry(self, arguments):
        """Runs the command against the packaged service."""
        return self.run(f"ferry -c /etc/ferry/node.yaml {arguments}")

    def report(self):
        log = "journalctl --unit ferry --lines 30 --no-pager --output cat"
        return self.attempt(f"{log}; ferry -c /etc/ferry/node.yaml status", timeout=60)[1]


class Agent:
    def __init__(self, connection):
        connection.settimeout(PATIENCE_SECONDS)
        self._stream = connection.makefile("rw")

    def ask(self, command, arguments):
        print(json.dumps({"execute": command, "arguments": arguments}), file=self._stream, flush=True)
        answer = json.loads(self._stream.readline())
        assert "return" in answer, answer
        return answer["return"]

    def execute(self, words):
        process = self.ask("guest-exec", {"path": words[0], "arg": words[1:], "capture-output": True})
        pause = 0.05
        while not (state := self.ask("guest-exec-status", process))["exited"]:
            time.sleep(pause)
            pause = min(pause * 1.5, 0.5)
        output = b"".join(base64.b64decode(state.get(name, "")) for name in ("out-data", "err-data"))
        return state.get("exitcode", -1), output.decode(errors="replace")


class Guest(Machine):
    """`files` maps names to files of this machine. They appear in /opt/test, in the containers too."""

    def __init__(self, image, files, folder):
        with tarfile.open(folder / "files.tar", "w", dereference=True) as archive:
            for name, path in files.items():
                archive.add(path, name)
        disks = [image / "disk", folder / "files.tar", *(image / "disk" for _ in SPARE_DISKS)]
        ours, theirs = socket.socketpair()
        command = f"""
            qemu-system-x86_64 -accel {accelerator()} -smp 1 -m 3G -nodefaults -display none
            -nic none -snapshot -no-reboot -chardev socket,id=agent,fd={theirs.fileno()}
            -device virtio-serial -device virtserialport,chardev=agent
        """.split()
        command += ["-kernel", image / "kernel", "-append", KERNEL_OPTIONS]
        command += ["-serial", f"file:{folder}/console.log"]
        for number, disk in enumerate(disks):
            command += ["-drive", f"file={disk},format=raw,if=none,id=disk{number}"]
            command += ["-device", f"nvme,drive=disk{number},serial={number}"]
        with theirs:
            self._qemu = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        super().__init__(Agent(ours), "the guest")
        self._spare_disks = list(SPARE_DISKS)
        self.machines = [self]

    def wait_for_boot(self):
        self.run(
            "mkdir /opt/test; tar -xf /dev/nvme1n1 -C /opt/test --no-same-owner; chmod -R a+rX /opt/test"
        )

    def boot_machine(self, name):
        """A container with its own disk, users and systemd. It shares the guest's loopback."""
        root = f"/machines/{name}"
        self.run(
            f"""
            mount --mkdir /dev/{self._spare_disks.pop()} {root}
            echo {name} > {root}/etc/hostname
            echo 127.0.0.1 {name} hub.example.org >> {root}/etc/hosts
            systemd-run --quiet --unit machine-{name} --property Type=notify --property Delegate=yes \\
                --property TimeoutStartSec={PATIENCE_SECONDS} \\
                systemd-nspawn --quiet --boot --directory {root} --bind-ro /opt/test --notify-ready yes \\
                --register no --keep-unit --console passive
            """
        )
        first_process = self.run(f"pgrep --parent $(systemctl show -P MainPID machine-{name})").strip()
        self.machines.append(Machine(self._agent, name, ("nsenter", "--all", f"--target={first_process}")))
        return self.machines[-1]

    def close(self):
        self._qemu.kill()
        self._qemu.wait()
