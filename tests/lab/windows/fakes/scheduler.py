"""A fake Task Scheduler: starts and ends the tasks' processes, as SYSTEM and outside the caller's session."""

import ctypes
import json
import os
import subprocess
import time

REQUESTS = "Z:/var/lib/fake-windows/requests"
running = {}
# Or the first SSH session would start the desktop, which would keep its streams open.
ctypes.WinDLL("user32").GetDesktopWindow()
os.makedirs(REQUESTS, exist_ok=True)
while True:
    for file in sorted(name for name in os.listdir(REQUESTS) if name.endswith(".json")):
        with open(f"{REQUESTS}/{file}", encoding="utf-8") as stream:
            request = json.load(stream)
        process = running.get(request["name"])
        if not request["command"] and process:
            process.kill()
            process.wait()
        elif request["command"] and (not process or process.poll() is not None):
            with open(f"{REQUESTS}/{request['name']}.log", "ab") as log:
                streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                variables = {**os.environ, "FAKE_WINDOWS_USER": "SYSTEM"}
                running[request["name"]] = subprocess.Popen(
                    request["command"], env=variables, creationflags=subprocess.CREATE_NO_WINDOW, **streams
                )
        os.remove(f"{REQUESTS}/{file}")
    time.sleep(0.2)
