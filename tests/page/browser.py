"""Headless Chromium, driven through its DevTools pipe with real mouse and key events."""

import base64
import fcntl
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 1600, 1000
COMMANDS_DESCRIPTOR, REPLIES_DESCRIPTOR = 3, 4  # Chromium's choice.


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


class Browser:
    def __init__(self, program: str, profile: Path) -> None:
        commands, self._commands = os.pipe()
        self._replies, replies = os.pipe()

        def place_pipes() -> None:
            spares = [fcntl.fcntl(end, fcntl.F_DUPFD, 10) for end in (commands, replies)]
            os.dup2(spares[0], COMMANDS_DESCRIPTOR)
            os.dup2(spares[1], REPLIES_DESCRIPTOR)

        flags = ["--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"]
        # The pages need no network, so the browser gets none.
        flags += ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium does not start as root without it.
        self._process = subprocess.Popen(
            [program, *flags, f"--user-data-dir={profile}", "about:blank"],
            preexec_fn=place_pipes,
            close_fds=False,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)

        self._unread = b""
        self._last_id = 0
        self._session: dict[str, str] = {}
        self._events: list[dict[str, Any]] = []
        target = self._call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self._call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")
        self._call("Emulation.setDeviceMetricsOverride", width=WIDTH, height=HEIGHT, deviceScaleFactor=1, mobile=False)

    def close(self) -> None:
        os.close(self._commands)  # Chromium ends with its pipe.
        self._process.wait()
        os.close(self._replies)

    def _receive(self) -> dict[str, Any]:
        while b"\0" not in self._unread:
            block = os.read(self._replies, 1 << 20)
            if not block:
                raise RuntimeError("Chromium has ended")
            self._unread += block
        text, self._unread = self._unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self._events.append(message)
        return message

    def _call(self, method: str, **parameters: Any) -> Any:
        self._last_id += 1
        command = {"id": self._last_id, "method": method, "params": parameters, **self._session}
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._last_id:
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def _events_of(self, method: str) -> list[Any]:
        return [event["params"] for event in self._events if event["method"] == method]

    def open(self, page: Path) -> None:
        self._events.clear()
        self._call("Page.navigate", url=page.resolve().as_uri())
        while not self._events_of("Page.loadEventFired"):
            self._receive()

    def errors(self) -> list[Any]:
        """Since the page was opened: exceptions, and whatever the browser refused or could not load."""
        self.evaluate("0")
        logged = [event for event in self._events_of("Log.entryAdded") if event["entry"]["level"] == "error"]
        return self._events_of("Runtime.exceptionThrown") + logged

    def requests(self) -> list[str]:
        return [event["request"]["url"] for event in self._events_of("Network.requestWillBeSent")]

    def evaluate(self, expression: str) -> Any:
        reply = self._call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{expression}: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"))

    def rectangles(self, selector: str, text: str = "") -> list[dict[str, float]]:
        """On the screen, of the elements that match and whose text holds `text`."""
        script = f"""[...document.querySelectorAll({json.dumps(selector)})]
                     .filter(e => e.textContent.includes({json.dumps(text)}))
                     .map(e => e.getBoundingClientRect().toJSON())"""
        return list(self.evaluate(script))

    def _mouse(self, event: str, x: float, y: float, **parameters: Any) -> None:
        self._call("Input.dispatchMouseEvent", type=event, x=x, y=y, **parameters)

    def click(self, selector: str, text: str = "", times: int = 1) -> None:
        found = self.rectangles(selector, text)
        if not found:
            raise AssertionError(f"no {selector} says {text!r}")
        x, y = found[0]["x"] + found[0]["width"] / 2, found[0]["y"] + found[0]["height"] / 2
        for count in range(1, times + 1):
            for event in ("mousePressed", "mouseReleased"):
                self._mouse(event, x, y, button="left", clickCount=count)

    def drag(self, x: float, y: float, right: float, down: float) -> None:
        self._mouse("mousePressed", x, y, button="left", clickCount=1)
        self._mouse("mouseMoved", x + right, y + down, button="left", buttons=1)
        self._mouse("mouseReleased", x + right, y + down, button="left", clickCount=1)

    def scroll(self, x: float, y: float, down: float) -> None:
        self._mouse("mouseWheel", x, y, deltaX=0, deltaY=down)

    def type(self, text: str) -> None:
        self._call("Input.insertText", text=text)

    def press(self, key: str) -> None:
        for event in ("keyDown", "keyUp"):
            self._call("Input.dispatchKeyEvent", type=event, key=key)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self._call("Page.captureScreenshot")["data"]))
