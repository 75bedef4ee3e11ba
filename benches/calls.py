"""What the hooks add to each tool call, in the real client beside five followed shells."""

from __future__ import annotations

import queue
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from measure import Bench, Row, comparison, ratio
from rig import Block, Model, Request, Rig, call, hook, hooks, steps
from support import background, installed, note_hook_starts

MakeRig = Callable[[Model], AbstractContextManager[Rig]]
MakeCall = Callable[[Path, int], Block]
ROUNDS = 12
CALLS_IN_A_ROW = 5


def rows(_: Bench) -> Iterator[Row]:
    for work, make_call in (("A Bash call", bash_call), ("An edit", edit)):
        bare, hooked, empty = call_times([Rig, installed, with_empty_hooks], make_call)
        work += " beside five followed shells, request to request"
        yield ratio(work, hooked, "three `/bin/true` hooks", empty, 1.2)
        yield comparison("The same", hooked, "no hooks", bare)
    processes = processes_for_a_call()
    yield Row("Processes started for one Bash call", f"{processes:g}", target="≤ 3", met=processes <= 3)


def bash_call(_: Path, __: int) -> Block:
    return call("Bash", command="true")


def edit(project: Path, number: int) -> Block:
    return call("Write", file_path=str(project / f"file{number}.txt"), content="text\n")


def five_shells() -> list[Block]:
    return [background(f"echo started; sleep {300 + shell}") for shell in range(5)]


def with_empty_hooks(model: Model) -> Rig:
    """One hook that does nothing, at each event of a call that the watcher needs."""
    events = ("PreToolUse", "PostToolUse", "PostToolBatch")
    return Rig(model, hooks(*(hook(event, "/bin/true", args=[]) for event in events)))


class SteeredModel:
    """A model that answers only when it is told what to say."""

    def __init__(self) -> None:
        self.requests: queue.Queue[Request] = queue.Queue()
        self.answers: queue.Queue[list[Block]] = queue.Queue()

    def __call__(self, request: Request) -> list[Block]:
        self.requests.put(request)
        return self.answers.get()

    def answer(self, blocks: list[Block]) -> float:
        """The seconds until the next request."""
        answered = time.time()
        self.answers.put(blocks)
        request = self.requests.get(timeout=60)
        assert "permission" not in request.news
        return request.at - answered


def call_times(make_rigs: Sequence[MakeRig], make_call: MakeCall) -> list[float]:
    """Each client's median. They take turns, so that all meet the same noise."""
    with ExitStack() as stack:
        clients = []
        for make_rig in make_rigs:
            model = SteeredModel()
            rig = stack.enter_context(make_rig(model))
            stack.callback(model.answers.put, [])
            rig.flags = ("--allowedTools", "Write")
            rig.start("go")
            model.requests.get(timeout=60)
            model.answer(five_shells())
            clients.append((rig, model))
        time.sleep(3)
        times: list[list[float]] = [[] for _ in clients]
        for first in range(0, ROUNDS * CALLS_IN_A_ROW, CALLS_IN_A_ROW):
            for (rig, model), own_times in zip(clients, times, strict=True):
                for number in range(first, first + CALLS_IN_A_ROW):
                    own_times.append(model.answer([make_call(rig.project, number)]))
        return [statistics.median(own_times) for own_times in times]


def processes_for_a_call() -> float:
    """The hooks that the client starts during ten calls, for each."""
    counts: list[int] = []

    def count_and_call(_: Request) -> list[Block]:
        time.sleep(0 if counts else 2)
        counts.append(len(starts.read_text().splitlines()))
        return [call("Bash", command="true")]

    with installed(steps(five_shells(), *[count_and_call] * 11)) as rig:
        starts = note_hook_starts(rig)
        assert rig.start("go").until(rig.turn_ends, 60)
    return (counts[-1] - counts[0]) / 10
