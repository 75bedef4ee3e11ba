"""A long day in little time: followed shells, edits and subagents, while memory and state are measured."""

import itertools
import statistics
import time
from pathlib import Path

import pytest
from person import terminal
from project import ALLOW
from rig import call, say
from support import background, events_in, faults, hook_processes, installed, state_left, turn_of, write

SECONDS = 900
COMPILER = """
import pathlib, time
source, seen = pathlib.Path('a.ts'), None
while True:
    text = source.read_text()
    if text and text != seen:
        seen = text
        print('File change detected. Starting incremental compilation...')
        time.sleep(0.2)
        if text.startswith('broken'):
            print(f"a.ts(1,1): error TS2304: Cannot find name '{text}'.")
        print('Found 1 error.' if text.startswith('broken') else 'Found 0 errors.', 'Watching for file changes.')
    time.sleep(0.02)
"""
SERVER = """
import random, time
print('Listening on http://localhost:3000')
while True:
    print('INFO', ''.join(random.choices('ghijkl', k=8)), 'signed in')
    time.sleep(0.02)
"""


def resident_kb(rig):
    total = 0
    for pid in hook_processes(rig):
        try:
            if {"--wait", "--serve"} & set(Path(f"/proc/{pid}/cmdline").read_text().split("\0")):
                total += int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0])
        except (OSError, IndexError):
            continue
    return total


def state_size(rig):
    """Its bytes and its files."""
    sizes = []
    for path in (rig.home / ".local/state/tripline").glob("*/*"):
        try:
            sizes.append(path.stat().st_size)
        except OSError:
            continue
    return sum(sizes), len(sizes)


@pytest.mark.soak
@pytest.mark.parametrize("mode", ["tui", "stream"])
def test_memory_and_state_stay_flat_and_each_break_is_told_once(mode):
    """In each round a subagent breaks the build and mends it, then the main agent does, and runs failing commands."""
    numbers, breaks, plan = itertools.count(), [], []

    def edit(kind):
        path, text = str(rig.project / "a.ts"), f"{kind}{next(numbers)}"
        if kind == "broken":
            breaks.append(text)
        return [
            call("Read", file_path=path),
            call("Write", file_path=path, content=text),
            call("Bash", command="sleep 1"),
        ]

    def model(request):
        if request.from_subagent:
            return edit(["broken", "good"][turn_of(request)]) if turn_of(request) < 2 else [say("mended")]
        if not breaks and turn_of(request) == 0:
            return [background("python3 compiler.py"), background("python3 server.py"), call("Bash", command="sleep 3")]
        if not plan and time.time() < end:
            agent = call("Agent", description="work", prompt="SUBAGENT", run_in_background=False)
            job = background("echo 'error: no such table'; exit 1")
            others = [
                call("Bash", command="./check 2>&1 | tail -1"),
                call("Bash", command="sleep 3 > job.log 2>&1 &"),
            ]
            plan.extend([lambda: [agent], lambda: edit("broken"), lambda: edit("good"), lambda: [job, *others]])
        return plan.pop(0)() if plan else [say("done")]

    env = {"CLAUDE_CODE_FORK_SUBAGENT": "0"}
    with installed(model, ALLOW, mode=mode, env=env) as rig, terminal(rig.project, rig.env) as term:
        write(rig.project / "check", "#!/bin/sh\necho 'a.c:1:1: error: no total'; seq 9; exit 2\n")
        write(rig.project / "log/development.log", "")
        for name, text in {"compiler.py": COMPILER, "server.py": SERVER, "a.ts": "good"}.items():
            write(rig.project / name, text)
        term.enter("tripline run -- python3 server.py | tee -a log/development.log >/dev/null")
        end, samples = time.time() + SECONDS, []
        rig.start("go")
        while time.time() < end + 20:
            time.sleep(2)
            samples.append((resident_kb(rig), *state_size(rig)))
            # Only a request's last message is needed, and whole conversations would fill the memory.
            for request in rig.requests[:-5]:
                del request.body["messages"][1:-3]
        third = len(samples) // 3
        middle, last = (
            [statistics.median(s) for s in zip(*part)] for part in (samples[third:-third], samples[-third:])
        )
        print(mode, len(breaks), "breaks; KB resident, bytes and files of state:", middle, "then", last)
        assert all(after <= 1.1 * before for before, after in zip(middle, last))
        told = [event.get("matchedLine", "") for request in rig.requests for event in events_in(request.news)]
        assert len(breaks) > 50 and [name for name in breaks if sum(f"'{name}'" in line for line in told) != 1] == []
        assert sum("error: no total" in request.news for request in rig.requests) >= len(breaks) // 2 - 1
        assert faults(rig) == []
        term.keys("C-c")
        rig.process.terminate() if rig.process else rig._tmux("kill-server")
        assert rig.until(lambda: not hook_processes(rig) and not state_left(rig), 15)
