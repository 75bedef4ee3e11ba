"""The watcher's promises while the user types, a turn breaks off, or the session moves."""

import json
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from rig import PINNED, ApiError, call, say, steps
from support import (
    FIRST_WITH_MODULES,
    GUARDED,
    INTERRUPT,
    ROOT,
    after,
    background,
    client_pid,
    conversation,
    events,
    example,
    faults,
    hook_processes,
    installed,
    lines,
    main_requests,
    release,
    state_left,
    tripline,
    turn_of,
    user_saw,
    wait_idle,
    write,
)

READY = background(f"{after('go')}; echo READY; touch printed; sleep 300", {"pattern": "READY"})
FATAL = background(f"{after('go')}; echo FATAL; touch printed; sleep 300", {"pattern": "FATAL", "action": INTERRUPT})
LONG_COMMAND = call("Bash", command=f"touch started; {after('finish')}; echo command finished")
WAKE_PREAMBLE = "A trigger fired"

interactive = pytest.mark.parametrize("mode", ["tui", "stream"])


class Pause:
    """An answer that the model holds back until the test lets it go."""

    def __init__(self, *blocks):
        self.blocks = list(blocks) or [say("thought about it")]
        self.begun, self.over = threading.Event(), threading.Event()

    def __call__(self, _):
        self.begun.set()
        self.over.wait(60)
        return self.blocks


def refuse(_):
    raise ApiError("the scripted model refuses")


def wait_for(rig, name):
    assert rig.until((rig.project / name).exists, 40), f"nothing created {name}"


def transcript(rig):
    return "".join(path.read_text() for path in rig.home.glob(".claude/projects/*/*.jsonl"))


def enqueued(rig):
    """How many messages and wakes the client has put in its queue."""
    return transcript(rig).count('"operation":"enqueue"')


def shells(rig):
    return json.loads(tripline(rig, "status", "--json"))["shells"]


def wait_until_an_event_waits(rig):
    """In our outbox, or as a wake in the client's queue."""
    assert rig.until(lambda: any(shell["waiting"] for shell in shells(rig)) or "FATAL" in tripline(rig, "log"))


