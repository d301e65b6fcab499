"""The Task Scheduler's service: starts and ends the tasks' processes, as SYSTEM and outside the caller's session."""

import ctypes
import json
import os
import subprocess
import time

ORDERS = "Z:/var/lib/fake-windows/orders"
running = {}
# Or the first SSH session would start the desktop, which would keep its streams open.
ctypes.WinDLL("user32").GetDesktopWindow()
os.makedirs(ORDERS, exist_ok=True)
while True:
    for file in sorted(name for name in os.listdir(ORDERS) if name.endswith(".json")):
        with open(f"{ORDERS}/{file}", encoding="utf-8") as stream:
            order = json.load(stream)
        process = running.get(order["name"])
        if not order["command"] and process:
            process.kill()
            process.wait()
        elif order["command"] and (not process or process.poll() is not None):
            with open(f"{ORDERS}/{order['name']}.log", "ab") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                variables = {**os.environ, "FAKE_WINDOWS_USER": "SYSTEM"}
                running[order["name"]] = subprocess.Popen(
                    order["command"], env=variables, creationflags=subprocess.CREATE_NO_WINDOW, **streams
                )
        os.remove(f"{ORDERS}/{file}")
    time.sleep(0.2)
