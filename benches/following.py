"""What twenty followed shells cost, in all of tripline's processes beside a real client."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

from measure import MB, Bench, Row, memory
from rig import Rig, steps
from scan import server_log
from support import background, hook_processes, installed, tripline, wait_idle

SHELLS = 20
SECONDS = 15
REQUEST = "GET /api/orders/{} 200 3ms\n"


def rows(_: Bench) -> Iterator[Row]:
    with installed(steps([background(f"sleep {600 + shell}") for shell in range(SHELLS)])) as rig:
        wait_idle(rig.start("go"), 2)
        time.sleep(3)
        pids, outputs = list(hook_processes(rig)), list(rig.tmp.rglob("b*.output"))
        assert pids and len(outputs) == SHELLS
        yield load("Twenty idle shells", share_of_a_core(pids, []), 0.001)
        yield memory("The same, resident memory in all", sum(kilobytes(pid, "VmRSS") for pid in pids) * 1024, 20)
        yield load("Twenty shells at 100 lines a second each", share_of_a_core(pids, outputs), 0.02)
        yield healthy_line(pids, outputs[0])
        yield flood(rig, pids, outputs[1])


def healthy_line(pids: list[int], output: Path) -> Row:
    """Each line comes alone, so each is read and stored by itself."""
    time.sleep(3)
    before, lines = bytes_written(pids), 30
    for line in range(lines):
        with output.open("a") as file:
            file.write(REQUEST.format(line))
        time.sleep(1.2)
    each = (bytes_written(pids) - before) / lines
    assert each > 0
    return Row("Written for one healthy line, on average", f"{each / 1000:.1f} kB", target="< 20 kB", met=each < 20_000)


def flood(rig: Rig, pids: list[int], output: Path) -> Row:
    """The failure at its end shows that all of it was read."""
    block, started = server_log(colour=False).replace(b"FATAL ERROR: out of memory", b"started"), time.monotonic()
    with output.open("ab") as file:
        for _ in range(1000 * MB // len(block)):
            file.write(block)
        file.write(b"cart.ts(3,30): error TS2304: Cannot find name 'Item'.\nFound 1 error.\n")
    assert rig.until(lambda: "TS2304" in tripline(rig, "log"), 300)
    work = f"A followed flood of 1 GB, read in {time.monotonic() - started:.0f} s, largest process"
    return memory(work, max(kilobytes(pid, "VmHWM") for pid in pids) * 1024, 16)


def load(work: str, share: float, most: float) -> Row:
    return Row(work, f"{share:.2%} of a core", target=f"≤ {most:.1%}", met=share <= most)


def share_of_a_core(pids: list[int], chatty_outputs: list[Path]) -> float:
    before, started = processor_seconds(pids), time.monotonic()
    for line in range(SECONDS * 100):
        for output in chatty_outputs:
            with output.open("a") as file:
                file.write(REQUEST.format(line))
        time.sleep(max(0, started + (line + 1) / 100 - time.monotonic()))
    return (processor_seconds(pids) - before) / (time.monotonic() - started)


def processor_seconds(pids: list[int]) -> float:
    threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def kilobytes(pid: int, field: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0])


def bytes_written(pids: list[int]) -> int:
    return sum(int(Path(f"/proc/{pid}/io").read_text().split("wchar:")[1].split()[0]) for pid in pids)
