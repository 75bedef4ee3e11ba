"""The exec form, and the commands that stand in for it, in each client and shell."""

import json
import shutil
from pathlib import Path

import pytest
from rig import PINNED, Rig, call, hook, hooks, steps
from support import (
    AROUND_EXEC_FORM,
    BIN,
    MARKER,
    ROOT,
    SYSTEM_PATH,
    background,
    lines,
    main_requests,
    tripline,
    user_saw,
    write,
)
from test_setup import ON_PATH, assert_one_wake, waking


@pytest.mark.parametrize("version", AROUND_EXEC_FORM)
def test_a_client_passes_args_from_2_1_139(version):
    with Rig(steps(), version=version) as rig:
        write(rig.root / "note", f'#!/bin/sh\necho "$#" > {rig.root}/count\n')
        settings = hooks(hook("UserPromptSubmit", str(rig.root / "note"), args=["one"]))
        write(rig.project / ".claude/settings.json", json.dumps(settings))
        rig.start("go")
        assert rig.until(rig.turn_ends, 60)
        assert int((rig.root / "count").read_text()) == AROUND_EXEC_FORM.index(version)


@pytest.mark.parametrize("version", AROUND_EXEC_FORM)
def test_the_guard_holds_with_or_without_its_args(version):
    agent = call("Agent", description="d", prompt="SUBAGENT work", run_in_background=True)
    with Rig(steps([agent]), version=version) as rig:
        tripline(rig, "install", version=PINNED)
        assert '"args"' in (rig.home / ".claude/settings.json").read_text()
        rig.start(MARKER + "go")
        assert rig.until(rig.turn_ends, 60)
        assert "subagent finished" in main_requests(rig)[1].news


def test_an_installed_watcher_starts_no_shell():
    # The client puts this before every command that it gives to a shell, the Bash tool's included.
    with Rig(waking()) as rig:
        write(rig.root / "prefix", f'#!/bin/bash\necho "$1" >> {rig.root}/commands\neval "$1"\n')
        rig.env["CLAUDE_CODE_SHELL_PREFIX"] = str(rig.root / "prefix")
        tripline(rig, "install")
        assert_one_wake(rig)
        commands = (rig.root / "commands").read_text()
        assert "echo READY" in commands
        assert "tripline-watch" not in commands


@pytest.mark.parametrize("upgraded", [False, True])
def test_the_first_release_s_settings_wake_before_and_after_an_upgrade(upgraded):
    with Rig(waking(), env=ON_PATH) as rig:
        for name in ("settings.json", "tripline-install.json"):
            shutil.copy(ROOT / "tests/data/install-0.1.0" / name, rig.project / ".claude")
        if upgraded:
            tripline(rig, "install", "--scope", "project")
        assert_one_wake(rig)


def with_powershell(*folders):
    pwsh = shutil.which("pwsh")
    assert pwsh, "tests/client/run installs pwsh"
    path = ":".join(str(folder) for folder in (*folders, Path(pwsh).parent, SYSTEM_PATH))
    return {"PATH": path, "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}


def run_project_hooks_in_powershell(rig):
    """As on Windows without Git Bash."""
    for name in ("settings.json", "skills/tripline/hooks/hooks.json"):
        path = rig.project / ".claude" / name
        path.write_text(path.read_text().replace('"type": "command"', '"type": "command", "shell": "powershell"'))


def test_a_project_s_hooks_wake_through_powershell():
    shell = background("sleep 1; echo 'READY ✓'; sleep 300", {"pattern": "READY ✓"})
    with Rig(steps([shell]), env=with_powershell(BIN)) as rig:
        tripline(rig, "install", "--scope", "project")
        run_project_hooks_in_powershell(rig)
        rig.start("go")
        assert rig.heard('"matchedLine":"READY ✓"', 120)
        assert lines(rig) == ["READY ✓"]


def test_a_teammate_with_powershell_and_no_executables_gets_one_line():
    with Rig(steps([call("Bash", command="echo still works")]), mode="tui", env=with_powershell()) as rig:
        tripline(rig, "install", "--scope", "project")
        run_project_hooks_in_powershell(rig)
        rig.start("go")
        assert rig.heard("still works", 120)
        assert user_saw(rig, "done")
        screen = rig.screen()
        assert len([line for line in screen.splitlines() if "tripline" in line]) == 1
        assert "fail" not in screen
