"""Starts the rig with tripline registered, and reads what the model was shown."""

from __future__ import annotations

import json
import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rig import Block, Model, Request, Rig, call, client, flatten, say

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TRIPLINE_BIN", ROOT / "target/release"))
MODES = ["tui", "stream", "print"]
# Only the guard works with these.
OLD_CLIENTS = ["2.1.197", "2.1.198", "2.1.232"]
# The first client with hooks modules. It cannot add a tool.
FIRST_WITH_MODULES = "2.1.287"
TOO_OLD = "2.1.100"
# These ignore a settings file that names an event which they do not know.
STRICT_CLIENTS = ["2.1.0", "2.1.49"]
# The last client without the exec form, and the first with it.
AROUND_EXEC_FORM = ["2.1.138", "2.1.139"]
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
MARKER = "[ANDY-INTERNAL-TASK] [discord-thread] "
INTERRUPT = "NOTIFY_AGENT_AND_INTERRUPT"
GUARDED = {"TRIPLINE_GUARD": "always"}
LATER = {"delaySeconds": 60, "reason": "r", "prompt": "x", "noop": False}


def example_settings(*more_hooks: dict[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads((ROOT / "settings.example.json").read_text())
    for entry in more_hooks:
        for event, groups in entry.items():
            settings["hooks"].setdefault(event, []).extend(groups)
    return settings


def released_example(release: str) -> dict[str, Any]:
    settings: dict[str, Any] = json.loads((ROOT / f"tests/data/examples/{release}.json").read_text())
    return settings


@contextmanager
def example(
    model: Model, settings: dict[str, Any] | None = None, env: dict[str, str] | None = None, **options: Any
) -> Iterator[Rig]:
    """A rig with settings.example.json and the executables on PATH."""
    env = {"PATH": f"{BIN}:{SYSTEM_PATH}", **(env or {})}
    with Rig(model, settings or example_settings(), env=env, **options) as rig:
        yield rig


@contextmanager
def installed(model: Model, settings: dict[str, Any] | None = None, **options: Any) -> Iterator[Rig]:
    """A rig after nothing but `tripline install`. The executables are not on its PATH."""
    with Rig(model, settings, **options) as rig:
        tripline(rig, "install")
        yield rig


def tripline(rig: Rig, *words: str, folder: Path = BIN, version: str | None = None, code: int = 0) -> str:
    """Runs the command line in the rig's home, where `claude` is the rig's client, or else that version."""
    path = rig.root / "path"
    path.mkdir(exist_ok=True)
    command = client(version) if version else rig.command
    write(path / "claude", f'#!/bin/sh\nexec {" ".join(command)} "$@"\n')
    env = {**rig.env, "PATH": f"{path}:{SYSTEM_PATH}"}
    command = [*rig.prefix, str(folder / "tripline"), *words]
    ran = subprocess.run(command, env=env, cwd=rig.project, capture_output=True, text=True)
    assert ran.returncode == code, ran.stdout + ran.stderr
    return ran.stdout


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def background(command: str, *triggers: dict[str, Any]) -> Block:
    description = "Run it" + (f" triggers={json.dumps(triggers)}" if triggers else "")
    return call("Bash", command=command, run_in_background=True, description=description)


def after(name: str) -> str:
    """A shell command that waits until the test creates this file in the project."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


def release(rig: Rig, name: str) -> float:
    (rig.project / name).touch()
    return time.time()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port: int = server.getsockname()[1]
        return port


def main_requests(rig: Rig) -> list[Request]:
    return [request for request in list(rig.requests) if not request.from_subagent]


def turn_of(request: Request) -> int:
    """How often the model has answered in this conversation."""
    return sum(message["role"] == "assistant" for message in request.body["messages"])


def conversation(request: Request) -> str:
    """All that the model has been told, up to this request."""
    return "\n".join(flatten(m["content"]) for m in request.body["messages"] if m["role"] != "assistant")


def events_in(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in re.findall(r'\{"type":"system","subtype":"trigger_.*\}', text)]


def events(rig: Rig) -> list[dict[str, Any]]:
    """The events in the main agent's conversation so far."""
    requests = main_requests(rig)
    return events_in(conversation(requests[-1])) if requests else []


def matches(rig: Rig) -> int:
    return sum(event.get("count", 1) for event in events(rig) if event["subtype"] == "trigger_event")


def lines(rig: Rig) -> list[str]:
    return [event.get("matchedLine", event["subtype"]) for event in events(rig)]


def wait_idle(rig: Rig, requests: int) -> None:
    """Returns once the model has had this many requests, and the turn has had time to end."""
    assert rig.until(lambda: len(main_requests(rig)) >= requests, 40), "the model was not asked"
    time.sleep(1)


def hook_processes(rig: Rig) -> list[int]:
    """The running tripline processes that have this rig's home."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            ours = (process / "comm").read_text().startswith("tripline-")
            if ours and f"HOME={rig.home}\0".encode() in (process / "environ").read_bytes():
                found.append(int(process.name))
        except OSError:
            continue
    return found


def note_hook_starts(rig: Rig) -> Path:
    """Has each installed hook add a line to this file as it starts."""
    log = rig.root / "starts"
    log.touch()
    for path in (rig.home / ".claude/settings.json", rig.home / ".claude/skills/tripline/hooks/hooks.json"):
        content = json.loads(path.read_text())
        for groups in content["hooks"].values():
            for hook in (hook for group in groups for hook in group["hooks"]):
                words = [hook["command"], *hook["args"]] if "args" in hook else hook["command"].split()
                hook["args"] = ["-c", f'echo "$@" >> {log}; exec "$@"', "sh", *words]
                hook["command"] = "/bin/sh"
        path.write_text(json.dumps(content))
    return log


def client_pid(rig: Rig) -> int:
    return rig.process.pid if rig.process else int(rig._tmux("display-message", "-p", "#{pane_pid}"))


def state_left(rig: Rig) -> list[str]:
    return [
        path.name for path in (rig.home / ".local/state/tripline").glob("*") if path.is_dir() and any(path.iterdir())
    ]


def faults(rig: Rig) -> list[str]:
    log = rig.home / ".local/state/tripline/faults.jsonl"
    return [json.loads(line)["message"] for line in log.read_text().splitlines()] if log.exists() else []


def user_saw(rig: Rig, text: str) -> bool:
    def shown() -> str:
        return " ".join(rig.screen().split()) if rig.mode == "tui" else json.dumps(rig.output)

    return bool(rig.until(lambda: text in shown(), 10))


def status_line_shows(rig: Rig, text: str) -> bool:
    """The client may cover the line with an offer, which is declined."""

    def is_shown() -> bool:
        screen = rig.screen()
        if "esc to decline" in screen:
            time.sleep(0.5)
            rig.escape()
            time.sleep(0.7)
        return f"tripline: {text}" in screen

    return bool(rig.until(is_shown, 10))


def slowly(seconds: float, *blocks: Block) -> Model:
    def answer(_: Request) -> list[Block]:
        time.sleep(seconds)
        return list(blocks) or [say("thought about it")]

    return answer
