"""The processes that wait: the waiter and the guard's hold."""

from __future__ import annotations

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from measure import GUARD, MB, WATCH, Bench, Command, Row, memory, ms
from scan import server_log

from hooks import ordinary_records


def rows(bench: Bench) -> Iterator[Row]:
    # These two measure triggers. `following` has the flood of a followed shell, whose every line is classified.
    config = bench.folder / ".claude/tripline.toml"
    config.parent.mkdir()
    config.write_text("follow_all = false\n")
    yield from backlog(bench, "a 2 GB log", server_log(colour=False), 2000 * MB)
    yield from backlog(bench, "one 500 MB line", b"x" * 1000, 500 * MB)
    config.unlink()
    yield many_shells(bench)
    yield idle(bench)
    yield from hold(bench)


def backlog(bench: Bench, name: str, block: bytes, size: int) -> Iterator[Row]:
    def wake_after(size: int) -> float:
        output, times = bench.fill("output", block, size, b"NEEDLE\n"), []
        waiter = bench.with_peak(Command([WATCH, "--wait"], bench.launch(output, [{"pattern": "NEEDLE"}])))
        for _ in range(5):
            bench.forget_state()
            started = time.perf_counter()
            assert "NEEDLE" in bench.output(waiter)
            times.append(time.perf_counter() - started)
        return statistics.median(times)

    quarter, whole = wake_after(size // 4), wake_after(size)
    linear = whole <= 5 * quarter
    yield Row(
        f"A waiter on {name}",
        ms(whole),
        f"a quarter of it, {ms(quarter)}",
        f"{whole / quarter:.1f} ×",
        "linear: ≤ 5 ×",
        linear,
    )
    yield memory("The same, peak memory", bench.peak(), 16)


def many_shells(bench: Bench) -> Row:
    """No two patterns are alike, and each shell prints a near miss of all of its own, so all are compiled."""
    bench.forget_state()
    outputs = [bench.folder / f"shell-{shell}" for shell in range(200)]
    jobs = {output: [f"{output.name} job {job} took" for job in range(64)] for output in outputs}
    for output in outputs:
        output.touch()
        triggers = [{"pattern": rf"{job} \d+ \w+"} for job in jobs[output]]
        assert "Triggers armed" in bench.output(Command([WATCH], bench.launch(output, triggers)))
    bench.output(Command([WATCH], bench.payload("Stop", background_tasks=None)))
    for output in outputs:
        output.write_text("".join(f"{job} ages\n" for job in jobs[output]))
    # The waiter reads the shells in order, so it wakes only when it has read them all.
    with outputs[-1].open("a") as last:
        print(jobs[outputs[-1]][-1], "12 seconds", file=last)
    assert "12 seconds" in bench.output(bench.with_peak(Command([WATCH, "--wait"], bench.payload("Stop"))))
    return memory("A waiter on 200 shells of 64 triggers, peak memory", bench.peak(), 150)


def idle(bench: Bench) -> Row:
    bench.forget_state()
    output = bench.fill("output", b"started\n", 0)
    waiter = bench.start(Command([WATCH, "--wait"], bench.launch(output, [{"preset": "error"}])))

    def processor_seconds() -> float:
        return (
            sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{waiter.pid}/task").glob("*/schedstat")) / 1e9
        )

    time.sleep(3)
    before = processor_seconds()
    time.sleep(20)
    share = (processor_seconds() - before) / 20
    assert waiter.poll() is None and share > 0
    waiter.kill()
    waiter.wait()
    return Row("An idle waiter", f"{share:.3%} of a core", target="< 0.1%", met=share < 0.001)


def hold(bench: Bench) -> Iterator[Row]:
    bench.env["TRIPLINE_GUARD"] = "always"
    transcript, delays = bench.fill("transcript", ordinary_records(), 1000 * MB), []
    for agent in (f"agent-{n}" for n in range(20)):
        launched = bench.payload("PostToolUse.Agent", tool_response={"status": "async_launched", "agentId": agent})
        held = bench.start(bench.with_peak(Command([GUARD, "--hold"], launched)))
        time.sleep(0.3)
        assert held.poll() is None
        content = f"<task-notification>\n<task-id>{agent}</task-id>\n<status>completed</status>"
        with transcript.open("a") as file:
            print(json.dumps({"type": "queue-operation", "operation": "enqueue", "content": content}), file=file)
        written = time.perf_counter()
        held.communicate()
        delays.append(time.perf_counter() - written)
    measured = f"median {ms(statistics.median(delays))}, worst of 20 {ms(max(delays))}"
    yield Row("The hold's release, 1 GB transcript", measured, target="≤ 100 ms", met=max(delays) <= 0.1)
    yield memory("The same, peak memory", bench.peak(), 8)
