"""Delivery while the user, the client or another hook gets in the way."""

import os
import signal
import time

import pytest
from rig import PINNED, call, hook, say, steps
from support import (
    FIRST_WITH_MODULES,
    LATER,
    MARKER,
    after,
    background,
    events,
    events_in,
    example,
    example_settings,
    faults,
    hook_processes,
    installed,
    lines,
    matches,
    release,
    slowly,
    state_left,
    turn_of,
    user_saw,
    wait_idle,
    write,
)

READY = background(f"{after('go')}; echo READY; sleep 300", {"pattern": "READY"})


def test_a_match_after_esc_wakes_the_agent_once():
    with example(steps([READY], slowly(20)), mode="tui") as rig:
        rig.start("go")
        wait_idle(rig, 2)
        rig._tmux("send-keys", "Escape")
        assert user_saw(rig, "Interrupted")
        release(rig, "go")
        assert rig.heard('"matchedLine":"READY"', 10)
        time.sleep(2)
        rig.send("and now")
        assert rig.heard("and now") and lines(rig) == ["READY"]


def test_a_wake_that_is_queued_at_esc_arrives_once():
    with example(steps([READY], slowly(20), slowly(0), [call("Bash", command="sleep 2")]), mode="tui") as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        time.sleep(1)
        rig._tmux("send-keys", "Escape")
        time.sleep(2)
        rig.send("and now")
        assert rig.heard("and now")
        time.sleep(4)
        assert lines(rig) == ["READY"]


def test_a_match_during_a_permission_prompt_arrives_after_it():
    with example(steps([READY], [call("Write", file_path="note.txt", content="x")]), mode="tui") as rig:
        rig.start("go")
        assert rig.until(lambda: "Do you want" in rig.screen(), 30)
        release(rig, "go")
        time.sleep(3)
        assert "Do you want" in rig.screen()
        rig._tmux("send-keys", "Enter")
        assert rig.heard('"matchedLine":"READY"')
        time.sleep(2)
        assert lines(rig) == ["READY"] and (rig.project / "note.txt").exists()


def test_a_resumed_session_is_still_guarded_and_watches_new_shells():
    model = steps(
        [background("sleep 300", {"pattern": "never"})],
        [say("ok")],
        [say("the shell may die")],
        [call("ScheduleWakeup", **LATER)],
        [READY],
    )
    with example(model) as rig:
        rig.start(MARKER + "go")
        assert rig.until(rig.turn_ends, 30)
        session = rig.output[0][1]["session_id"]
        rig.process.terminate()
        rig.process.wait(10)
        assert rig.until(lambda: not hook_processes(rig), 5)
        rig.flags = ("--resume", session)
        rig.start("go on")
        assert rig.heard("no later turn", 30) and rig.heard("(?s)Triggers armed on shell \\w+: /READY/")
        release(rig, "go")
        assert rig.heard('"matchedLine":"READY"')
        assert len(state_left(rig)) == 1


@pytest.mark.parametrize("mode", ["tui", "stream"])
def test_a_wake_that_another_hook_blocks_comes_with_the_next_prompt(mode):
    blocker = hook("UserPromptSubmit", "grep -q trigger_event && exit 2; exit 0")
    with example(steps([READY]), example_settings(blocker), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        time.sleep(3)
        assert lines(rig) == []
        rig.send("any news")
        assert rig.heard("any news") and lines(rig) == ["READY"]
        assert user_saw(rig, "blocked a trigger event")


@pytest.mark.parametrize("how", ["timed_out", "killed"])
def test_a_match_while_there_is_no_waiter_comes_at_the_next_hook(how):
    settings = example_settings()
    for entry in (entry for groups in settings["hooks"].values() for group in groups for entry in group["hooks"]):
        if entry.get("asyncRewake") and how == "timed_out":
            entry["timeout"] = 2
    with example(steps([READY]), settings) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        if how == "killed":
            os.kill(hook_processes(rig)[0], signal.SIGKILL)
        assert rig.until(lambda: not hook_processes(rig), 10)
        release(rig, "go")
        time.sleep(0.5)
        rig.send("any news")
        assert rig.heard('"matchedLine":"READY"')
        time.sleep(2)
        assert lines(rig) == ["READY"] and user_saw(rig, "a waiter was killed or timed out")


@pytest.mark.parametrize("guarded", [True, False], ids=["handed-over", "woken"])
@pytest.mark.parametrize("version", [PINNED, FIRST_WITH_MODULES])
def test_the_transcript_confirms_every_kind_of_delivery_so_none_is_repeated(version, guarded):
    triggers = {"pattern": "FIRST"}, {"pattern": "SECOND", "within": 30}
    shell = background(f"sleep 0.3; echo FIRST; {after('go')}; sleep 1.5; echo SECOND; sleep 300", *triggers)
    pauses = [[call("Bash", command="sleep 1")] for _ in range(6)]

    def end_turn(_):
        release(rig, "go")
        return [say("waiting")]

    with installed(steps([shell], pauses.pop(), end_turn, *pauses), version=version) as rig:
        rig.start(MARKER * guarded + "go")
        wait_idle(rig, 9)
        assert lines(rig) == ["FIRST", "SECOND"] and faults(rig) == []


@pytest.mark.soak
@pytest.mark.parametrize("mode", ["tui", "stream"])
def test_a_quarter_of_an_hour_under_a_flood(mode):
    script = (
        "import random, time\nend, n = time.time() + 900, 0\nwhile time.time() < end:\n    n += 1\n"
        "    print('ERROR', ''.join(random.choices('ghijkl', k=8)) if n % 2000 == 0 else 'timeout', n)\n"
        "    print('INFO served', n)\n    time.sleep(0.01)\nopen('total', 'w').write(str(n))\n"
    )

    def model(request):
        if turn_of(request) == 0:
            return [background("python3 flood.py", {"pattern": "ERROR", "context": 2})]
        return [call("Bash", command="sleep 1")] if turn_of(request) % 3 == 0 else [say("noted")]

    with example(model, mode=mode) as rig:
        write(rig.project / "flood.py", script)
        rig.start("go")
        assert rig.until(lambda: time.sleep(1) or (rig.project / "total").exists(), 1000)
        time.sleep(8)
        print(mode, matches(rig), "matches in", sum(bool(events_in(r.news)) for r in rig.requests), "deliveries")
        assert matches(rig) == int((rig.project / "total").read_text())
        assert [event["seq"] for event in events(rig)] == list(range(1, len(events(rig)) + 1))
        rig.send("/exit") if mode == "tui" else rig.process.stdin.close()
        assert rig.until(lambda: not hook_processes(rig) and not state_left(rig), 15) and faults(rig) == []
