"""The guard in both of its modes."""

import json
import os
import re
import signal
import time

import pytest
from rig import Rig, call, hook, hooks, say, steps
from support import (
    BIN,
    GUARDED,
    LATER,
    MARKER,
    MODES,
    OLD_CLIENTS,
    background,
    conversation,
    example,
    example_settings,
    faults,
    hook_processes,
    installed,
    lines,
    slowly,
    turn_of,
    user_saw,
    wait_idle,
    write,
)

WORKFLOW = "export const meta = {name:'w',description:'w',phases:[]}\nreturn await agent('SUBAGENT workflow')"
DETACHED = "---\nname: detached\ndescription: d\nbackground: true\n---\nWork."
DROP_IN = hooks(hook("PreToolUse", f"{BIN}/tripline-guard", "Task|Agent|Workflow"))
# Counts the turns that end, in every mode.
COUNT_STOPS = hook("Stop", "echo >> stops")


def agent(name, **fields):
    return call("Agent", description="d", prompt=f"SUBAGENT {name}", **fields)


def task_of(request):
    """The name of the latest task in a subagent's conversation."""
    names = re.findall(r"SUBAGENT ([\w-]+)", conversation(request))
    return names[-1] if names else None


def delegating(*replies, seconds=0.7):
    """The main agent gives these replies; a subagent works a while and answers RESULT-its-name."""
    main = steps(*replies)

    def model(request):
        name = task_of(request)
        if name == "outer" and "RESULT-inner" not in conversation(request):
            return [agent("inner", run_in_background=True)] if turn_of(request) == 0 else [say("left early")]
        if name:
            time.sleep(seconds)
            return [say(f"RESULT-{name}")]
        return main(request)

    return model


def own_requests(rig):
    return [request for request in list(rig.requests) if not task_of(request)]


def resume(request):
    first = re.search(r"agentId: (\w+)", conversation(request)).group(1)
    return [call("SendMessage", to=first, summary="more", message="SUBAGENT resumed")]


def assert_each_result_is_next(rig, names):
    assert rig.until(lambda: len(own_requests(rig)) > len(names), 90), [r.news[-300:] for r in own_requests(rig)]
    for name, request in zip(names, own_requests(rig)[1:]):
        assert f"RESULT-{name}" in request.news, (name, request.news)
    assert rig.until(lambda: (rig.project / "stops").exists())
    time.sleep(1)
    assert (rig.project / "stops").read_text() == "\n" and faults(rig) == []


def test_drop_in_denies_workflow_20_times_in_20():
    for attempt in range(20):
        with Rig(steps([call("Workflow", script=WORKFLOW)]), DROP_IN, mode=MODES[attempt % 3]) as rig:
            rig.start(MARKER + "go")
            assert rig.until(lambda: len(rig.requests) > 1, 40)
            assert "do not survive Discord turns" in rig.requests[1].news, attempt
            assert "DISCORD FOREGROUND RULE: " in rig.requests[1].news


@pytest.mark.parametrize("flags", [(), ("--dangerously-skip-permissions",)], ids=["default", "bypass"])
def test_drop_in_runs_an_agent_in_the_foreground_beside_another_hook(flags):
    settings = {"hooks": {"PreToolUse": DROP_IN["hooks"]["PreToolUse"] + hook("PreToolUse", "true")["PreToolUse"]}}
    model = delegating([agent("omitted", subagent_type="Explore")])
    with Rig(model, settings, flags=flags, env={"IS_SANDBOX": "1"}) as rig:
        rig.start(MARKER + "go")
        assert rig.until(lambda: len(own_requests(rig)) > 1, 30)
        assert "RESULT-omitted" in own_requests(rig)[1].news


def test_drop_in_tells_the_interactive_user_to_install():
    with Rig(delegating([agent("omitted")]), DROP_IN, mode="tui") as rig:
        rig.start(MARKER + "go")
        assert rig.until(lambda: len(own_requests(rig)) > 1, 30) and user_saw(rig, "Run `tripline install`")


def test_every_kind_of_work_ends_inside_the_turn(mode):
    launches = {
        "omitted": [agent("omitted")],
        "resumed": resume,
        "true": [agent("true", run_in_background=True)],
        "false": [agent("false", run_in_background=False)],
        "defined": [agent("defined", subagent_type="detached")],
        "outer": [agent("outer")],
        "workflow": [call("Workflow", script=WORKFLOW)],
        "skill": [call("Skill", skill="forked")],
    }
    with example(delegating(*launches.values()), example_settings(COUNT_STOPS), mode=mode) as rig:
        write(rig.project / ".claude/agents/detached.md", DETACHED)
        write(rig.project / ".claude/skills/forked/SKILL.md", "---\ndescription: d\ncontext: fork\n---\nSUBAGENT skill")
        rig.start(MARKER + "go")
        assert_each_result_is_next(rig, list(launches))


