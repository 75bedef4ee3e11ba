"""What keeping a pipe costs, in bash as the client starts it."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Iterator

from measure import MB, WATCH, Bench, Command, Row, memory, ratio

LINE = b"test checkout::totals::adds_tax_for_each_region ... ok\n"


def rows(bench: Bench) -> Iterator[Row]:
    bench.env |= {"CLAUDE_ENV_FILE": str(bench.folder / "variables"), "CLAUDE_CODE_TMPDIR": str(bench.folder)}
    bench.output(Command([WATCH], bench.payload("SessionStart")))
    log = bench.fill("log", LINE, 200 * MB)
    for filter_ in ("tail -3", "grep -c FAILED"):
        command = f"cat {log} 2>&1 | {filter_}"
        kept, bare = bench.race(9, announced(bench, command), shell("true", command))
        assert list(bench.folder.glob("claude-*/*/*/tripline/*.log")), "nothing was copied"
        yield ratio(f"200 MB through a kept pipe to `{filter_}`", kept, "the pipe alone", bare, 1.5)

    copier = bench.with_peak(Command([WATCH, "--keep-pipe", str(bench.folder / "run")], log))
    bench.once(copier)
    yield memory("The copier, on 200 MB", bench.peak(), 16)

    command = "ls / | sort | uniq && ls /"
    further = processes(bench, announced(bench, command)) - processes(bench, shell("true", command))
    yield Row("Further processes for a call with no kept pipe", str(further), target="0", met=further == 0)


def shell(variables: str, command: str) -> Command:
    return Command(["bash", "-c", f"{variables}\n: && eval '{command}' < /dev/null && pwd -P"])


def announced(bench: Bench, command: str) -> Command:
    """The shell of a call that the hook has seen."""
    bench.output(Command([WATCH], bench.payload("PreToolUse", tool_input={"command": command})))
    return shell((bench.folder / "variables").read_text().strip(), command)


def processes(bench: Bench, command: Command) -> int:
    traced = ["strace", "-f", "-qq", "-e", "trace=fork,vfork,clone,clone3", *command.words]
    calls = subprocess.run(traced, env=bench.env, capture_output=True, text=True, check=True).stderr
    return len(re.findall(r"\b(?:v?fork|clone3?)\(", calls))
