"""The controls. Their ids are shared by policies, docs, the probe and reports, and never change."""

from __future__ import annotations

CONTROLS = {
    "account.unprivileged": "The agent has a locked account of its own, with no login and no other group.",
    "files.read": "It sees only the system's programs, its own folders and its grants, and can read those.",
    "files.write": "It can write its own folders and `files.write`, and nothing else.",
    "files.hide": "It cannot open a hidden path, or uncover one by renaming a folder above it.",
    "files.code": "Its code is as deployed, belongs to root and is read-only.",
    "files.private": "Its home and data belong to it, and no other account on the host can reach them.",
    "files.temp": "Its `/tmp`, `/var/tmp` and `/dev/shm` are its own.",
    "process.launch": "The launcher is as deployed and starts a command, and a service's program can be found.",
    "process.privileges": "It has no capability, and cannot gain one or make a set-uid file or a namespace.",
    "process.visibility": "It sees no process of another account.",
    "process.sockets": "It reaches none of the host's sockets, under `/run` or abstract.",
    "process.ipc": "It reaches none of the host's shared memory or message queues.",
    "process.syscalls": "System calls beyond those of an ordinary service are refused, as are keyrings and io_uring.",
    "process.devices": "It has only the harmless devices, such as `/dev/null`, and its own terminals.",
    "network.direct": "Its network has a loopback interface of its own and nothing else. No UDP leaves it.",
    "network.gateway": "Its gateway is confined, enforces the current policy, and lets a listed name through.",
    "network.names": "An unlisted name does not resolve, and an unlisted port of a listed one is refused.",
    "network.addresses": "A listed name does not lead to the host itself.",
    "network.fronting": "A TLS hello or an HTTP `Host` that names an unlisted site is refused.",
    "network.host_ports": "It reaches no port of the host's loopback that is not declared.",
    "network.publish": "Its published ports listen, as deployed.",
    "credentials.brokered": "Its keys are stored for root alone. Only a request with the placeholder gets one, and loses every other.",
    "secrets.private": "Its secrets are stored for root alone and reach it without passing through a unit.",
    "service.fence": "Its service's unit is as deployed, and the running service is inside the whole fence.",
    "apparmor.profile": "An enforcing AppArmor profile repeats the file rules.",
    "limits.memory": "The kernel limits the memory of all its processes together.",
    "limits.cpu": "The kernel limits the processor time of all its processes together.",
    "limits.tasks": "The kernel limits the number of its processes and threads.",
}
