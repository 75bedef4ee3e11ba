"""The WatchOutput tool, `wait`, files, redirected and detached jobs, and stopping a shell."""

import json
import time

import pytest
from rig import call, say, steps
from support import (
    GUARDED,
    INTERRUPT,
    after,
    background,
    conversation,
    events,
    example,
    faults,
    installed,
    lines,
    release,
    slowly,
    turn_of,
    wait_idle,
    write,
)

SERVER = "sleep 1; echo listening on port 4100; sleep 300"
WAIT = {"preset": "ready", "wait": True}
STOP = {"pattern": "loss=nan", "action": "NOTIFY_AGENT_AND_STOP"}
AGENT = call("Agent", description="d", prompt="SUBAGENT work", run_in_background=False)


def watch(*triggers, **source):
    return call("WatchOutput", triggers=list(triggers), **source)


def with_subagent(*replies):
    """A main agent that starts one subagent, which gives these replies and then says that it is done."""
    main = steps([AGENT])

    def model(request):
        if not request.from_subagent:
            return main(request)
        return replies[turn_of(request)] if turn_of(request) < len(replies) else [say("subagent done")]

    return model


def subagent_requests(rig):
    return [request for request in list(rig.requests) if request.from_subagent]


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_a_shell_and_a_wait_in_one_message_need_no_third_request(mode):
    with installed(steps([background(SERVER), watch(WAIT)]), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        time.sleep(2)
        assert '"matchedLine":"listening on port 4100"' in rig.requests[1].news
        assert len(rig.requests) == 2
        assert faults(rig) == []


def test_a_subagent_waits_in_the_same_way(mode):
    with installed(with_subagent([background(SERVER), watch(WAIT)]), mode=mode) as rig:
        rig.start("go")
        assert rig.until(lambda: len(subagent_requests(rig)) >= 2, 40)
        time.sleep(3)
        assert '"matchedLine":"listening on port 4100"' in subagent_requests(rig)[1].news
        assert len(subagent_requests(rig)) == 2
        assert events(rig) == []


@pytest.mark.parametrize("options", [{}, {"env": GUARDED}], ids=str)
def test_wait_works_with_command_hooks_alone(options):
    with example(steps([background(SERVER, WAIT)]), **options) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        assert '"matchedLine":"listening on port 4100"' in rig.requests[1].news
        assert len(events(rig)) == 1


@pytest.mark.parametrize(
    "command, within, told",
    [("sleep 300", 1, '"reason":"within"'), ("echo no luck; exit 1", 60, '"reason":"shell_ended"')],
)
def test_a_wait_ends_with_its_deadline_or_its_shell(command, within, told):
    with installed(steps([background(command), watch({**WAIT, "within": within})])) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        assert told in rig.requests[1].news


def test_an_interrupt_ends_a_wait():
    fatal = {"pattern": "FATAL", "action": INTERRUPT}
    with installed(steps([background("sleep 1; echo FATAL; sleep 300"), watch(WAIT, fatal)])) as rig:
        rig.start("go")
        assert rig.heard('"matchedLine":"FATAL"', 30)


def test_esc_ends_a_wait_and_its_event_still_comes():
    with installed(steps([background(f"{after('go')}; {SERVER}"), watch(WAIT)]), mode="tui") as rig:
        rig.start("go")
        assert rig.until(lambda: "Waiting for ready" in rig.screen(), 30)
        time.sleep(2)
        rig._tmux("send-keys", "Escape")
        time.sleep(1)
        release(rig, "go")
        assert rig.heard('"matchedLine":"listening', 10)
        assert len(events(rig)) == 1


def test_the_schema_and_the_lesson_are_short_and_the_lesson_has_a_heading():
    with installed(steps()) as rig:
        rig.start("go")
        wait_idle(rig, 1)
        tool = rig.requests[0].tool("WatchOutput")
        _, lesson = rig.requests[0].tool("Bash")["description"].split("\n# Watching background output\n")
        assert "Monitor" in lesson
        assert "wait" in tool["input_schema"]["properties"]["triggers"]["items"]["properties"]
        assert len(json.dumps(tool, separators=(",", ":")) + lesson) <= 2500


def test_triggers_are_replaced_and_removed_and_mistakes_are_named():
    shell = background(f"echo one; {after('go')}; echo one; echo two; sleep 300")
    replies = [watch({"pattern": "one"})], [shell, watch({"pattern": "("})], [watch({"pattern": "one", "wait": True})]
    with installed(steps(*replies, [watch(), watch({"pattern": "two"})])) as rig:
        rig.start("go")
        wait_idle(rig, 5)
        release(rig, "go")
        assert rig.heard('"matchedLine":"two"')
        assert "you have no background shell" in rig.requests[1].news
        assert "unclosed group" in rig.requests[2].news
        assert lines(rig) == ["one", "two"]


def test_the_tool_s_first_triggers_see_what_a_standing_rule_has_read_past():
    replies = [background("echo listening on port 4100; sleep 300")], [call("Bash", command="sleep 1"), watch(WAIT)]
    with installed(steps(*replies)) as rig:
        write(rig.project / ".claude/tripline.toml", "[[watch]]\ncommand = 'echo'\ntriggers = [{ preset = 'error' }]")
        rig.start("go")
        wait_idle(rig, 3)
        assert lines(rig) == ["listening on port 4100"]


def test_a_file_wakes_the_agent_through_rotation_and_truncation(mode):
    # Print mode lasts only as long as a shell does.
    first = [background("sleep 300")] if mode == "print" else []
    with installed(steps([*first, watch({"pattern": "ERROR"}, file="app.log")]), mode=mode) as rig:
        log = rig.project / "app.log"
        log.write_text("ERROR from yesterday\n")
        rig.start("go")
        wait_idle(rig, 2)
        append(log, "ERROR appended\n")
        assert rig.heard("ERROR appended")
        time.sleep(1)
        log.rename(rig.project / "app.log.1")
        log.write_text("ERROR after the rotation\n")
        assert rig.heard("ERROR after the rotation")
        time.sleep(1)
        log.write_text("ERROR cut\n")
        assert rig.heard("ERROR cut")
        assert lines(rig) == ["ERROR appended", "ERROR after the rotation", "ERROR cut"]
        assert [(event["file"], event["line"]) for event in events(rig)] == [(str(log), n) for n in (2, 1, 1)]


@pytest.mark.parametrize("mode", ["stream", "print"])
def test_a_watched_file_does_not_keep_a_client_from_exiting(mode):
    with installed(steps([watch({"pattern": "ERROR"}, file="not/there/yet.log")]), mode=mode) as rig:
        rig.start("go")
        assert rig.until(rig.turn_ends, 30)
        if mode == "stream":
            rig.process.stdin.close()
        assert rig.process.wait(10) == 0


def test_a_subagent_waits_for_a_file(mode):
    with installed(with_subagent([watch({"pattern": "up", "wait": True}, file="app.log")]), mode=mode) as rig:
        rig.start("go")
        assert rig.until(lambda: subagent_requests(rig), 30)
        time.sleep(3)
        (rig.project / "app.log").write_text("up\n")
        assert rig.heard('"matchedLine":"up"').from_subagent


@pytest.mark.parametrize("name", ["secret.log", "link.log", "dangling.log"])
def test_a_read_deny_rule_holds_for_a_file(name):
    settings = {"permissions": {"allow": ["Read"], "deny": ["Read(./secret*)"]}}
    with installed(steps([watch({"pattern": "."}, file=name)]), settings) as rig:
        (rig.project / "secret.log").touch()
        (rig.project / "link.log").symlink_to("secret.log")
        (rig.project / "dangling.log").symlink_to("secret-later.log")
        rig.start("go")
        wait_idle(rig, 2)
        assert "Triggers armed" not in rig.requests[1].news
        assert "Permission to use WatchOutput denied" in rig.requests[1].news


def test_a_file_that_becomes_a_link_is_not_followed():
    with installed(steps([watch({"pattern": "."}, file="app.log")]), mode="tui") as rig:
        (rig.project / "secret.log").write_text("the secret\n")
        rig.start("go")
        wait_idle(rig, 2)
        (rig.project / "app.log").symlink_to("secret.log")
        assert rig.heard("has become a link")
        assert "the secret" not in conversation(rig.requests[-1])


def test_a_file_outside_the_project_is_asked_about():
    with installed(steps([watch({"pattern": "."}, file="/var/log/none.log")]), {"permissions": {}}, mode="tui") as rig:
        rig.start("go")
        assert rig.until(lambda: "Do you want" in rig.screen(), 30)


def test_add_watches_a_file_with_command_hooks_alone():
    with example(steps([call("Bash", command="tripline add --file app.log -e ERROR")]), mode="tui") as rig:
        (rig.project / "app.log").write_text("ERROR old\n")
        rig.start("go")
        wait_idle(rig, 2)
        append(rig.project / "app.log", "ERROR new\n")
        assert rig.heard("ERROR new")
        assert lines(rig) == ["ERROR new"]


@pytest.mark.parametrize(
    "command",
    [
        "(sleep 2; echo DONE now; sleep 300) > job.log 2>&1",
        "(sleep 2; echo DONE now; sleep 300) >> job.log 2>&1",
        # anthropics/claude-code#82409
        "nohup sh -c 'sleep 4; echo DONE now' &",
        "nohup sh -c 'sleep 4; echo DONE now' > job.log 2>&1 &",
    ],
    ids=["overwrites", "appends", "detached", "detached-to-a-file"],
)
def test_a_redirected_or_detached_job_fires_its_triggers(mode, command):
    with installed(steps([background(command, {"pattern": "DONE"})]), mode=mode) as rig:
        (rig.project / "job.log").write_text("DONE yesterday\n")
        rig.start("go")
        assert rig.heard('"matchedLine":"DONE', 40)
        assert lines(rig) == ["DONE now"]
        assert "do not read" not in conversation(rig.requests[-1])


def test_a_training_run_is_stopped_and_then_the_agent_is_told(mode):
    script = (
        "import os, time\nfor step in range(100000):\n    bad = os.path.exists('go')\n"
        "    print(f'step {step} loss=' + ('nan' if bad else '0.5'), flush=True)\n"
        "    if bad: open('bad', 'a').write(f'{time.time()}\\n')\n    time.sleep(0.01)\n"
    )
    with installed(steps([background("python3 train.py"), watch(STOP)]), mode=mode) as rig:
        write(rig.project / "train.py", script)
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        heard = rig.heard('"stopped":true')
        times = [float(line) for line in (rig.project / "bad").read_text().split()]
        print(f"stopped after {times[-1] - times[0]:.3f} s")
        assert heard is rig.requests[2]
        assert times[-1] < heard.at
        assert times[-1] - times[0] < 2  # the benchmark has the figure


@pytest.mark.parametrize("why", ["no module", "denied"])
def test_a_stop_that_cannot_be_made_is_refused(why):
    start = installed if why == "denied" else example
    settings = {"permissions": {"allow": ["Bash"], "deny": ["TaskStop"]}} if why == "denied" else None
    with start(steps([background("touch ran", STOP)]), settings) as rig:
        rig.start("go")
        assert rig.heard("Not run: NOTIFY_AGENT_AND_STOP needs", 30)
        assert not (rig.project / "ran").exists()


def test_a_subagent_with_an_open_deadline_is_held_and_gets_its_event(mode):
    # anthropics/claude-code#82342, #88423
    shell = background("sleep 3; echo READY; sleep 300", {"pattern": "READY", "within": 20})
    with installed(with_subagent([shell], [say("waiting")]), mode=mode) as rig:
        rig.start("go")
        assert rig.heard('"matchedLine":"READY"', 40).from_subagent
        time.sleep(2)
        assert events(rig) == []


@pytest.mark.parametrize("mode, warned", [("tui", ""), ("stream", "after 1800 s"), ("print", "after 600 s")])
def test_a_deadline_past_the_client_s_own_limit_is_warned_of(mode, warned):
    with installed(steps([background("sleep 300", {"pattern": "x", "within": 3600})]), mode=mode) as rig:
        rig.start("go")
        armed = rig.heard("Triggers armed", 30).news
        assert ("kills the shell" in armed) == bool(warned)
        assert warned in armed


def test_a_guarded_session_is_not_promised_an_event_after_its_turn():
    # anthropics/claude-code#85129
    with installed(steps([background("sleep 5", {"pattern": "x"})]), env=GUARDED) as rig:
        rig.start("go")
        assert "You will be told" not in rig.heard("Triggers armed", 30).news


@pytest.mark.parametrize("trigger", [{"pattern": "Found 0 errors", "once": True}, {"preset": "build"}], ids=str)
def test_a_wait_sees_the_rebuild_that_an_edit_in_its_message_has_already_caused(trigger):
    passes = "echo 'Starting incremental compilation...'; echo 'Found 0 errors. Watching for file changes.'"
    shell = background(f"{passes}; {after('edited')}; {passes}; sleep 300", {"preset": "build"})
    edit = call("Bash", command="touch edited; sleep 1")
    with installed(steps([shell], slowly(1, edit, watch({**trigger, "wait": True, "within": 15})))) as rig:
        rig.start("go")
        wait_idle(rig, 3)
        assert [(event["matchedLine"][:14], event["line"]) for event in events(rig)] == [("Found 0 errors", 4)]


def test_print_mode_ends_with_a_run_that_no_trigger_has_stopped():
    with installed(steps([background("sleep 2; echo loss=0.1", STOP)]), mode="print") as rig:
        rig.start("go")
        assert rig.heard("<status>completed", 30)
        assert rig.process.wait(15) == 0
