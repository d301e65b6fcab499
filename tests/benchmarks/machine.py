"""The tiers benchmark's rows for `vm`, which needs a host of its own."""

from __future__ import annotations

import json
import re

from ansible_collections.aiagent.sandbox.plugins.module_utils._model.linux import qemu, vm_layout

from ..lab.agents import STATE, Agent
from ..lab.machine_images import GUEST
from ..lab.playbooks import deploy
from .report import Figure
from .tiers import MEMORY, STARTS_PER_ROUND, idle_deploys, start_figure, time_cases
from .workload import fresh_host

AGENTS = {"native": {}, "vm": {"isolation": "vm", "image": GUEST, "waive": ["vm.kvm"]}}


def measure(rounds):
    with fresh_host("machines", {}) as host:
        deploy(host.name, AGENTS)
        agent = Agent(host, "vm")
        machine = json.loads(host.run(f"cat {agent.manifest}").stdout)["current"]["launch"]["machine"]
        tier = "`vm`, emulated" if machine["emulate"] else "`vm`, with KVM"

        before = float(host.run(MEMORY).stdout)
        with agent.in_background("true"):
            taken = float(host.run(MEMORY).stdout) - before
        yield Figure(f"{tier}: memory of one idle run, with its caller and QEMU", f"{taken:.0f} MiB")

        commands = {"bare": _bare_qemu(host, machine), "ours": ["agent-sandbox", "exec", "vm", "--", "echo"]}
        times = time_cases(
            host,
            {case: {"folder": "/", "argv": argv, "before": "true", "user": "root"} for case, argv in commands.items()},
            rounds,
        )
        yield start_figure(
            f"{tier}: until a run's first output", times["ours"]["output"], qemu.PROGRAM, times["bare"]["output"]
        )
        yield from idle_deploys(host, AGENTS, rounds * STARTS_PER_ROUND)


def _bare_qemu(host, machine):
    """Return a command for the same VM without confinement, with `echo` in place of our guest init."""
    image = host.run(f"echo {STATE}/images/disk-*").stdout.strip()
    words = [word.replace(vm_layout.IMAGE, image) for word in qemu.command(machine, ["/usr", "/srv"], [], 0)]
    words = [
        re.sub(r"^socket,id=link.*", "null,id=link", re.sub(r" -- .*", " loglevel=0 -- /usr/bin/echo", word))
        for word in words
    ]
    return ["sh", "-c", '"$@" | grep -a _guest --line-buffered', "sh", *words]