def test_a_fork_ends_inside_the_turn(mode):
    model, env = delegating([agent("fork", subagent_type="fork")]), {"CLAUDE_CODE_FORK_SUBAGENT": "1"}
    with example(model, example_settings(COUNT_STOPS), env, mode=mode) as rig:
        rig.start(MARKER + "go")
        assert_each_result_is_next(rig, ["fork"])


@pytest.mark.parametrize("version", OLD_CLIENTS)
def test_older_clients_finish_agents_and_workflows(mode, version):
    launches = {
        "omitted": [agent("omitted")],
        "true": [agent("true", run_in_background=True)],
        "false": [agent("false", run_in_background=False)],
        "workflow": [call("Workflow", script=WORKFLOW)],
    }
    with installed(delegating(*launches.values()), hooks(COUNT_STOPS), mode=mode, version=version) as rig:
        rig.start(MARKER + "go")
        assert_each_result_is_next(rig, list(launches))


def test_twelve_agents_run_at_the_same_time(mode):
    with example(delegating([agent(f"n{n}x") for n in range(12)], seconds=8), env=GUARDED, mode=mode) as rig:
        rig.start("go")
        assert rig.until(lambda: len(own_requests(rig)) > 1, 60)
        starts = [request.at for request in rig.requests if task_of(request)]
        assert len(starts) == 12 and max(starts) - min(starts) < 8
        assert all(f"RESULT-n{n}x" in own_requests(rig)[1].news for n in range(12))


def failing(*replies):
    main = steps(*replies)

    def model(request):
        if task_of(request):
            time.sleep(1)
            raise SystemExit  # ends the server's thread, and so the connection
        return main(request)

    return model


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(("mode", "flags"), [(mode, ()) for mode in MODES] + [("print", ("--no-session-persistence",))])
def test_a_failed_agent_releases_the_hold(mode, flags):
    env = {**GUARDED, "CLAUDE_CODE_MAX_RETRIES": "0"}
    with installed(failing([agent("doomed", subagent_type="detached")]), env=env, mode=mode, flags=flags) as rig:
        write(rig.project / ".claude/agents/detached.md", DETACHED)
        rig.start("go")
        assert rig.until(lambda: len(own_requests(rig)) > 1, 30)
        assert "<status>failed</status>" in own_requests(rig)[1].news


def test_past_the_limit_both_are_told_and_a_stopped_agent_holds_nothing(mode):
    def stop(request):
        return [call("TaskStop", task_id=re.search(r"agentId: (\w+)", request.news).group(1))]

    with example(
        delegating([agent("slow", subagent_type="detached")], stop, seconds=60), env=GUARDED, mode=mode
    ) as rig:
        write(rig.project / ".claude/agents/detached.md", DETACHED)
        write(rig.home / ".claude/tripline.toml", "[guard]\nhold_seconds = 2\n")
        rig.start("go")
        assert rig.heard("Still running after the hold's limit of 2 s: agent", 30) and rig.heard("Successfully stopped")
        assert user_saw(rig, "still running after guard.hold_seconds")


def test_an_agent_that_the_host_stops_releases_the_hold():
    with example(delegating([agent("slow", subagent_type="detached")], seconds=60), env=GUARDED) as rig:
        write(rig.project / ".claude/agents/detached.md", DETACHED)
        rig.start("go")
        task = rig.until(
            lambda: next((m["task_id"] for _, m in rig.output if m.get("subtype") == "task_started"), None), 30
        )
        time.sleep(1)
        stop = {"type": "control_request", "request_id": "1", "request": {"subtype": "stop_task", "task_id": task}}
        rig.process.stdin.write(json.dumps(stop) + "\n")
        rig.process.stdin.flush()
        assert rig.until(lambda: len(own_requests(rig)) > 1, 10)


def test_work_that_needs_a_later_turn_is_denied(mode):
    calls = [
        call("ScheduleWakeup", **LATER),
        call("CronCreate", cron="7 3 * * *", prompt="x", recurring=False),
        call("Monitor", description="m", timeout_ms=5000, command="touch ran"),
        agent("remote", isolation="remote"),
    ]
    model = delegating([call("ToolSearch", query="select:Monitor,CronCreate")], *([each] for each in calls))
    with example(model, env={"CLAUDE_CODE_ACTION": "1"}, mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 6)
        assert ["no later turn" in request.news for request in rig.requests[2:]] == [True] * 4


