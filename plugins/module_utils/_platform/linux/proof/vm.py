"""How an agent in a virtual machine is proved: once in the fence, with QEMU's rights, and once more inside the machine."""

from __future__ import annotations

from collections.abc import Iterator

from ...._core.proof.check import Check
from ...._model.launch import LinuxLaunch
from ...._model.linux import vm_layout
from ...._model.linux.vm_mounts import guest_view
from ...._model.mounts import devices_in
from .canaries import Canaries


def rounds(launch: LinuxLaunch, checks: list[Check], canaries: Canaries) -> Iterator[tuple[LinuxLaunch, list[Check]]]:
    if not (machine := launch.get("machine")):
        yield launch, checks
        return
    # The agent's program is on the disk, which only the machine can read.
    in_fence = [check for check in checks if check.control != "process.command"]
    in_fence += [
        Check("vm.kvm", f"open {path}", ("open_device", path), must_work=True) for path in devices_in(launch["view"])
    ]
    in_fence.append(Check("vm.kernel", "find its image mounted writable", ("find_writable_mount", vm_layout.IMAGE)))
    yield {**launch, "machine": None}, in_fence

    # A number of the host's may be that of any process of the guest's. A guest's kernel takes any datagram, which the fence then drops.
    inside = [
        check
        for check in checks
        if check.control not in ("process.visibility", "gpu.devices") and check.act[0] != "send_datagram"
    ]
    tasks = f"Max processes             {machine['tasks']} "
    inside += [
        Check(
            "vm.kernel",
            "find a kernel that was booted for it",
            ("find_text", "/proc/cmdline", vm_layout.KERNEL_MARK),
            must_work=True,
        ),
        Check("vm.kernel", "open its raw disk", ("read", "/dev/vda")),
        Check("limits.tasks", "find its limit", ("find_text", "/proc/self/limits", tasks), must_work=True),
    ]
    probing = {**machine, "is_probe": True, "view": machine["view"] + guest_view(canaries.view())}
    yield (
        {**launch, "machine": probing},
        [check._replace(description=f"in the machine, {check.description}") for check in inside],
    )
