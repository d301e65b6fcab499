"""Throw-away hosts, each in a network namespace with no route out, reached over SSH."""

from __future__ import annotations

import os
import shlex
import subprocess
import time
from pathlib import Path

from .agent_images import AGENT_IMAGES
from .company_images import COMPANY_IMAGES
from .images import IMAGES
from .kernel_images import KERNEL_IMAGES
from .machine_images import MACHINE_IMAGES
from .mirrors import FRESH_IMAGES
from .nfs_images import NFS_IMAGES
from .system import STATE, LabError, call, lab_cgroup, say
from .tier_images import TIER_IMAGES
from .toolchain_images import TOOLCHAINS
from .update_images import UPDATE_IMAGES
from .windows.image import WINDOWS

ALL_IMAGES = {
    **IMAGES,
    **AGENT_IMAGES,
    **FRESH_IMAGES,
    **COMPANY_IMAGES,
    **TIER_IMAGES,
    **UPDATE_IMAGES,
    **MACHINE_IMAGES,
    **NFS_IMAGES,
    **KERNEL_IMAGES,
    **{image.name: image for image in (TOOLCHAINS, WINDOWS)},
}
SSH_CONFIG = STATE / "ssh_config"
SSH_SETTINGS = f"""\
Host *
  User root
  IdentityFile {STATE}/%n/key
  IdentitiesOnly yes
  BatchMode yes
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
  LogLevel ERROR
  ConnectTimeout 60
  ServerAliveInterval 20
  ControlMaster auto
  ControlPersist 10m
  ControlPath {STATE}/%n/ssh-%r
  ProxyCommand nsenter --net=/run/netns/aiagent-lab-%n socat - TCP:127.0.0.1:22,nodelay
"""


class Host:
    def __init__(self, name):
        self.name = name
        self.state = STATE / name
        self.netns = f"aiagent-lab-{name}"
        self.internet_netns = f"{self.netns}.internet"
        self.cgroup = lab_cgroup() / name

    def ssh(self, *options, user="root"):
        """The start of a command line that runs something on this host."""
        return ["ssh", "-F", str(SSH_CONFIG), "-l", user, *options, self.name]

    def run(self, script, check=True, timeout=300, user="root", **options):
        options.setdefault("input", "")
        done = subprocess.run(
            [*self.ssh(user=user), script], capture_output=True, text=True, timeout=timeout, check=False, **options
        )
        if check and done.returncode:
            raise LabError(f"{script!r} exited with {done.returncode} on {self.name}:\n{done.stdout}{done.stderr}")
        return done

    def start(self, image_name):
        if os.geteuid() != 0:
            raise LabError("The lab needs root, to make namespaces and mounts.")
        image = ALL_IMAGES[image_name]
        folder = image.ensure()
        self.stop()
        say(f"Booting {self.name} from the {image_name} image.")
        STATE.mkdir(mode=0o700, exist_ok=True)
        self.state.mkdir()
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.state / "key")
        if not SSH_CONFIG.exists() or SSH_CONFIG.read_text() != SSH_SETTINGS:
            SSH_CONFIG.write_text(SSH_SETTINGS)
        call("ip", "netns", "add", self.netns)
        call("ip", "-n", self.netns, "link", "set", "lo", "up")
        self.spawn(
            self._vm_command(image) if image.virtual else self._container_command(folder), self.state / "boot.log"
        )

    def spawn(self, argv, log_path, subgroup=""):
        """Starts a process on this machine that lasts until `stop`."""
        cgroup = self.cgroup / subgroup
        cgroup.mkdir(parents=True, exist_ok=True)
        enter = f'echo $$ >{shlex.quote(str(cgroup))}/cgroup.procs && exec "$@"'
        with open(log_path, "w") as log:
            return subprocess.Popen(
                ["sh", "-c", enter, "sh", *argv],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _container_command(self, image):
        script = Path(__file__).with_name("container.sh")
        return ["unshare", "-mCpf", "--kill-child", "--mount-proc", "sh", script, image, self.state, self.netns]

    def _vm_command(self, image):
        disk = self.state / "disk.img"
        image.make_disk(disk, self.state / "key.pub")
        return [
            "nsenter", f"--net=/run/netns/{self.netns}", *image.qemu(image.folder, disk),
            # QEMU reaches only what its namespace does: nothing, or the mock internet.
            "-nic", "user,model=virtio-net-pci,hostfwd=tcp:127.0.0.1:22-10.0.2.15:22",
        ]  # fmt: skip

    def wait(self, seconds=400):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            if self.run("systemctl is-system-running --wait", check=False).stdout.strip() in ("running", "degraded"):
                return
            if not self._alive():
                break
            time.sleep(0.3)
        raise LabError(f"{self.name} did not boot:\n{(self.state / 'boot.log').read_text()[-3000:]}")

    def _alive(self):
        return "populated 1" in (self.cgroup / "cgroup.events").read_text()

    def stop(self):
        for socket in self.state.glob("ssh-*"):
            subprocess.run(["ssh", "-S", socket, "-O", "exit", self.name], capture_output=True, check=False)
        if self.cgroup.exists():
            (self.cgroup / "cgroup.kill").write_text("1")
            deadline = time.monotonic() + 30
            while self._alive() and time.monotonic() < deadline:
                time.sleep(0.05)
            for folder, _folders, _files in os.walk(self.cgroup, topdown=False):
                os.rmdir(folder)
        for netns in (self.netns, self.internet_netns):
            if os.path.exists(f"/run/netns/{netns}"):
                call("ip", "netns", "delete", netns)
        call("rm", "-rf", "--one-file-system", self.state)