def test_the_net_at_stop_brings_in_what_the_hold_missed(mode):
    settings = example_settings()
    del settings["hooks"]["PostToolUse"]
    with example(delegating([agent("late", subagent_type="detached")], seconds=3), settings, GUARDED, mode=mode) as rig:
        write(rig.project / ".claude/agents/detached.md", DETACHED)
        rig.start("go")
        result = rig.heard("RESULT-late", 30)
        assert result and "Background work ended just as you finished" in result.news
        assert not [at for at in rig.turn_ends() if at < result.at]


@pytest.mark.parametrize("mode", ["stream", "print"])
def test_without_a_transcript_agents_finish_and_a_workflow_is_denied(mode):
    model = delegating(
        [agent("omitted")], [agent("defined", subagent_type="detached")], [call("Workflow", script=WORKFLOW)]
    )
    with example(model, mode=mode, flags=("--no-session-persistence",)) as rig:
        write(rig.project / ".claude/agents/detached.md", DETACHED)
        rig.start(MARKER + "go")
        assert rig.until(rig.turn_ends, 30)
        for request, text in zip(
            own_requests(rig)[1:], ["RESULT-omitted", "RESULT-defined", "no transcript"], strict=True
        ):
            assert text in request.news


def through_a_bridge(rig, prompt):
    """A stand-in for a chat bridge: it kills the client at its first result."""
    rig.start(prompt)
    assert rig.until(rig.turn_ends, 40)
    os.killpg(rig.process.pid, signal.SIGKILL)


@pytest.mark.parametrize("env", [{"LARK_CHANNEL": "1"}, {}], ids=["guarded", "unguarded"])
def test_a_subagent_s_file_survives_the_bridge_only_with_the_guard(env):
    def model(request):
        if turn_of(request) > 0:
            return [say("done")]
        if request.from_subagent:
            return slowly(2, call("Bash", command="touch work"))(request)
        return [agent("writer", run_in_background=True)]

    with example(model, env=env) as rig:
        through_a_bridge(rig, "go")
        assert bool(rig.until(lambda: (rig.project / "work").exists(), 4)) == bool(env)


def test_the_migration_story_works_through_the_bridge():
    shell = background("sleep 2; echo Phase 2; sleep 30", {"pattern": "Phase 2", "within": 30})
    with example(steps([shell], [say("waiting")], [call("Bash", command="touch validated")])) as rig:
        through_a_bridge(rig, MARKER + "go")
        assert (rig.project / "validated").exists() and lines(rig) == ["Phase 2"]


def test_a_subagent_is_warned_of_its_shell_and_held_for_its_deadline():
    def model(request):
        if turn_of(request) > 0:
            return [say("done")]
        shell = background("sleep 2; echo READY; sleep 30", {"pattern": "READY", "within": 30})
        return [shell] if request.from_subagent else [agent("server")]

    with example(model, env=GUARDED) as rig:
        rig.start("go")
        assert rig.heard("when you, a subagent, give your final answer", 30)
        assert rig.heard('"matchedLine":"READY"').from_subagent


def test_the_hold_ends_with_its_client():
    with example(delegating([call("Workflow", script=WORKFLOW)], seconds=60), env=GUARDED) as rig:
        rig.start("go")
        assert rig.until(lambda: any(map(task_of, rig.requests)), 30)
        time.sleep(1)
        assert hook_processes(rig)
        rig.process.kill()
        assert rig.until(lambda: not hook_processes(rig), 5)


def test_the_guard_grants_no_permission():
    settings = {**example_settings(), "permissions": {"ask": ["Agent", "Workflow"], "defaultMode": "default"}}
    with example(
        delegating([agent("asked")], [call("Workflow", script=WORKFLOW)]), settings, GUARDED, mode="print"
    ) as rig:
        rig.start("go")
        assert rig.until(rig.turn_ends, 30)
        assert len(rig.output[-1][1]["permission_denials"]) == 2 and not any(map(task_of, rig.requests))


def test_an_unguarded_session_is_left_as_it_is(mode):
    with example(delegating([agent("free")], [call("Workflow", script=WORKFLOW)], seconds=20), mode=mode) as rig:
        rig.start("what does " + MARKER + "mean")
        assert rig.until(lambda: len(own_requests(rig)) == 3, 18)
        assert "agentId" in own_requests(rig)[1].news and "RESULT" not in conversation(own_requests(rig)[2])
        assert "tripline:" not in rig.screen() + json.dumps(rig.output)
