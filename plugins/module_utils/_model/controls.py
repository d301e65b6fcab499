"""One record for each control. Policies, plans, the proof, the report and the manual's tables all read it.

To add a control, add its record here, and a check that names its id: in _core/proof/checks.py for every platform, or
in _platform/*/proof/checks.py for one. Then run `make docs`. A control that applies and has no check is reported as
untested, which fails the deploy. Ids never change.
"""

from __future__ import annotations

from typing import Literal, NamedTuple

PlatformName = Literal["linux", "macos", "windows"]


class Missing(NamedTuple):
    """The platform can never enforce the control."""

    cause: str


class Platforms(NamedTuple):
    """What enforces a control on each platform, for the manual. None means that it does not exist there."""

    linux: str | Missing | None = None
    macos: str | Missing | None = None
    windows: str | Missing | None = None


class Control(NamedTuple):
    id: str
    # What holds, for the manual and the report.
    meaning: str
    # What an administrator should do when it is broken.
    remedy: str
    platforms: Platforms
    # It applies only to a policy that sets all of these keys...
    needs: tuple[str, ...] = ()
    # ...except on these platforms, which enforce it unasked and need no waiver if they cannot.
    default_on: tuple[PlatformName, ...] = ()
    # It applies only with this `isolation`.
    tier: str | None = None
    # On a host that cannot enforce it, the deploy fails without a waiver ("required") or only reports that
    # ("unneeded"). Plans do not list an "impossible" one: it counts as soon as the proof has a finding for it.
    waiver: Literal["required", "unneeded", "impossible"] = "required"
    # A deploy switches to a new plan only once the "before_switch" controls hold. "before_a_service" counts as that
    # if the agent has a service, which a broken plan must not replace, and otherwise as "after_switch".
    proved: Literal["before_switch", "before_a_service", "after_switch"] = "before_switch"
    # A dead gateway refuses everything, so refusals prove this control only while a listed name gets through.
    needs_gateway: bool = False


_DEPLOY = "Run the deploy playbook"
_OVERRIDDEN = (
    f"{_DEPLOY}. If that fails too, something on the host overrides the confinement: "
    "on Linux, look for drop-ins in `/etc/systemd/system/service.d`."
)
_GATEWAY = f"{_DEPLOY}, which restores the gateway's program and rules. If that fails too, read the gateway's log."
_LIMIT = f"{_DEPLOY}. To enforce this limit, a Linux host needs cgroup v2 with its controller."

