"""The person beside the agent: a terminal of their own, and a browser."""

from __future__ import annotations

import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from support import BIN


class Terminal:
    """An interactive bash in a tmux of its own, with `tripline` on its PATH."""

    def __init__(self, socket: Path, env: dict[str, str]) -> None:
        self.socket, self.env = socket, {**env, "PATH": f"{BIN}:{env['PATH']}", "PS1": "$ "}

    def tmux(self, *words: str) -> str:
        command = ["tmux", "-S", str(self.socket), *words]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, check=False).stdout

    def screen(self, *flags: str) -> str:
        return self.tmux("capture-pane", "-p", *flags).rstrip()

    def keys(self, *keys: str) -> None:
        self.tmux("send-keys", *keys)

    def enter(self, line: str) -> None:
        self.keys("-l", line)
        self.keys("Enter")

    def expect(self, text: str, seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while text not in self.screen():
            assert time.monotonic() < deadline, f"no {text!r} in:\n{self.screen()}"
            time.sleep(0.02)


@contextmanager
def terminal(folder: Path, env: dict[str, str]) -> Iterator[Terminal]:
    opened = Terminal(Path(env["HOME"]) / f"terminal-{time.monotonic_ns()}", env)
    opened.tmux("new-session", "-d", "-x", "100", "-y", "40", "-c", str(folder), "bash", "--norc")
    try:
        opened.expect("$")
        yield opened
    finally:
        opened.tmux("kill-server")


def load(port: int, path: str = "/") -> int:
    """The status of a page, once its server listens."""
    deadline = time.monotonic() + 90
    while True:
        try:
            return int(urllib.request.urlopen(f"http://localhost:{port}{path}").status)
        except urllib.error.HTTPError as error:
            return error.code
        except OSError:
            assert time.monotonic() < deadline, "the server does not answer"
            time.sleep(0.2)
