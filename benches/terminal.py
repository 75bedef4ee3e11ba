"""What `tripline run` costs in a terminal, beside `script`."""

from __future__ import annotations

import os
import pty
import statistics
import time
from collections.abc import Iterator

from measure import MB, TRIPLINE, Bench, Row, memory, ratio
from piped import LINE


def rows(bench: Bench) -> Iterator[Row]:
    log = str(bench.fill("log", LINE, 200 * MB))
    ours, peer = [TRIPLINE, "run", "--", "cat", log], ["script", "-qec", f"cat {log}", str(bench.folder / "copy")]
    rounds = [[seconds(bench, words) for words in (ours, peer)] for _ in range(3)]
    ours_took, peer_took = (statistics.median(times) for times in zip(*rounds))
    yield ratio("200 MB through `tripline run`, in a terminal", ours_took, "`script`", peer_took, 1.5)

    # The command's parent and grandparent are ours. They keep their buffers, and Pss counts a shared page once.
    peaks = bench.folder / "peaks"
    both = f"grep -h ^Pss: /proc/$PPID/smaps_rollup /proc/$(ps -o ppid= $PPID | xargs)/smaps_rollup >{peaks}"
    seconds(bench, [TRIPLINE, "run", "--", "sh", "-c", f"cat {log}; {both}"])
    kilobytes = [int(line.split()[1]) for line in peaks.read_text().splitlines()]
    yield memory("The same, resident memory of its two processes", sum(kilobytes) * 1024, 10)


def seconds(bench: Bench, words: list[str]) -> float:
    """Runs the command in a new terminal, and reads all that it shows."""
    started, shown = time.perf_counter(), 0
    pid, screen = pty.fork()
    if pid == 0:
        os.execvpe(words[0], words, bench.env)
    try:
        while block := os.read(screen, 1 << 16):
            shown += len(block)
    except OSError:
        pass  # Linux ends a terminal's output with an error.
    os.close(screen)
    assert os.waitpid(pid, 0)[1] == 0 and shown > 200 * MB
    return time.perf_counter() - started
