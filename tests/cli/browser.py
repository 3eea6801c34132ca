"""Chromium, driven by keyboard and mouse through the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import subprocess
import time

MODIFIERS = {None: 0, "ctrl": 2, "shift": 8, "ctrl+shift": 10}
# The page makes its tiles when an IntersectionObserver is told of them, some time after a frame. A
# new observer is told along with the page's own, however busy the machine is.
DRAWN = """new Promise(done => new IntersectionObserver((_, observer) => {
    observer.disconnect();
    setTimeout(done);
}).observe(document.documentElement))"""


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
        self.new_tab()

    def new_tab(self):
        """To go back to a tab, give `session` the value that it had."""
        self.session = {}
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **page, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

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
        load = (self.call("Page.navigate", url=path.as_uri())["loaderId"], "load")
        while load not in [
            (one["loaderId"], one["name"]) for one in self.seen("Page.lifecycleEvent")
        ]:
            self.receive()

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def value(self, script):
        self.drawn()
        return self.evaluate(script)

    def wait_for(self, script):
        deadline = time.monotonic() + 30
        while not self.value(f"Boolean(({script}))"):
            assert time.monotonic() < deadline, f"never true: {script}"
            time.sleep(0.02)

    def drawn(self):
        """Waits until the page has drawn what the last event did."""
        self.evaluate(DRAWN)

    def resize(self, width, height):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def screenshot(self, path):
        self.drawn()
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def press(self, key, modifier=None):
        text = key if len(key) == 1 and "ctrl" not in (modifier or "") else ""
        event = {"key": key, "modifiers": MODIFIERS[modifier]}
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def place_of(self, selector):
        """The middle of an element once it is at rest, scrolled to if the mouse cannot reach it."""
        middle = f"""(target => {{
            const box = target.getBoundingClientRect();
            const middle = [box.x + box.width / 2, box.y + box.height / 2];
            if (target.contains(document.elementFromPoint(...middle))) return middle;
            target.scrollIntoView({{block: "center"}});
        }})(document.querySelector({json.dumps(selector)}))"""
        place = None
        for _ in range(10):
            before, place = place, self.value(middle)
            if place and place == before:
                return place
        raise AssertionError(f"{selector} is hidden, covered or moving")

    def mouse(self, kind, place, modifier=None, **more):
        x, y = place
        self.call(
            "Input.dispatchMouseEvent", type=kind, x=x, y=y, modifiers=MODIFIERS[modifier], **more
        )

    def drag(self, start, end, modifier=None):
        self.mouse("mouseMoved", start)
        self.mouse("mousePressed", start, modifier, button="left", clickCount=1)
        if end != start:
            self.mouse("mouseMoved", end, modifier, button="left")
        self.mouse("mouseReleased", end, modifier, button="left", clickCount=1)
        self.drawn()

    def click(self, target, modifier=None):
        """`target` is a selector or a place."""
        place = self.place_of(target) if isinstance(target, str) else target
        self.drag(place, place, modifier)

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
