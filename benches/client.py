"""What the model sees in the real client, against the scripted model."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from measure import Bench, Row, comparison, ms, ratio
from rig import Block, Model, Request, Rig, call, hook, hooks, steps
from support import INTERRUPT, MODES, after, background, installed, release, slowly, wait_idle

# Lines that start with different words are not alike, and so few of them are not paced.
WORDS = ["cache", "disk", "index", "login", "mail", "queue", "search", "upload", "worker"]
# While a shell runs, a client with no screen takes up wakes this often. The lines are spread over that period.
CLIENT_POLL = 0.1


def rows(_: Bench) -> Iterator[Row]:
    for mode in ("tui", "stream"):
        peer = monitor_latency(mode)
        yield ratio(f"Line written to model request, {mode}", our_latency(mode, 30), "Monitor", peer, 0.6)
        yield comparison("The same with `context: 0`", our_latency(mode, 0), "Monitor", peer)
        yield ratio("The same for a stated failure", failure_latency(mode), "Monitor", peer, 0.5)
        yield comparison("The same for one bare hook, without tripline", bare_latency(mode), "Monitor", peer)
    stop = max(stop_time(mode) for mode in MODES)
    yield Row(
        "`loss=nan` to the last step of a run, slowest of three modes", ms(stop), target="≤ 300 ms", met=stop <= 0.3
    )
    for during in ("command", "answer"):
        worst = max(interrupt(mode, during) for mode in MODES)
        yield Row(f"Interrupt during a 9 s {during}, slowest of three modes", ms(worst), target="< 1 s", met=worst < 1)


def answering_alerts(*set_up: list[Block]) -> Model:
    """After these steps, each wake gets a call, as from a real agent."""
    opening = steps(*set_up)

    def model(request: Request) -> list[Block]:
        return [call("Bash", command="true")] if "ALERT line" in request.news else opening(request)

    return model


def latency(rig: Rig, log: Path, text: str = "{}\n") -> float:
    """The median time from a line in the log to the request that holds it."""
    delays = []
    for index, word in enumerate(WORDS):
        time.sleep(2.2 + CLIENT_POLL * index / len(WORDS))
        written = time.time()
        with log.open("a") as file:
            file.write(text.format(f"{word} ALERT line"))
        heard = rig.heard(f"{word} ALERT line")
        assert heard
        delays.append(heard.at - written)
    return statistics.median(delays)


def our_latency(mode: str, context: int) -> float:
    shell = background("sleep 300", {"pattern": "ALERT", "context": context})
    with installed(answering_alerts([shell]), mode=mode) as rig:
        wait_idle(rig.start("go"), 2)
        return latency(rig, next(rig.tmp.rglob("*.output")))


def failure_latency(mode: str) -> float:
    start = "File change detected. Starting incremental compilation...\n"
    end = " Watching for file changes.\n"
    with installed(answering_alerts([background("sleep 300", {"preset": "build"})]), mode=mode) as rig:
        wait_idle(rig.start("go"), 2)
        log = next(rig.tmp.rglob("*.output"))
        with log.open("a") as file:
            file.write(f"{start}Found 0 errors.{end}")
        return latency(rig, log, f"{start}a.ts(1,1): error TS2304: {{}}\nFound 1 error.{end}")


def monitor_latency(mode: str) -> float:
    watch = call("Monitor", description="log", timeout_ms=300_000, command="tail -F log | grep --line-buffered ALERT")
    with Rig(answering_alerts([call("ToolSearch", query="select:Monitor")], [watch]), mode=mode) as rig:
        (rig.project / "log").touch()
        wait_idle(rig.start("go"), 3)
        return latency(rig, rig.project / "log")


def bare_latency(mode: str) -> float:
    """The least that any hook can take beside a background shell: this one passes on a line from a pipe."""
    options = {"async": True, "asyncRewake": True}
    waker = hook("Stop", 'read -r line < log; echo "$line" >&2; exit 2', None, **options)
    with Rig(answering_alerts([background("sleep 300")]), hooks(waker), mode=mode) as rig:
        os.mkfifo(rig.project / "log")
        wait_idle(rig.start("go"), 2)
        return latency(rig, rig.project / "log")


def interrupt(mode: str, during: str) -> float:
    shell = background(f"{after('go')}; echo FATAL ERROR:; sleep 300", {"pattern": "FATAL", "action": INTERRUPT})
    slow = [call("Bash", command="sleep 9")] if during == "command" else slowly(9)
    with installed(steps([shell], slow), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        written, heard = release(rig, "go"), rig.heard('"matchedLine"')
        assert heard
        return heard.at - written


def stop_time(mode: str) -> float:
    run = f"{after('go')}; while :; do echo loss=nan; date +%s.%N >> steps; sleep 0.005; done"
    trigger = {"pattern": "loss=nan", "action": "NOTIFY_AGENT_AND_STOP"}
    with installed(steps([background(run, trigger)]), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        assert rig.heard('"stopped":true')
        time.sleep(0.5)
        times = [float(line) for line in (rig.project / "steps").read_text().split()]
        return times[-1] - times[0]
