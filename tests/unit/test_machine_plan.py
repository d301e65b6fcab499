"""What `isolation: vm` compiles to, from hand-made facts. KVM is checked only here: the lab emulates."""

from __future__ import annotations

import re

import pytest
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.linux import qemu, vm_layout
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.images.boot_files import (
    DRIVERS,
    load_order,
    unpacked,
)
from hypothesis import given
from hypothesis import strategies as st

from .builders import compile_agent, found, plan_of

VM = {"isolation": "vm", "image": {"suite": "trixie"}}
WITHOUT_KVM = {"machines": {"architecture": "x86_64", "without_kvm": "no KVM", "lacks_9p": False}}


def options_of(plan, name):
    argv = qemu.command(plan["launch"]["machine"], [], 9, "/usr/bin/python3")
    return [value for option, value in zip(argv, argv[1:]) if option == name]


def test_kvm_is_used_where_there_is_one_even_if_waived():
    plan = plan_of({**VM, "waive": "vm.kvm"})
    assert options_of(plan, "-accel") == ["kvm"]
    assert ["DeviceAllow", "/dev/kvm rw"] in plan["launch"]["settings"]
    assert "/dev/kvm" not in str(plan["launch"]["machine"])


def test_emulation_must_be_asked_for():
    [message] = compile_agent(VM, **WITHOUT_KVM)[1]
    assert "waive: [vm.kvm]" in message
    plan = plan_of({**VM, "waive": "vm.kvm"}, **WITHOUT_KVM)
    assert options_of(plan, "-accel")[0].startswith("tcg")
    assert "/dev/kvm" not in str(plan["launch"])


@pytest.mark.parametrize(
    ("keys", "host", "problem"),
    [
        ({"users": "alice"}, {}, "bot.users: isolation: vm cannot be run by users"),
        ({"gpu": True, "waive": "gpu.devices"}, {}, "bot.gpu: isolation: vm cannot show a GPU"),
        ({"limits": {"memory": "256M"}}, {}, "bot.limits.memory: this is too little"),
        ({"limits": {"tasks": 16}}, {}, "bot.limits.tasks: this is too little"),
        (
            {"files": {"read": "/notes"}},
            {"paths": {"/notes": found("/notes", type="file")}},
            "'/notes' lies directly in /",
        ),
        ({}, {"machines": {"architecture": "aarch64", "without_kvm": None}}, "this one is aarch64"),
    ],
)
def test_what_a_machine_cannot_do_is_refused_by_name(keys, host, problem):
    [message] = compile_agent({**VM, **keys}, **host)[1]
    assert problem in message


def test_the_machine_fits_in_the_limits():
    machine = plan_of({**VM, "limits": {"memory": "1G", "cpu": "150%", "tasks": 200}})["launch"]["machine"]
    assert (machine["memory"] >> 20, machine["processors"], machine["tasks"]) == (832, 2, 200)


def test_the_outer_sandboxs_kernel_folders_are_never_shared():
    files = {"read": ["/srv/a", "/etc"], "write": "/var/tmp/b", "hide": "/proc/cpuinfo"}
    view = plan_of({**VM, "files": files})["launch"]["machine"]["view"]
    assert {vm_layout.share_of(entry["source"]) for entry in view if entry["kind"] == "own"} == {
        "/etc",
        "/run/agent-sandbox",
        "/sandbox",
        "/srv",
        "/var",
    }


def test_a_bounded_agent_keeps_its_temporary_files_on_the_machines_disk():
    launch = plan_of({**VM, "limits": {"disk": "1G"}})["launch"]
    assert ["temp" in {entry["kind"] for entry in view} for view in (launch["view"], launch["machine"]["view"])] == [
        True,
        False,
    ]


@given(st.text(st.sampled_from(",=a/ "), min_size=1))
def test_a_folders_name_adds_no_option(name):
    argv = qemu.command(plan_of(VM)["launch"]["machine"], [f"/{name}"], 9, "/usr/bin/python3")
    options = [option.replace(",,", ",") for option in re.findall(r"(?:[^,]|,,)+", argv[argv.index("-fsdev") + 1])]
    assert (len(options), options[2]) == (5, f"path=/{name}")


def test_modules_are_loaded_after_what_they_need():
    built_in = "\n".join(
        f"kernel/{name}.ko" for name in DRIVERS if name not in ("9p", "9pnet_virtio", "crc32c_generic")
    )
    needs = "net/9pnet.ko.xz fs/netfs.ko.xz"
    dependencies = f"fs/9p.ko.xz: {needs}\nnet/9pnet_virtio.ko.xz: {needs}\nother.ko:\n"
    assert load_order(dependencies, built_in) == [
        "fs/netfs.ko.xz",
        "net/9pnet.ko.xz",
        "net/9pnet_virtio.ko.xz",
        "fs/9p.ko.xz",
    ]
    with pytest.raises(KeyError, match="9pnet_virtio"):
        load_order("", built_in)


@given(st.binary(max_size=2000))
def test_a_kernel_that_is_not_understood_stays_as_it_is(kernel):
    assert unpacked(kernel) == kernel
