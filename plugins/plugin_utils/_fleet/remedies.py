"""How to mend each control, for the report."""

from __future__ import annotations

_DEPLOY = "Run the deploy playbook"
_FENCE = f"{_DEPLOY}. If it fails too, something on the host overrides the fence: on Linux, look for drop-ins in `/etc/systemd/system/service.d`."
_GATEWAY = f"{_DEPLOY}, which restores the gateway's program and rules. If it fails too, read the gateway's log."
_LIMIT = f"{_DEPLOY}. A host that cannot enforce limits needs, on Linux, cgroup v2 with this controller."

REMEDIES = {
    "account.unprivileged": f"{_DEPLOY}, which locks the account and takes other groups and sudo rights from it. Find out who gave them.",
    "files.read": f"If a grant cannot be read, mend its mode or take it out of `files.read`. Otherwise: {_FENCE}",
    "files.write": f"If a grant cannot be written, mend its mode or take it out of `files.write`. Otherwise: {_FENCE}",
    "files.hide": f"{_DEPLOY}, which restarts what lost its cover. If the file is often replaced, hide the folder around it.",
    "files.code": f"{_DEPLOY}, which puts the controller's code back. Find out who changed it.",
    "files.private": f"{_DEPLOY}, which restores the folders' owners and modes.",
    "files.temp": _FENCE,
    "files.profiles": f"{_DEPLOY}, which closes to the agent each profile that somebody has shared.",
    "files.config": f"{_DEPLOY}. If the file cannot be shown, give it a path that no grant or system folder covers.",
    "files.workspace": f"Checkouts need a file system that can be idmapped, such as ext4, XFS or Btrfs. Otherwise: {_FENCE}",
    "files.personal": _FENCE,
    "git.private": f"Take `git: shared` out of the policy, if it is there. {_DEPLOY}.",
    "people.access": f"Take `nobody` and its group out of `users`, if they are there. {_DEPLOY}, which restores the helper.",
    "people.apart": f"{_DEPLOY}. If it fails too, remove the agent and deploy it again, which keeps people's homes.",
    "process.terminal": _FENCE,
    "process.launch": f"{_DEPLOY}, which restores the launcher. If a granted path is gone, restore it or change the policy.",
    "process.command": "Install the program, grant its folder in `files.read` and `path`, or correct `command`.",
    "process.privileges": _FENCE,
    "process.visibility": _FENCE,
    "process.sockets": _FENCE,
    "process.ipc": _FENCE,
    "process.syscalls": _FENCE,
    "process.devices": _FENCE,
    "gpu.devices": f"Load the GPU's driver. {_DEPLOY}, which lists the devices again.",
    "network.direct": f"{_DEPLOY}, which restores the packet rules. If it fails too, stop the agent, and look for what overrides them.",
    "network.filter": f"{_DEPLOY}, which loads the pf anchor again. Where a VPN has replaced pf's main rules, waive this.",
    "network.lookups": "Windows cannot enforce this. Show the agent nothing that must not leave, or run it on Linux.",
    "network.gateway": _GATEWAY,
    "network.names": _GATEWAY,
    "network.addresses": _GATEWAY,
    "network.fronting": _GATEWAY,
    "network.host_ports": _GATEWAY,
    "network.publish": f"Free the port if another program has taken it. {_DEPLOY}.",
    "credentials.brokered": f"{_DEPLOY}. If others could read the keys' file, replace the keys.",
    "secrets.private": f"{_DEPLOY}. If others could read the secrets' file, replace the secrets.",
    "service.fence": f"{_DEPLOY}, which restores the service, sets foreign drop-ins aside and restarts it under the current policy.",
    "service.running": f"Fix what its log names: `agent-sandbox logs NAME` has all of it. {_DEPLOY} if it is stopped.",
    "proof.schedule": f"{_DEPLOY}, which restores the timers.",
    "apparmor.profile": f"{_DEPLOY}, which loads the profile again. A host without AppArmor needs it turned on in its kernel.",
    "vm.kernel": f"{_DEPLOY}. If the machine does not boot, its error quotes the console: check the image's kernel.",
    "vm.kvm": "Turn on virtualisation in the firmware, or nested virtualisation in the hypervisor, and open `/dev/kvm` to more than root.",
    "seatbelt.profile": f"{_DEPLOY}, which writes the profile again. Find out who changed it.",
    "limits.memory": _LIMIT,
    "limits.cpu": _LIMIT,
    "limits.tasks": _LIMIT,
    "limits.disk": f"{_DEPLOY}. On Linux the host needs loop devices.",
}
