"""Headless Chromium, driven through its DevTools pipe. It can reach loopback and nothing else."""

import base64
import json
import os
import signal
import subprocess
from contextlib import contextmanager
from itertools import count

from support.programs import installed

_FLAGS = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]


class Page:
    def __init__(self, process):
        self._process, self._ids, self._unread, self._session, self.events = process, count(1), b"", {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def call(self, method, **parameters):
        message = {"id": next(self._ids), "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._next()).get("id") != message["id"]:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self._next()

    def seen(self, event):
        return [message["params"] for message in self.events if message.get("method") == event]

    def run(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True, userGesture=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, element):
        return self.run(f"document.getElementById({element!r}).textContent")

    def options(self, menu):
        return self.run(f"[...document.getElementById({menu!r}).options].map(option => option.text)")

    def choose(self, **choices):
        for menu, text in choices.items():
            self.run(f"""{{
                const menu = document.getElementById({menu!r});
                menu.selectedIndex = {self.options(menu).index(text)};
                menu.dispatchEvent(new Event("change", {{bubbles: true}}));
            }}""")

    def screenshot(self, width):
        size = {"width": width, "deviceScaleFactor": 1.5, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", height=100, **size)
        self.call("Emulation.setDeviceMetricsOverride", height=self.run("document.body.scrollHeight"), **size)
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def _next(self):
        while b"\0" not in self._unread:
            block = self._process.stdout.read(1 << 16)
            assert block, "Chromium has ended"
            self._unread += block
        message, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]


@contextmanager
def chromium(profile, aliases=None):
    """`aliases` gives ports of loopback a host name each. Every name under `.test` is loopback too."""
    rules = [f"MAP {host} 127.0.0.1:{port}" for host, port in (aliases or {}).items()]
    rules += ["MAP *.test 127.0.0.1", "MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"]
    # It reads from descriptor 3, and writes to 4.
    argv = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", installed("chromium"), *_FLAGS]
    argv += [f"--host-resolver-rules={', '.join(rules)}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0, "start_new_session": True}
    with subprocess.Popen(
        [*argv, f"--user-data-dir={profile}"], env={**os.environ, "HOME": str(profile)}, **pipes
    ) as process:
        try:
            yield Page(process)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