_RECORDS = (
    Control(
        "account.unprivileged",
        "The agent has a locked account of its own, with no login and no other group.",
        f"{_DEPLOY}, which locks the account and takes other groups and sudo rights from it. Find out who gave them.",
        Platforms(linux="yes", macos="accounts", windows="accounts"),
    ),
    Control(
        "files.read",
        "The agent sees only the system's programs, its own folders and the paths that it is granted, and can read "
        "those.",
        f"If a grant cannot be read, fix its mode or take it out of `files.read`. Otherwise: {_OVERRIDDEN}",
        Platforms(linux="yes", macos="Seatbelt", windows="AppContainer; in `native`, must be waived"),
    ),
    Control(
        "files.write",
        "The agent can write its own folders and `files.write`, and nothing else.",
        f"If a grant cannot be written, fix its mode or take it out of `files.write`. Otherwise: {_OVERRIDDEN}",
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
    ),
    Control(
        "files.hide",
        "The agent cannot read or write a hidden path's content, or expose it by renaming a folder above it.",
        f"{_DEPLOY}, which restarts whatever can see the path. If the file is often replaced, hide its folder.",
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
    ),
    Control(
        "files.code",
        "The agent's code is as deployed, belongs to root and is read-only.",
        f"{_DEPLOY}, which puts the controller's code back. Find out who changed it.",
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
        needs=("code",),
        default_on=("linux", "macos"),
    ),
    Control(
        "files.install",
        "What the agent's install left is unchanged, belongs to root, has no set-id bit and is read-only.",
        f"{_DEPLOY}, which runs the install again. Unless the host's Python was replaced, find out who changed it.",
        Platforms(linux="yes"),
        needs=("install",),
    ),
    Control(
        "files.private",
        "The agent's home and data belong to its account, and no other account on the host can reach them.",
        f"{_DEPLOY}, which restores the folders' owners and modes.",
        Platforms(linux="yes", macos="file modes", windows="ACLs"),
    ),
    Control(
        "files.temp",
        "The agent has temporary folders of its own, and cannot see the host's.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt; `$TMPDIR` only", windows="ACLs"),
    ),
    Control(
        "files.profiles",
        "The agent cannot open users' Windows profiles, except for granted paths, even where `files.read` is waived.",
        f"{_DEPLOY}, which closes to the agent each profile that somebody has shared.",
        Platforms(windows="ACLs"),
    ),
    Control(
        "files.config",
        "The agent's settings files have the policy's text, and are read-only.",
        f"{_DEPLOY}. If the file cannot be shown, give it a path that no grant or system folder covers.",
        Platforms(linux="yes", macos="Seatbelt; outside `~/`, needs a fallback", windows="must be waived"),
        needs=("files.config",),
    ),
    Control(
        "files.workspace",
        "A user's run can write the checkout that it starts in, and sees nothing around it. New files there belong "
        "to the user.",
        f"Checkouts need ext4, XFS or Btrfs, or bindfs for NFS and its like. Otherwise: {_OVERRIDDEN}",
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
        needs=("users", "files.workspaces"),
    ),
    Control(
        "files.personal",
        "The agent can read the user's paths in `files.personal`, there and in its own home, and cannot write them.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
        needs=("users", "files.personal"),
    ),
    Control(
        "files.instructions",
        "The agent can read the user's instructions and skills, but cannot write them, or reach a login through them.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
        needs=("users", "files.instructions"),
    ),
    Control(
        "git.private",
        "A hook or setting that the agent writes in `.git` does not reach the user's repository.",
        f"Take `git: shared` out of the policy, if it is there. {_DEPLOY}.",
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
        needs=("users", "files.workspaces"),
        waiver="unneeded",
    ),
    Control(
        "git.signing",
        "The agent can have its run's commits and tags signed with the user's key, but nothing else, and cannot read "
        "the key.",
        f"Install git on the host. {_DEPLOY}, which restores the program.",
        Platforms(linux="yes", macos="Seatbelt", windows=Missing("signing is not built for Windows")),
        needs=("users", "files.workspaces", "sign_commits"),
    ),
    Control(
        "files.hold",
        "What the agent writes to `.envrc`, editor tasks and their like does not take effect before it is accepted.",
        f"{_DEPLOY}, which restores the program.",
        Platforms(linux="yes"),
        needs=("users", "files.workspaces"),
    ),
    Control(
        "undo.private",
        "The agent cannot read or write the snapshots with which a user undoes its runs.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt", windows="ACLs"),
        needs=("users", "files.workspaces"),
    ),
    Control(
        "people.access",
        "A user who is not listed cannot start the agent, and a folder outside the workspaces is not shared with it.",
        f"Take `nobody` and its group out of `users`, if they are there. {_DEPLOY}, which restores the helper.",
        Platforms(linux="yes", macos="launcher", windows="launcher"),
        needs=("users",),
        proved="after_switch",
    ),
    Control(
        "people.apart",
        "Each user's runs have an account, a home and a network of their own.",
        f"{_DEPLOY}. If that fails too, remove the agent and deploy it again, which keeps people's homes.",
        Platforms(linux="yes", macos="accounts", windows="accounts"),
        needs=("users",),
    ),
    Control(
        "people.forward",
        "A port that a user forwards from their agent admits no other user.",
        f"{_DEPLOY}, which restores the program.",
        Platforms(linux="yes"),
        needs=("users",),
    ),
    Control(
        "process.launch",
        "The launcher is as deployed, and can start a command.",
        f"{_DEPLOY}, which restores the launcher. If a granted path is gone, restore it or change the policy.",
        Platforms(linux="yes", macos="launcher", windows="launcher"),
    ),
    Control(
        "process.command",
        "The agent's `command`, and its interpreter if it is a script, can be found inside the sandbox.",
        "Install the program, grant its folder in `files.read` and `path`, or correct `command`.",
        Platforms(linux="yes", macos="yes", windows="yes"),
        needs=("command",),
        waiver="impossible",
        proved="before_a_service",
    ),
    Control(
        "process.privileges",
        "The agent has no capability and cannot gain one. It cannot make a namespace, or a set-uid or set-gid program.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt", windows="accounts"),
    ),
    Control(
        "process.visibility",
        "The agent sees no process of another account.",
        _OVERRIDDEN,
        Platforms(
            linux="yes", macos="Seatbelt", windows=Missing("Windows lists the names of all processes to every account")
        ),
        waiver="unneeded",
    ),
    Control(
        "process.tracing",
        "A debugger in a run can attach only to the agent's processes in that run.",
        _OVERRIDDEN,
        Platforms(linux="yes"),
    ),
    Control(
        "process.sockets",
        "The agent cannot reach the host's Unix sockets, whether under `/run` or abstract.",
        _OVERRIDDEN,
        Platforms(
            linux="yes",
            macos="Seatbelt",
            windows=Missing("named pipes and RPC services that are open to every account are open to it"),
        ),
        waiver="unneeded",
    ),
    Control(
        "process.ipc",
        "The agent reaches none of the host's shared memory or message queues.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt"),
    ),
    Control(
        "process.syscalls",
        "System calls beyond those of an ordinary service are refused, as are keyrings and io_uring.",
        _OVERRIDDEN,
        Platforms(linux="yes"),
    ),
    Control(
        "process.devices",
        "The agent has only harmless devices, such as `/dev/null` and its own terminals. It has no GPU unless it is "
        "given one.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt"),
    ),
    Control(
        "process.terminal",
        "The agent cannot reach the host's terminals, so it cannot type into anybody's shell.",
        _OVERRIDDEN,
        Platforms(linux="yes", macos="Seatbelt"),
    ),
    Control(
        "gpu.devices",
        "With `gpu: true`, the agent can open each of the host's GPUs.",
        f"Load the GPU's driver. {_DEPLOY}, which lists the devices again.",
        Platforms(linux="yes", macos=Missing("a Seatbelt profile for the GPU is not built")),
        needs=("gpu",),
    ),
    Control(
        "network.direct",
        "The agent reaches the network only through its gateway and the ports in its policy. It cannot send UDP to "
        "the outside.",
        f"{_DEPLOY}, which restores the packet rules. If that fails too, stop the agent, and look for what overrides"
        " them.",
        Platforms(linux="yes", macos="Seatbelt", windows="firewall"),
    ),
    Control(
        "network.filter",
        "A packet filter on the agent's account enforces the network rules a second time, and keeps other accounts "
        "away from its gateway.",
        f"{_DEPLOY}, which loads the pf anchor again. Where a VPN has replaced pf's main rules, waive this.",
        Platforms(macos="pf"),
    ),
    Control(
        "network.gateway",
        "The agent's gateway is confined, enforces the current policy, and lets a listed name through.",
        _GATEWAY,
        Platforms(linux="yes", macos="gateway", windows="gateway"),
    ),
    Control(
        "network.names",
        "An unlisted name does not resolve, and an unlisted port of a listed one is refused.",
        _GATEWAY,
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        needs_gateway=True,
    ),
    Control(
        "network.lookups",
        "No lookup of a name leaves the host. Outside Windows, `network.direct` covers this.",
        "Windows cannot enforce this. Show the agent nothing that must not leave, or run it on Linux.",
        Platforms(
            windows=Missing("Windows looks names up in a service of its own, which no rule on an account reaches")
        ),
        waiver="unneeded",
    ),
    Control(
        "network.shares",
        "The agent cannot reach a file server through Windows' own SMB or WebDAV client.",
        "No rule on an account is known to enforce this. Block outbound SMB for the host, and disable WebClient.",
        Platforms(
            windows=Missing("the kernel and a service open SMB and WebDAV connections, so they may pass its firewall")
        ),
        waiver="unneeded",
    ),
    Control(
        "network.addresses",
        "A listed name that resolves to the host itself is refused.",
        _GATEWAY,
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        needs_gateway=True,
    ),
    Control(
        "network.fronting",
        "A TLS hello or an HTTP `Host` that names an unlisted site is refused.",
        _GATEWAY,
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        needs_gateway=True,
    ),
    Control(
        "network.requests",
        "On an opened host, a request passes only if the request rules allow its method and its path.",
        _GATEWAY,
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        waiver="impossible",
        needs_gateway=True,
    ),
    Control(
        "network.host_ports",
        "The agent can reach only those ports on the host's loopback that `network.host_ports` lists.",
        _GATEWAY,
        Platforms(linux="yes", macos="Seatbelt", windows="firewall"),
        needs_gateway=True,
    ),
    Control(
        "network.approvals",
        "A host that a user approves opens for that user's runs alone, and nothing in a sandbox can approve.",
        f"{_DEPLOY}, which restores the program. If the helper's socket is in the sandbox, remove what mounts it.",
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        needs=("network.approvable",),
        needs_gateway=True,
    ),
    Control(
        "network.publish",
        "The ports in `network.publish` listen on the host, as deployed.",
        f"Free the port if another program has taken it. {_DEPLOY}.",
        Platforms(linux="yes", macos="Seatbelt", windows="firewall; `native` only"),
        needs=("network.publish",),
        proved="after_switch",
    ),
    Control(
        "credentials.brokered",
        "Only root can read the stored keys. A request gets the key only in exchange for the placeholder, at the real "
        "URL or a local one, and may carry no other key.",
        f"{_DEPLOY}. If others could read the keys' file, replace the keys.",
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        needs=("credentials",),
        needs_gateway=True,
    ),
    Control(
        "credentials.personal",
        "A key that a person gives is sent only from that person's runs, and no sandbox or other account can read it.",
        f"{_DEPLOY}, which restores the program. Then have people replace their keys.",
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        waiver="impossible",
        needs_gateway=True,
    ),
    Control(
        "credentials.push",
        "A credential with `push` changes only the branches that it lists, through git and through a forge's API.",
        _GATEWAY,
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        waiver="impossible",
        needs_gateway=True,
    ),
    Control(
        "logins.brokered",
        "A request gets a login's token only in exchange for its placeholder, and may carry no other token. An answer "
        "that issues a token at another endpoint is withheld.",
        _GATEWAY,
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        waiver="impossible",
        needs_gateway=True,
    ),
    Control(
        "network.certificates",
        "The certificates of the agent's opened hosts are valid for at least 30 more days, and only root can read "
        "their keys.",
        f"{_DEPLOY}, which renews or replaces them. If the dates are wrong, correct the host's clock.",
        Platforms(linux="yes", macos="gateway", windows="gateway"),
        waiver="impossible",
    ),
    Control(
        "secrets.private",
        "Only root can read the stored secrets, and they reach the agent without appearing in a systemd unit.",
        f"{_DEPLOY}. If others could read the secrets' file, replace the secrets.",
        Platforms(linux="yes", macos="launcher", windows="ACLs"),
    ),
    Control(
        "audit.trail",
        "Only root can open the audit trail, and `verify` finds none of its records changed or missing.",
        "Make the trail's folder root's, with mode 0700. If records were changed, find out who had root on this host, "
        "and then run `agent-sandbox audit --set-aside`.",
        Platforms(linux="yes", macos="file modes", windows="ACLs"),
    ),
    Control(
        "service.fence",
        "The agent's service's unit is as deployed, and the running service is fully confined.",
        f"{_DEPLOY}, which restores the service, sets foreign drop-ins aside and restarts it under the current policy.",
        Platforms(linux="yes", macos="launchd", windows="Task Scheduler"),
        needs=("service",),
        proved="after_switch",
    ),
    Control(
        "service.running",
        "The agent's service runs, or has finished with status 0. It does not crash in a loop.",
        f"Fix what its log names: `agent-sandbox logs NAME` has all of it. {_DEPLOY} if it is stopped.",
        Platforms(linux="yes", macos="yes", windows="yes"),
        needs=("service",),
        waiver="impossible",
    ),
    Control(
        "proof.schedule",
        "The host proves its agents again every day and after each boot.",
        f"{_DEPLOY}, which restores the timers.",
        Platforms(linux="yes", macos="launchd", windows="Task Scheduler"),
    ),
    Control(
        "apparmor.profile",
        "An AppArmor profile in enforce mode applies the file rules a second time, and another confines the gateway.",
        f"{_DEPLOY}, which loads the profile again. A host without AppArmor needs it turned on in its kernel.",
        Platforms(linux="where the host has AppArmor"),
        waiver="unneeded",
    ),
    Control(
        "vm.kernel",
        "The agent runs under a kernel of its own, booted from an image that it cannot change.",
        f"{_DEPLOY}. If the machine does not boot, its error quotes the console: check the image's kernel.",
        Platforms(linux="with `isolation: vm`"),
        tier="vm",
    ),
    Control(
        "vm.kvm",
        "The agent's virtual machine uses hardware virtualisation, through KVM. To allow emulation, waive this.",
        "Turn on virtualisation in the firmware, or nested virtualisation in the hypervisor, and open `/dev/kvm` to"
        " more than root.",
        Platforms(linux="with `isolation: vm`"),
        tier="vm",
    ),
    Control(
        "seatbelt.profile",
        "The agent's Seatbelt profile is as deployed, and the kernel holds its processes in a sandbox.",
        f"{_DEPLOY}, which writes the profile again. Find out who changed it.",
        Platforms(macos="Seatbelt"),
    ),
    Control(
        "limits.memory",
        "The kernel limits the memory of all of the agent's processes together.",
        _LIMIT,
        Platforms(
            linux="yes", macos=Missing("macOS has no memory limit for a group of processes"), windows="job object"
        ),
        needs=("limits.memory",),
        default_on=("linux",),
    ),
    Control(
        "limits.cpu",
        "The kernel limits the processor time of all of the agent's processes together.",
        _LIMIT,
        Platforms(linux="yes", macos=Missing("macOS has no processor quota"), windows="job object"),
        needs=("limits.cpu",),
    ),
    Control(
        "limits.tasks",
        "The kernel limits the number of the agent's processes and threads.",
        _LIMIT,
        Platforms(
            linux="yes",
            macos=Missing("macOS limits only the processes of each account, and no threads"),
            windows="job object",
        ),
        needs=("limits.tasks",),
        default_on=("linux", "windows"),
    ),
    Control(
        "limits.disk",
        "The agent's homes, data and temporary files lie on a volume of the size in `limits.disk`, and its "
        "service's log is bounded.",
        f"{_DEPLOY}. On Linux the host needs loop devices.",
        Platforms(
            linux="yes", macos=Missing("macOS has no such limit"), windows=Missing("a job object has no such limit")
        ),
        needs=("limits.disk",),
    ),
)
CONTROLS = {control.id: control for control in _RECORDS}
