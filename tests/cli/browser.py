"""Chromium, driven from its keyboard through the DevTools protocol on a pair of pipes."""

import json
import os
import subprocess
import time

MODIFIERS = {"ctrl": 2, "shift": 8}


class Browser:
    def __init__(self, folder):
        self.downloads = folder / "downloads"
        flags = "--headless --no-sandbox --disable-background-networking --remote-debugging-pipe"
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                f'exec chromium {flags} --user-data-dir="$0" 3<&0 4>&1 >/dev/null',
                folder,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.unread, self.events, self.calls, self.session = b"", [], 0, {}
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.downloads))
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **page, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.session = {}
        self.call("Browser.close")
        self.process.wait(60)

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has gone"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != self.calls:
            pass
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path):
        loads = len(self.seen("Page.loadEventFired"))
        self.call("Page.navigate", url=path.as_uri())
        while len(self.seen("Page.loadEventFired")) == loads:
            self.receive()

    def value(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"][
            "value"
        ]

    def press(self, key, modifier=None):
        for kind in ("keyDown", "keyUp"):
            self.call(
                "Input.dispatchKeyEvent", type=kind, key=key, modifiers=MODIFIERS.get(modifier, 0)
            )

    def type(self, text):
        self.call("Input.insertText", text=text)

    def enter(self, text, modifier=None):
        self.type(text)
        self.press("Enter", modifier)

    def save(self):
        file = self.downloads / "labels.csv"
        file.unlink(missing_ok=True)
        self.press("s", "ctrl")
        deadline = time.monotonic() + 60
        while not (file.exists() and file.stat().st_size):
            assert time.monotonic() < deadline, "nothing was saved"
            time.sleep(0.05)
        return file
