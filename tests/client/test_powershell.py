"""The client's PowerShell tool, with a real pwsh."""

import json
import shutil
from pathlib import Path

import pytest
from rig import call, hook, steps
from support import GUARDED, SYSTEM_PATH, faults, installed, lines, release, user_saw, wait_idle, write


def with_powershell(model, mode, **variables):
    pwsh = shutil.which("pwsh")
    assert pwsh, "these tests need pwsh on PATH; tests/client/run installs it"
    env = {"CLAUDE_CODE_USE_POWERSHELL_TOOL": "1", "PATH": f"{SYSTEM_PATH}:{Path(pwsh).parent}", **variables}
    return installed(model, {"permissions": {"allow": ["PowerShell"], "defaultMode": "default"}}, mode=mode, env=env)


def after(name):
    return f"while (-not (Test-Path {name})) {{ Start-Sleep -Milliseconds 20 }}"


def server(description="Serve", in_background=True):
    command = f"Write-Output starting; {after('ready')}; Write-Output 'READY on 80'; {after('end')}"
    return call("PowerShell", command=command, description=description, run_in_background=in_background)


def declaring(**trigger):
    return f"Serve triggers={json.dumps([trigger])}"


def assert_wakes(rig):
    rig.start("go")
    wait_idle(rig, 2)
    assert lines(rig) == []
    release(rig, "ready")
    assert rig.heard("trigger_event")
    assert lines(rig) == ["READY on 80"]
    release(rig, "end")


def test_a_trigger_in_the_description_wakes_the_agent(mode):
    with with_powershell(steps([server(declaring(pattern="READY"))]), mode) as rig:
        assert_wakes(rig)


def test_the_tool_s_description_has_the_lesson_once():
    with with_powershell(steps(), "stream") as rig:
        rig.start("go")
        wait_idle(rig, 1)
        assert rig.requests[0].tool("PowerShell")["description"].count("\n# Watching background output\n") == 1


def test_the_triggers_parameter_wakes_the_agent(mode):
    shell = server()
    shell["input"]["triggers"] = [{"pattern": "READY"}]
    with with_powershell(steps([shell]), mode) as rig:
        assert_wakes(rig)


def test_a_shell_and_a_wait_in_one_message_bring_the_line_in_the_next_request(mode):
    wait = call("WatchOutput", triggers=[{"pattern": "READY", "wait": True}])
    with with_powershell(steps([server(), wait]), mode) as rig:
        rig.start("go")
        assert rig.until(lambda: any("starting" in path.read_text() for path in rig.tmp.rglob("*.output")), 40)
        release(rig, "ready")
        wait_idle(rig, 2)
        assert '"matchedLine":"READY on 80"' in rig.requests[1].news
        assert len(rig.requests) == 2
        assert faults(rig) == []
        release(rig, "end")


def test_the_task_s_name_has_no_triggers():
    with with_powershell(steps([server(declaring(pattern="READY"))]), "stream") as rig:
        assert_wakes(rig)
        assert 'Background command "Serve" completed' in rig.heard("<status>completed").news


@pytest.mark.parametrize(
    "variables, config, value",
    [({}, "", "1"), ({"PYTHONUNBUFFERED": "mine"}, "", "mine"), ({}, "python_unbuffered = false", "")],
    ids=["by default", "a value that is set", "switched off"],
)
def test_python_is_unbuffered_unless_the_user_says_otherwise(variables, config, value):
    show = call("PowerShell", command="python3 show.py")
    with with_powershell(steps([show]), "stream", **variables) as rig:
        write(rig.project / "show.py", "import os\nprint('value=[' + os.environ.get('PYTHONUNBUFFERED', '') + ']')")
        write(rig.home / ".claude/tripline.toml", config)
        rig.start("go")
        wait_idle(rig, 2)
        assert f"value=[{value}]" in rig.requests[1].news


def test_another_hook_s_variable_arrives():
    with with_powershell(steps([call("PowerShell", command="Write-Output mode=$env:NODE_ENV")]), "stream") as rig:
        path = rig.home / ".claude/settings.json"
        settings = json.loads(path.read_text())
        other = hook("SessionStart", 'echo "export NODE_ENV=test" >> "$CLAUDE_ENV_FILE"')
        settings["hooks"]["SessionStart"] += other["SessionStart"]
        path.write_text(json.dumps(settings))
        rig.start("go")
        wait_idle(rig, 2)
        assert "mode=test" in rig.requests[1].news


def test_a_standing_rule_wakes_the_agent(mode):
    rule = "[[watch]]\ncommand = '^Write-Output starting'\ntriggers = [{ pattern = 'READY' }]\n"
    with with_powershell(steps([server()]), mode) as rig:
        write(rig.home / ".claude/tripline.toml", rule)
        assert_wakes(rig)


def test_triggers_on_a_foreground_call_are_refused():
    with with_powershell(steps([server(declaring(pattern="READY"), in_background=False)]), "stream") as rig:
        rig.start("go")
        assert rig.heard("needs run_in_background: true", 40)


def test_the_guard_holds_a_command_past_its_timeout(mode):
    slow = call("PowerShell", command="1..5 | ForEach-Object { Start-Sleep 1 }; New-Item built", timeout=1000)
    with with_powershell(steps([slow]), mode, **GUARDED) as rig:
        rig.start("go")
        assert rig.heard("moved to the background", 40)
        assert (rig.project / "built").exists()
        assert "completed (exit code 0)" in rig.requests[1].news


def test_the_guard_warns_of_a_background_shell_and_reports_it(mode):
    with with_powershell(steps([server()]), mode, **GUARDED) as rig:
        rig.start("go")
        assert rig.heard("This background shell ends when this turn ends", 40)
        assert rig.heard("each shell will be killed")
        assert user_saw(rig, "may lose; still running: shell")
        release(rig, "ready")
        release(rig, "end")
