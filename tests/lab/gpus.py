"""Fake GPUs, since the lab has none: device nodes with the real names, owners and modes, backed by the tun driver.

A sandbox's device filter refuses that driver, as it would a GPU's. Nothing here computes.
"""

from __future__ import annotations

from .agents import temporarily

SHOWN = ("/dev/nvidia0", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/kfd", "/dev/dri/renderD128")
# The display, and a node that the host keeps for root.
WITHHELD = ("/dev/dri/card0", "/dev/nvidia-caps/nvidia-cap1")
FILES = "/opt/rocm-6.0 /opt/rocm /etc/OpenCL /usr/lib/libcuda.so.1 /usr/lib/libcuda.so.550.1 /usr/bin/nvidia-smi"
PLUG_IN = """set -e
mkdir -p /dev/dri /dev/nvidia-caps /opt/rocm-6.0 /etc/OpenCL/vendors
for node in nvidia0 nvidiactl nvidia-uvm; do mknod -m 666 /dev/$node c 10 200; done
for node in kfd dri/renderD128 dri/card0; do mknod -m 660 /dev/$node c 10 200; chgrp video /dev/$node; done
mknod -m 400 /dev/nvidia-caps/nvidia-cap1 c 10 200
echo rocm >/opt/rocm-6.0/version; ln -s rocm-6.0 /opt/rocm
echo icd >/etc/OpenCL/vendors/fake.icd
echo 'int cuInit() { return 42; }' | gcc -shared -xc - -Wl,-soname,libcuda.so.1 -o /usr/lib/libcuda.so.550.1
printf '#!/bin/sh\\necho smi\\n' >/usr/bin/nvidia-smi; chmod +x /usr/bin/nvidia-smi
ldconfig"""
UNPLUG = f"rm -r /dev/nvidia* /dev/kfd /dev/dri {FILES}; ldconfig"
USE = f"""set -e
for node in {" ".join(SHOWN)}; do true <>$node; done
cat /opt/rocm/version /etc/OpenCL/vendors/fake.icd; nvidia-smi
python3 -c 'import ctypes; print(ctypes.CDLL("libcuda.so.1").cuInit())'"""
USED = "rocm\nicd\nsmi\n42\n"


def fake_gpus(host):
    return temporarily(host, PLUG_IN, UNPLUG)
