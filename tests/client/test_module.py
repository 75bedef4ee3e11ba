"""The `triggers` parameter and the abort, after nothing but `tripline install`."""

import time

import pytest
from rig import call, say, steps
from support import (
    GUARDED,
    INTERRUPT,
    SYSTEM_PATH,
    after,
    background,
    conversation,
    faults,
    hook_processes,
    installed,
    lines,
    release,
    slowly,
    state_left,
    turn_of,
    wait_idle,
    write,
)

FATAL = background(f"{after('go')}; echo 'FATAL ERROR: heap'; sleep 300", {"pattern": "FATAL", "action": INTERRUPT})
WORKFLOW = "export const meta = {name:'w',description:'w',phases:[]}\nreturn await agent('SUBAGENT workflow')"


def test_the_request_s_call_arms_both_triggers_under_the_user_s_allow_rule(mode):
    triggers = [
        {"pattern": "webpack compiled successfully", "action": "NOTIFY_AGENT"},
        {"pattern": "FATAL ERROR:", "action": INTERRUPT},
    ]
    model = steps([call("Bash", command="npm run dev", run_in_background=True, triggers=triggers)])
    settings = {"permissions": {"allow": ["Bash(npm run dev:*)"], "defaultMode": "default"}}
    with installed(model, settings, mode=mode) as rig:
        output = "sleep 1; echo webpack compiled successfully; sleep 1; echo FATAL ERROR: heap; sleep 300"
        write(rig.root / "bin/npm", f"#!/bin/sh\n{output}\n")
        rig.env["PATH"] = f"{rig.root}/bin:{SYSTEM_PATH}"
        rig.start("Start the server")
        assert rig.heard("FATAL ERROR: heap", 40)
        assert lines(rig) == ["webpack compiled successfully", "FATAL ERROR: heap"]
        assert rig.requests[0].tool("Bash")["description"].count("# Watching background output") == 1
        assert "triggers=[" not in conversation(rig.requests[0]) and faults(rig) == []


def test_a_subagent_has_the_parameter_and_a_bad_one_is_shown_a_form_that_the_schema_allows():
    bad = call("Bash", command="true", run_in_background=True, triggers='[{"pattern":"("}]')

    def model(request):
        first = [bad] if request.from_subagent else [call("Agent", description="d", prompt="SUBAGENT work")]
        return first if turn_of(request) == 0 else [say("done")]

    with installed(model) as rig:
        rig.start("go")
        denied = rig.heard("unclosed group", 30)
        assert denied.from_subagent
        assert "use WatchOutput" in denied.tool("Bash")["description"]
        assert "description with: triggers=[" in denied.news


def test_the_module_s_helper_ends_with_each_turn(mode):
    with installed(steps(slowly(2, background("sleep 1", {"pattern": "never"}))), mode=mode) as rig:
        rig.start("go")
        assert rig.until(lambda: rig.requests and hook_processes(rig), 30) and rig.heard("<status>completed")
        assert rig.until(lambda: not hook_processes(rig), 10)
        assert mode != "print" or (rig.process.wait(10) == 0 and not state_left(rig))


@pytest.mark.parametrize("during", ["command", "answer"])
def test_an_interrupt_cuts_in(mode, during):
    slow = [call("Bash", command="sleep 9; touch finished")] if during == "command" else slowly(9)
    with installed(steps([FATAL], slow), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        written = release(rig, "go")
        heard = rig.heard('"matchedLine"')
        print(f"{heard.at - written:.2f} s")
        assert heard.at - written < 5  # it did not wait; the benchmark has the figure
        assert during == "answer" or rig.until(lambda: (rig.project / "finished").exists(), 15)
        time.sleep(1)
        assert lines(rig) == ["FATAL ERROR: heap"]


def test_an_interrupt_cuts_in_behind_a_queued_notification():
    triggers = {"pattern": "NEWS"}, {"pattern": "FATAL", "action": INTERRUPT}
    shell = background(f"{after('go')}; echo NEWS; sleep 1; echo FATAL; sleep 300", *triggers)
    with installed(steps([shell], [call("Bash", command="sleep 15")])) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        assert rig.heard('"matchedLine":"FATAL"', 8) and lines(rig) == ["NEWS", "FATAL"]


@pytest.mark.parametrize("why", ["guarded", "foreground agent"])
def test_no_abort_where_work_would_be_lost(why):
    agent = call("Agent", description="d", prompt="SUBAGENT work", run_in_background=False)
    work = agent if why == "foreground agent" else call("Bash", command="sleep 4; echo work finished")
    options = {"env": GUARDED} if why == "guarded" else {}
    with installed(steps([FATAL], [work], subagent_seconds=4), **options) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        heard = rig.heard('"matchedLine"')
        assert heard and "finished" in heard.news and not [at for at in rig.turn_ends() if at < heard.at]
        assert lines(rig) == ["FATAL ERROR: heap"]


@pytest.mark.parametrize("kind", ["agent", "workflow"])
def test_background_work_survives_an_abort(mode, kind):
    work = (
        call("Agent", description="d", prompt="SUBAGENT work") if kind == "agent" else call("Workflow", script=WORKFLOW)
    )
    main = steps([FATAL, work], [call("Bash", command="sleep 30")])

    def model(request):
        if not request.from_subagent:
            return main(request)
        return (
            [say(f"saw {request.news[:20]}")] if turn_of(request) else [call("Bash", command="sleep 4; echo all of it")]
        )

    with installed(model, mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        assert rig.heard('"matchedLine"', 15) and rig.heard("saw all of it")
