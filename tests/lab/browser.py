"""Headless Chromium in an empty network namespace, driven over its DevTools pipe."""

from __future__ import annotations

import base64
import contextlib
import json
import select
import subprocess
import tempfile

from .system import LabError

# Chromium reads commands from descriptor 3 and answers on 4. Its own sandbox does not run as root.
START = (
    'exec unshare --net chromium-headless-shell --no-sandbox --disable-gpu --remote-debugging-pipe "$@" 3<&0 '
    "4>&1 </dev/null >/dev/null 2>&1"
)
COMPLAINTS = ("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening")


class Page:
    def __init__(self, process):
        self._process, self._unread, self._serial, self._session, self.events = process, b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            if not select.select([self._process.stdout], [], [], 120)[0] or not (
                chunk := self._process.stdout.read(1 << 20)
            ):
                raise LabError("Chromium does not answer.")
            self._unread += chunk
        message, _end, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self._serial += 1
        self._process.stdin.write(
            json.dumps({"id": self._serial, "method": method, "params": params, **self._session}).encode() + b"\0"
        )
        while (answer := self._receive()).get("id") != self._serial:
            pass
        if "error" in answer or "exceptionDetails" in answer["result"]:
            raise LabError(f"{method} failed: {answer}")
        return answer["result"]

    def open(self, path, width=1400, height=900, dark=False):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call(
            "Emulation.setEmulatedMedia",
            features=[{"name": "prefers-color-scheme", "value": "dark" if dark else "light"}],
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)["result"].get("value")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.innerText)")

    def click(self, selector):
        """With the mouse, so that what is hidden or covered cannot be clicked."""
        node = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(f"{node}.scrollIntoView({{block: 'center'}}), {node}.getBoundingClientRect().toJSON()")
        for kind in ("mousePressed", "mouseReleased"):
            self.call(
                "Input.dispatchMouseEvent",
                type=kind,
                x=box["x"] + 4,
                y=box["y"] + box["height"] / 2,
                button="left",
                clickCount=1,
            )

    def type(self, selector, text):
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def choose(self, selector, value):
        node = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{node}.value = {json.dumps(value)}, {node}.dispatchEvent(new Event('change'))")

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def browser():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["sh", "-c", START, "sh", f"--user-data-dir={profile}", "--hide-scrollbars"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
            try:
                yield Page(process)
            finally:
                process.terminate()