@interactive
@pytest.mark.parametrize("setup", [installed, example], ids=["module", "command hooks"])
@pytest.mark.parametrize("during", ["command", "answer"])
def test_an_interrupt_is_in_the_request_that_brings_a_queued_message(mode, setup, during):
    answer = Pause()
    with setup(steps([FATAL], [LONG_COMMAND] if during == "command" else answer), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        before = enqueued(rig)
        rig.send("also deploy it")
        assert rig.until(lambda: enqueued(rig) > before)
        release(rig, "go")
        if setup is example:  # nothing can cut in
            wait_until_an_event_waits(rig)
            release(rig, "finish")
            answer.over.set()
        asked = rig.heard("also deploy it")
        assert asked
        assert '"matchedLine":"FATAL"' in conversation(asked)
        wait_idle(rig, 3)
        rig.send("and now")
        assert rig.heard("and now")
        assert lines(rig) == ["FATAL"]
        assert faults(rig) == []


CHATTY = """
import os, time
print("NEWS")
while not os.path.exists("fail"):
    print("INFO GET /api/orders/history 200, served from the cache in 12 ms to 10.0.0.1\\n" * 6, end="")
    time.sleep(0.01)
print("FATAL")
time.sleep(300)
"""


def test_an_interrupt_behind_a_notification_and_much_output_stops_the_planned_call():
    triggers = {"pattern": "NEWS"}, {"pattern": "FATAL", "action": INTERRUPT}
    answer = Pause(call("Bash", command="touch planned"))
    with example(steps([background(f"{after('go')}; python3 chatty.py", *triggers)], answer)) as rig:
        write(rig.project / "chatty.py", CHATTY)
        rig.start("go")
        assert answer.begun.wait(40)
        release(rig, "go")
        time.sleep(17)  # the output piles up
        release(rig, "fail")
        time.sleep(3)
        answer.over.set()
        assert rig.heard('"matchedLine":"FATAL"')
        assert not (rig.project / "planned").exists()
        assert lines(rig) == ["NEWS", "FATAL"]


@interactive
def test_an_interrupt_cuts_in_on_the_turn_after_esc_during_an_agent_call(mode):
    agent = call("Agent", description="d", prompt="SUBAGENT work", run_in_background=False)
    model = steps([FATAL], [agent], [LONG_COMMAND], subagent_seconds=60)
    with installed(model, mode=mode, env={"CLAUDE_CODE_FORK_SUBAGENT": "0"}) as rig:
        rig.start("go")
        assert rig.until(lambda: any(request.from_subagent for request in rig.requests), 40)
        rig.escape()
        assert user_saw(rig, "nterrupted")
        rig.send("go on")
        wait_for(rig, "started")
        written = release(rig, "go")
        heard = rig.heard('"matchedLine":"FATAL"', 10)  # the command never ends
        assert heard
        print(f"{heard.at - written:.2f} s")


@interactive
@pytest.mark.parametrize("guarded", [True, False], ids=["guarded", "plain"])
@pytest.mark.parametrize("how", ["esc in an answer", "esc in a command", "api error"])
def test_a_turn_that_ends_with_no_stop_leaves_the_agent_wakeable(mode, guarded, how):
    second = {"esc in an answer": Pause(), "esc in a command": [LONG_COMMAND], "api error": refuse}[how]

    def model(request):
        if "matchedLine" in request.news:
            return [say("noted")]
        if turn_of(request) == 0:
            return [READY]
        return second(request) if callable(second) else second

    with installed(model, mode=mode, env=GUARDED if guarded else {}) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        if how == "esc in a command":
            wait_for(rig, "started")
        if how != "api error":
            rig.escape()
        assert user_saw(rig, "API Error" if how == "api error" else "nterrupted")
        written = release(rig, "go")
        heard = rig.heard('"matchedLine":"READY"', 10)
        assert heard
        print(f"{heard.at - written:.2f} s")
        assert WAKE_PREAMBLE in heard.news
        assert lines(rig) == ["READY"]


@pytest.mark.parametrize("during", ["command", "answer"])
def test_a_notification_in_a_turn_comes_at_the_next_boundary_and_queues_no_wake(mode, during):
    answer = Pause(call("Bash", command="echo command finished"))
    with example(steps([READY], [LONG_COMMAND] if during == "command" else answer), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        before = enqueued(rig)
        release(rig, "go")
        wait_for(rig, "printed")
        time.sleep(3)  # a wake would be queued by now
        release(rig, "finish")
        answer.over.set()
        boundary = rig.heard("command finished")
        assert boundary
        assert '"matchedLine":"READY"' in boundary.news
        assert WAKE_PREAMBLE not in boundary.news
        assert enqueued(rig) == before


@pytest.mark.parametrize(
    "mode, version, end",
    [
        *((mode, PINNED, end) for mode in ["tui", "stream"] for end in ["text", "esc", "api error"]),
        ("print", PINNED, "text"),
        *((mode, FIRST_WITH_MODULES, end) for mode in ["tui", "stream"] for end in ["esc", "api error"]),
    ],
)
def test_a_notification_that_waits_for_a_boundary_comes_when_the_turn_ends_without_one(mode, version, end):
    pause = Pause()

    def model(request):
        if "matchedLine" in request.news:
            return [say("noted")]
        if turn_of(request) == 0:
            return [READY]
        answer = pause(request)
        return refuse(request) if end == "api error" else answer

    with installed(model, mode=mode, version=version) as rig:
        rig.start("go")
        assert pause.begun.wait(40)
        release(rig, "go")
        wait_until_an_event_waits(rig)
        ended = time.time()
        rig.escape() if end == "esc" else pause.over.set()
        heard = rig.heard('"matchedLine":"READY"', 10)
        assert heard
        print(f"{heard.at - ended:.2f} s")
        assert lines(rig) == ["READY"]


def test_a_match_wakes_the_agent_after_an_esc_that_leaves_no_record():
    first_answer = Pause()
    with example(steps([READY], [say("waiting")], first_answer), mode="tui") as rig:
        rig.start("go")
        wait_idle(rig, 2)
        rig.send("never mind")
        assert first_answer.begun.wait(20)
        rig.escape()
        release(rig, "go")
        assert rig.heard('"matchedLine":"READY"', 10)
        assert "Request interrupted" not in transcript(rig)


def test_a_match_during_a_permission_prompt_wakes_the_agent_when_the_user_refuses():
    with example(steps([READY], [call("Write", file_path="note.txt", content="x")]), mode="tui") as rig:
        rig.start("go")
        assert rig.until(lambda: "Do you want" in rig.screen(), 40)
        release(rig, "go")
        wait_until_an_event_waits(rig)
        rig.escape()
        assert rig.heard('"matchedLine":"READY"', 10)
        assert not (rig.project / "note.txt").exists()


def test_a_guarded_turn_does_not_end_while_a_match_gathers_context(mode):
    command = f"{after('go')}; echo ERROR; touch printed; while :; do echo detail; sleep 0.02; done"

    def answer_just_after_the_match(_):
        release(rig, "go")
        wait_for(rig, "printed")
        return [say("all is well")]

    model = steps([background(command, {"pattern": "ERROR", "context": 200})], answer_just_after_the_match)
    with example(model, env=GUARDED, mode=mode) as rig:
        rig.start("go")
        heard = rig.heard('"matchedLine":"ERROR"', 40)
        assert heard
        assert WAKE_PREAMBLE not in heard.news
        assert not [at for at in rig.turn_ends() if at < heard.at]
        assert "detail" in events(rig)[0]["context"]


def test_the_module_leaves_the_guard_the_record_of_a_task_s_end(mode):
    """Once a module hooks `session.append`, the client keeps some messages' text out of its queue records."""
    workflow = "export const meta = {name:'w',description:'w',phases:[]}\nreturn await agent('SUBAGENT work')"
    with installed(steps([call("Workflow", script=workflow)]), env=GUARDED, mode=mode) as rig:
        rig.start("go")
        assert rig.until(lambda: len(main_requests(rig)) >= 2, 40)
        assert "subagent finished" in main_requests(rig)[1].news


def end_processes_of(rig):
    """`/background` starts processes that outlive the terminal. They have this rig's home."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"HOME={rig.home}\0".encode() in (process / "environ").read_bytes():
                os.kill(int(process.name), signal.SIGKILL)


@pytest.mark.parametrize("setup", [installed, example], ids=["module", "command hooks"])
def test_triggers_follow_their_shell_into_the_background(setup):
    with setup(steps([READY]), mode="tui") as rig:
        try:
            rig.start("go")
            wait_idle(rig, 2)
            first_client = client_pid(rig)
            rig.send("/background")
            assert rig.until(lambda: {shell["clientPid"] for shell in shells(rig)} - {None, first_client}, 40)
            written = release(rig, "go")
            heard = rig.heard('"matchedLine":"READY"')
            assert heard
            print(f"{heard.at - written:.2f} s")
            assert lines(rig) == ["READY"]
            assert faults(rig) == []
        finally:
            end_processes_of(rig)


@pytest.mark.parametrize("version", [PINNED, FIRST_WITH_MODULES])
def test_the_waiter_at_the_start_of_a_forked_session_does_not_keep_print_mode_running(version):
    with installed(steps(), mode="print", version=version) as rig:
        rig.start("go")
        assert rig.process.wait(40) == 0
        rig.flags = ("--resume", rig.output[-1][1]["session_id"], "--fork-session")
        rig.start("go on")
        assert rig.heard("go on", 40)
        assert rig.until(lambda: not hook_processes(rig), 3)
        assert rig.process.wait(40) == 0
        if version == PINNED:  # a fork on the old client leaves a folder of marks to the sweep
            assert state_left(rig) == []


@pytest.mark.skipif("RIG_MANAGED" in os.environ, reason="managed settings skip that module's classic.SessionStart")
def test_the_first_release_s_module_blocks_nothing_and_is_named_once(mode):
    released = ROOT / "tests/data/install-0.1.0"
    command = f"{after('go')}; echo READY; sleep 300"
    shell = call("Bash", command=command, run_in_background=True, triggers=[{"pattern": "READY"}])
    with example(steps([shell], [say("waiting")]), {"hooks": {}}, mode=mode) as rig:
        plugin = rig.project / ".claude/skills/tripline"
        shutil.copy(released / "settings.json", rig.project / ".claude")
        write(plugin / ".claude-plugin/plugin.json", (released / "plugin.json").read_text())
        write(plugin / "hooks/hooks.json", (released / "hooks.json").read_text())
        write(plugin / "hooks/tripline.ts", (released / "tripline.ts.txt").read_text())
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        assert rig.heard('"matchedLine":"READY"')
        assert sum("is from an earlier release" in str(fault) for fault in faults(rig)) == 1
