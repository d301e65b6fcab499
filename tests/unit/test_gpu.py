"""What `gpu: true` compiles to, from hand-made facts."""

from __future__ import annotations

from ansible_collections.aiagent.sandbox.plugins.module_utils._core.revocation import revokes
from ansible_collections.aiagent.sandbox.plugins.module_utils._model.linux.images import GPU_LIBRARIES, GPU_PROGRAMS
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.gpu import driver_libraries
from ansible_collections.aiagent.sandbox.plugins.module_utils._platform.linux.privileged.tiers import hooks
from ansible_collections.aiagent.sandbox.plugins.plugin_utils._compile.linux.gpu import compile_gpu

from .builders import compile_agent, plan_of, policy_of

NVIDIA = {
    "devices": ["/dev/nvidia-uvm", "/dev/nvidia0", "/dev/nvidiactl"],
    "paths": ["/sys/module/nvidia"],
    "libraries": {"libcuda.so.1": "/usr/lib/libcuda.so.550.1"},
    "programs": {"nvidia-smi": "/usr/bin/nvidia-smi"},
}


def test_a_hosts_gpu_changes_nothing_for_an_agent_that_does_not_ask():
    assert plan_of({}, gpu=NVIDIA) == plan_of({})
    assert plan_of({"gpu": False}, gpu=NVIDIA)["launch"] == plan_of({})["launch"]


def test_a_host_without_one_needs_a_waiver():
    [message] = compile_agent({"gpu": True})[1]
    assert "waive: [gpu.devices]" in message
    assert plan_of({"gpu": True, "waive": "gpu.devices"})["launch"] == plan_of({})["launch"]


def test_taking_it_away_revokes():
    given, taken = plan_of({"gpu": True}, gpu=NVIDIA), plan_of({}, gpu=NVIDIA)
    assert (revokes(given, taken), revokes(taken, given)) == (True, False)


def test_a_missing_uvm_device_fails_the_deploy_unless_it_is_waived():
    without_uvm = {**NVIDIA, "devices": NVIDIA["devices"][1:]}
    [message] = compile_agent({"gpu": True}, gpu=without_uvm)[1]
    assert "nvidia-modprobe" in message and "waive: [gpu.devices]" in message
    waived = plan_of({"gpu": True, "waive": ["gpu.devices"]}, gpu=without_uvm)
    assert {"kind": "device", "path": "/dev/nvidia0"} in waived["launch"]["view"]


def test_only_an_image_is_shown_the_driver():
    shown, native = (
        compile_gpu(policy_of({"gpu": True}), {"gpu": NVIDIA}, has_own_root) for has_own_root in (True, False)
    )
    assert shown.extend({"PATH": "/bin"}) == {"PATH": f"/bin:{GPU_PROGRAMS}", "LD_LIBRARY_PATH": GPU_LIBRARIES}
    assert native.extend({"PATH": "/bin"}) == {"PATH": "/bin"}


def test_an_images_library_path_is_kept(monkeypatch):
    monkeypatch.setattr(hooks, "details_of", lambda _folder: {"variables": {"LD_LIBRARY_PATH": "/opt/app/lib"}})
    shown = compile_gpu(policy_of({"gpu": True}), {"gpu": NVIDIA}, has_own_root=True).extend({"PATH": "/bin"})
    assert (
        hooks.HOOKS["container"].environment({"image": "folder", "environment": shown})["LD_LIBRARY_PATH"]
        == f"/opt/app/lib:{GPU_LIBRARIES}"
    )


def test_the_drivers_libraries_are_picked_from_the_loaders_cache():
    cache = """5 libs found in cache `/etc/ld.so.cache'
\tlibcuda.so.1 (libc6) => /lib32/libcuda.so.1
\tlibcuda.so.1 (libc6,x86-64) => /first/libcuda.so.1
\tlibcuda.so.1 (libc6,x86-64) => /second/libcuda.so.1
\tlibcudart.so.12 (libc6,x86-64) => /lib/libcudart.so.12
\tlibEGL_nvidia.so.0 (libc6,AArch64, OS ABI: Linux 3.7.0) => /lib/libEGL_nvidia.so.0
"""
    assert driver_libraries(cache) == {
        "libcuda.so.1": "/first/libcuda.so.1",
        "libEGL_nvidia.so.0": "/lib/libEGL_nvidia.so.0",
    }
