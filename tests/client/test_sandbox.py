"""The client's own Bash sandbox, which hides the client's process and makes the state folder read-only."""

import re
import time

import pytest
from rig import call, steps
from support import (
    BIN,
    FIRST_WITH_MODULES,
    after,
    background,
    conversation,
    example,
    example_settings,
    faults,
    installed,
    lines,
    release,
    wait_idle,
    write,
)

SERVER = f"echo starting; {after('go')}; echo one; echo two noise; echo two; sleep 300"
WRITABLE = {"allowWrite": ["~/.local/state/tripline"]}


def sandboxed(model, mode="stream", **filesystem):
    sandbox = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False, "filesystem": filesystem}
    return installed(model, {"sandbox": sandbox}, mode=mode)


def run(script):
    """A reply that runs this, where ID stands for the first watch that was armed."""

    def reply(request):
        armed = re.search(r"(?:Triggers armed on shell|Its shellId is) (\w+)", conversation(request))
        command = script.replace("tripline ", f"{BIN}/tripline ")
        return [call("Bash", command=command.replace("ID", armed[1]) if armed else command)]

    return reply


def test_the_tool_arms_and_removes_triggers(mode):
    first = [background(SERVER, {"pattern": "one"})]
    change = [call("WatchOutput", triggers=[]), call("WatchOutput", triggers=[{"pattern": "^two$"}])]
    with sandboxed(steps(first, [call("Bash", command="touch ~/outside")], change), mode) as rig:
        rig.start("go")
        wait_idle(rig, 4)
        assert "Read-only file system" in rig.requests[2].news
        release(rig, "go")
        assert rig.heard('"matchedLine"')
        assert lines(rig) == ["two"]
        assert faults(rig) == []


def test_status_and_log_need_no_setting():
    shell = background(SERVER, {"pattern": "starting", "wait": True})
    with sandboxed(steps([shell], run("tripline status --json"), run("tripline log ID --json"))) as rig:
        rig.start("go")
        wait_idle(rig, 4)
        assert re.search(r'"running": ?true', rig.requests[2].news)
        assert re.search(r'"listening": ?true', rig.requests[2].news)
        assert re.search(r'"text": ?"starting"', rig.requests[3].news)


def test_a_change_to_read_only_state_is_refused_with_both_remedies():
    changes = ["add ID -e two", "remove ID", "ignore ID noise", "mute ID", "mute", "unmute"]
    script = "; ".join(f"tripline {change}" for change in changes)
    with sandboxed(steps([background(SERVER, {"pattern": "one"})], run(script))) as rig:
        rig.start("go")
        wait_idle(rig, 3)
        remedies = f"WatchOutput tool, or have the user add {rig.home}/.local/state/tripline to sandbox.filesystem"
        assert rig.requests[2].news.count(remedies) == len(changes)
        release(rig, "go")
        assert rig.heard('"matchedLine":"one"')


def test_changes_work_where_the_state_is_writable():
    script = "tripline remove ID && tripline add ID -e two && tripline ignore ID noise && tripline mute"
    model = steps([background(SERVER, {"pattern": "one"})], run(script), run("tripline status; tripline unmute"))
    with sandboxed(model, **WRITABLE) as rig:
        rig.start("go")
        wait_idle(rig, 4)
        assert "muted" in rig.requests[3].news.split("Unmuted")[0]
        release(rig, "go")
        assert rig.heard('"matchedLine"')
        assert lines(rig) == ["two"]
        assert faults(rig) == []


def test_a_hook_that_runs_in_the_sandbox_leaves_the_client_s_state():
    start = f"""echo '{{"hook_event_name":"SessionStart","session_id":"inner"}}' | {BIN}/tripline-watch"""
    start += "; echo the hook ended with $?"
    with sandboxed(
        steps([background(SERVER, {"pattern": "one"})], run(start), run("tripline status")), **WRITABLE
    ) as rig:
        rig.start("go")
        wait_idle(rig, 4)
        assert "the hook ended with 0" in rig.requests[2].news
        assert "/one/" in rig.requests[3].news
        release(rig, "go")
        assert rig.heard('"matchedLine":"one"')


@pytest.mark.parametrize("denied", ["~/private", "~/private/app.log"], ids=["folder", "file"])
def test_add_watches_no_file_that_the_sandbox_hides(denied):
    script = "touch ~/private/app.log; tripline add --file ~/private/app.log -e .; tripline status"
    with sandboxed(steps(run(script)), denyRead=[denied], **WRITABLE) as rig:
        write(rig.home / "private/app.log", "the secret\n")
        rig.start("go")
        wait_idle(rig, 2)
        assert "cannot put triggers on a file" in rig.requests[1].news
        assert "No background shells" in rig.requests[1].news


def test_add_puts_no_triggers_on_a_file_that_the_tool_watches():
    watch = call("WatchOutput", triggers=[{"pattern": "one"}], file="app.log")
    with sandboxed(steps([watch], run("tripline add ID -e .")), **WRITABLE) as rig:
        rig.start("go")
        wait_idle(rig, 3)
        assert "cannot put triggers on a file" in rig.requests[2].news


@pytest.mark.parametrize("denied", ["~/private", "~/private/app.log"], ids=["folder", "file"])
def test_a_redirection_brings_no_line_of_a_file_that_the_sandbox_hides(denied):
    shell = background("ls >> ../home/private/app.log; sleep 300", {"pattern": "."})
    with sandboxed(steps([shell]), denyRead=[denied]) as rig:
        log = rig.home / "private/app.log"
        write(log, "")
        rig.start("go")
        wait_idle(rig, 2)
        assert "Triggers armed" in rig.requests[1].news
        log.write_text("the secret\n")
        assert not rig.heard("the secret", 4)


def test_a_redirection_in_the_project_is_followed():
    with sandboxed(steps([background(f"({SERVER}) > job.log 2>&1", {"pattern": "one"})])) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        assert rig.heard('"matchedLine":"one"')


@pytest.mark.parametrize("set_up", ["installed", "example", "first module"])
@pytest.mark.parametrize("ending", ["; sleep 300", " &"], ids=["shell", "job"])
def test_no_set_up_follows_a_file_that_the_sandbox_hides(set_up, ending):
    command = f"sleep 9 >> ../home/private/app.log{ending}"
    start = call("Bash", command=command) if ending == " &" else background(command, {"pattern": "."})
    sandbox = {"enabled": True, "failIfUnavailable": True, "filesystem": {"denyRead": ["~/private"]}}
    model, version = steps([start]), {"version": FIRST_WITH_MODULES} if set_up == "first module" else {}
    if set_up == "example":
        client = example(model, {**example_settings(), "sandbox": sandbox})
    else:
        client = installed(model, {"sandbox": sandbox}, **version)
    with client as rig:
        log = rig.home / "private/app.log"
        write(log, "")
        with log.open("a") as other_program:
            rig.start("go")
            wait_idle(rig, 2)
            other_program.write("Error: the secret\n    at app.js:1:1\n")
            other_program.flush()
            time.sleep(2)
            rig.send("and now?")
            assert not rig.heard("the secret", 4) and len(rig.requests) == 3
