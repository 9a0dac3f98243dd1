"""Headless Chromium, driven over a pipe by its DevTools protocol. It has no network, and opens only files."""

import base64
import json
import os
import select
import subprocess
import time

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-pings",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-domain-reliability",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    "--metrics-recording-only",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
PATIENCE = 120  # seconds


class Browser:
    def __init__(self, program, profile):
        flags = [*FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        # Chromium listens on descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread, self.calls, self.session, self.events, self.address = b"", 0, {}, [], None
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium does not answer"
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != self.calls:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def open(self, file, width=1280, height=800, **media):
        """`media` are CSS media features, such as prefers_color_scheme="dark"."""
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        features = [{"name": name.replace("_", "-"), "value": value} for name, value in media.items()]
        self.call("Emulation.setEmulatedMedia", features=features)
        self.events, self.address = [], file.as_uri()
        self.call("Page.navigate", url=self.address)
        self.wait_for("document.readyState === 'complete' && location.protocol === 'file:'")
        self.wait_for_frames()

    def problems(self):
        """Errors and warnings since the page was opened, and its requests for anything but itself."""
        self.evaluate("0")
        noisy = ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded")
        requests = [each["params"]["request"]["url"] for each in self.events if "requestWillBeSent" in each["method"]]
        foreign = [url for url in requests if url not in (self.address, "data:,")]
        return foreign + [each["params"] for each in self.events if each["method"] in noisy]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.02)

    def wait_for_frames(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def get(self, selector, member="innerText"):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).{member}")

    def count(self, selector):
        return self.evaluate(f"document.querySelectorAll({json.dumps(selector)}).length")

    def mouse(self, kind, selector, across=0.5):
        self.get(selector, "scrollIntoView({block: 'center'})")
        box = self.get(selector, "getBoundingClientRect().toJSON()")
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        button = {} if kind == "mouseMoved" else {"button": "left", "clickCount": 1}
        self.call("Input.dispatchMouseEvent", type=kind, **place, **button)
        self.wait_for_frames()

    def click(self, selector, across=0.5):
        self.drag(selector, across, across)

    def drag(self, selector, start, end):
        self.mouse("mousePressed", selector, start)
        self.mouse("mouseReleased", selector, end)

    def press(self, key, shift=False):
        codes = {"ArrowDown": 40, "End": 35}  # what the browser's own controls go by
        for kind in ("keyDown", "keyUp"):
            self.call(
                "Input.dispatchKeyEvent",
                type=kind,
                key=key,
                modifiers=8 * shift,
                windowsVirtualKeyCode=codes.get(key, 0),
            )

    def screenshot(self):
        """A PNG of the window."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
