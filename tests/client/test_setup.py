"""Each way to install, proved by a wake in the client."""

import json
import re
import shutil
import subprocess
import time

import pytest
from rig import PINNED, Rig, call, say, steps
from support import (
    BIN,
    MARKER,
    OLD_CLIENTS,
    ROOT,
    STRICT_CLIENTS,
    SYSTEM_PATH,
    TOO_OLD,
    background,
    conversation,
    example,
    example_settings,
    faults,
    lines,
    main_requests,
    tripline,
    user_saw,
    wait_idle,
    write,
)

ON_PATH = {"PATH": f"{BIN}:{SYSTEM_PATH}"}


def waking():
    return steps([background("sleep 1; echo READY; sleep 300", {"pattern": "READY"})])


def assert_one_wake(rig):
    rig.start("go")
    assert rig.heard('"matchedLine":"READY"', 40), [request.news[-400:] for request in rig.requests]
    time.sleep(2)
    assert lines(rig) == ["READY"] and conversation(rig.requests[-1]).count("Triggers armed") == 1


def has_module(rig):
    return rig.requests[0].tool("Bash")["description"].count("# Watching background output") == 1


def client(rig, *words):
    ran = subprocess.run([*rig.command, *words], env=rig.env, cwd=rig.project, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def install_plugin(rig):
    marketplace = rig.root / "marketplace"
    for folder in (".claude-plugin", "hooks"):
        shutil.copytree(ROOT / folder, marketplace / folder)
    client(rig, "plugin", "marketplace", "add", str(marketplace))
    client(rig, "plugin", "install", "tripline@tripline")


def test_an_install_works_from_paths_with_spaces():
    with Rig(waking()) as rig:
        programs, config = rig.root / "my tools' bin", rig.root / "my config"
        programs.mkdir()
        for name in ("tripline", "tripline-guard", "tripline-watch"):
            shutil.copy(BIN / name, programs)
        write(config / "settings.json", "{}")
        shutil.copy(rig.home / ".claude.json", config)
        rig.env["CLAUDE_CONFIG_DIR"], rig.flags = str(config), ("--allowedTools", "Bash")
        tripline(rig, "install", folder=programs)
        assert json.loads(tripline(rig, "doctor", "--json"))["ok"]
        assert_one_wake(rig)
        assert has_module(rig)


@pytest.mark.parametrize("scope", ["project", "local"])
def test_project_and_local_scope(scope):
    with Rig(waking(), env={"PATH": f"{BIN}:{SYSTEM_PATH}"} if scope == "project" else {}) as rig:
        tripline(rig, "install", "--scope", scope)
        assert_one_wake(rig)
        assert has_module(rig)


def test_the_repository_is_a_valid_plugin_and_marketplace():
    with Rig(waking(), env={"PATH": f"{BIN}:{SYSTEM_PATH}"}) as rig:
        for manifest in ("plugin.json", "marketplace.json"):
            assert "Validation passed" in client(rig, "plugin", "validate", str(ROOT / ".claude-plugin" / manifest))
        install_plugin(rig)
        assert_one_wake(rig)
        assert has_module(rig)


def test_the_plugin_without_its_executables_says_how_to_get_them():
    with Rig(steps([call("Bash", command="echo still works")]), mode="tui") as rig:
        install_plugin(rig)
        rig.start("go")
        assert rig.heard("still works", 30) and user_saw(rig, "cargo install --path . --locked")
        assert "error" not in rig.screen().lower() and not has_module(rig)


def test_registered_three_times_gives_each_event_once(mode):
    with example(waking(), mode=mode) as rig:
        write(rig.project / ".claude/settings.json", json.dumps(example_settings()))
        install_plugin(rig)
        tripline(rig, "install")
        assert_one_wake(rig)
        assert has_module(rig)


@pytest.mark.parametrize("scope", ["user", "project"])
@pytest.mark.parametrize("version", [OLD_CLIENTS[0], OLD_CLIENTS[-1]])
def test_on_a_host_s_older_client_the_watcher_only_says_that_it_is_off(version, scope):
    with Rig(steps([background("echo READY; sleep 300", {"pattern": "READY"})]), version=version, env=ON_PATH) as rig:
        tripline(rig, "install", "--scope", scope, version=PINNED)
        rig.start("go")
        assert rig.until(rig.turn_ends, 60)
        assert sum("nothing is watched" in str(fault) for fault in faults(rig)) == 1
        assert "Triggers armed" not in rig.requests[-1].news


def test_a_project_install_wakes_in_a_folder_that_was_never_trusted():
    with Rig(waking(), env=ON_PATH) as rig:
        config = rig.home / ".claude.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | {"projects": {}}))
        tripline(rig, "install", "--scope", "project")
        assert_one_wake(rig)


def denying(version, scope, *later_steps):
    """A rig whose model first tries a `touch` that only a deny rule in this scope stops."""
    script = steps([call("Bash", command="touch denied", description="d")], *later_steps)

    def model(request):  # 2.1.0 warms its agents up with requests of their own
        return [say("ok")] if request.news.endswith("Warmup") else script(request)

    rig = Rig(model, version=version, env=ON_PATH, flags=("--allowedTools", "Bash,Task,Agent"))
    folder = rig.home if scope == "user" else rig.project
    write(folder / ".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(touch:*)"]}}))
    return rig


@pytest.mark.parametrize("only", [("--only", "guard"), ()], ids=["guard", "full"])
@pytest.mark.parametrize("scope", ["user", "project"])
@pytest.mark.parametrize("version", ["2.1.49", PINNED])
def test_deny_rules_hold_and_the_guard_works_on_a_host_s_own_client(version, scope, only):
    agent = call(
        "Agent" if version == PINNED else "Task",
        description="d",
        prompt="SUBAGENT work",
        subagent_type="general-purpose",
        run_in_background=True,
    )
    with denying(version, scope, [agent]) as rig:
        tripline(rig, "install", "--scope", scope, *only, version=PINNED)
        rig.start(MARKER + "go")
        assert rig.until(rig.turn_ends, 60)
        assert not (rig.project / "denied").exists()
        assert any("subagent finished" in request.news for request in main_requests(rig))


@pytest.mark.parametrize("only", [("--only", "guard"), ()], ids=["guard", "full"])
@pytest.mark.parametrize("scope", ["user", "project"])
def test_deny_rules_hold_on_the_first_2_1_client(scope, only):
    with denying(STRICT_CLIENTS[0], scope) as rig:
        tripline(rig, "install", "--scope", scope, *only, version=PINNED)
        rig.start(MARKER + "go")
        assert rig.heard("touch denied has been denied", 60)


@pytest.mark.parametrize("version", [*STRICT_CLIENTS, TOO_OLD])
def test_deny_rules_hold_beside_the_example_settings(version):
    with denying(version, "user") as rig:
        path = rig.home / ".claude/settings.json"
        write(path, json.dumps({**json.loads(path.read_text()), **example_settings()}))
        rig.start("go")
        assert rig.heard("touch denied has been denied", 60)


def test_a_watched_shell_does_not_stall_2_1_49():
    with Rig(steps([background("sleep 100", {"pattern": "READY"})]), version="2.1.49") as rig:
        tripline(rig, "install", version=PINNED)
        rig.start("go")
        assert rig.until(rig.turn_ends, 40)


@pytest.mark.parametrize("migrated", [False, True])
def test_doctor_fails_exactly_when_an_earlier_install_voids_a_deny_rule(migrated):
    with denying("2.1.49", "project") as rig:
        path = rig.project / ".claude/settings.json"
        earlier = ROOT / "tests/data/install-0.1.0"
        write(path, json.dumps(json.loads(path.read_text()) | json.loads((earlier / "settings.json").read_text())))
        shutil.copy(earlier / "tripline-install.json", path.parent)
        if migrated:
            tripline(rig, "install", "--scope", "project", version=PINNED)
        report = tripline(rig, "doctor", "--client", rig.command[-1], version=PINNED, code=1)
        rig.start("go")
        assert rig.until(rig.turn_ends, 60)
        assert (rig.project / "denied").exists() != migrated
        assert ("deny rules included" in report) != migrated


@pytest.mark.parametrize("only", [("--only", "guard"), ()], ids=["guard", "full"])
def test_a_teammate_without_the_executables_gets_one_line(only):
    agent = call("Agent", description="d", prompt="SUBAGENT work")
    with Rig(steps([call("Bash", command="echo still works")], [agent]), mode="tui") as rig:
        tripline(rig, "install", "--scope", "project", *only)
        rig.start("go")
        assert rig.heard("subagent finished", 60)
        assert user_saw(rig, "done")
        screen = rig.screen()
        [line] = [line for line in screen.splitlines() if "tripline" in line]
        assert "cargo install --path . --locked` in a clone of tripline." in line
        assert not re.search("error|fail|not found", screen, re.IGNORECASE), screen


@pytest.mark.parametrize("version", [TOO_OLD, OLD_CLIENTS[-1]])
def test_a_client_too_old_for_the_watcher_gets_a_working_guard(version):
    model = steps([call("Agent", description="d", prompt="SUBAGENT work", run_in_background=True)])
    with Rig(model, version=version) as rig:
        assert "too old for the watcher" in tripline(rig, "install")
        assert "tripline-watch" not in (rig.home / ".claude/settings.json").read_text()
        rig.start(MARKER + "go")
        assert rig.until(lambda: len(main_requests(rig)) > 1, 40)
        assert "subagent finished" in main_requests(rig)[1].news


def test_a_release_archive_runs_the_demo_and_wakes_the_client():
    with Rig(waking()) as rig:
        package = [ROOT / ".ci/package", BIN, "some-target", rig.root]
        archive = subprocess.run(package, check=True, capture_output=True, text=True).stdout.strip()
        shutil.unpack_archive(archive, rig.root / "elsewhere")
        folder = rig.root / "elsewhere/tripline-some-target"
        assert '"trigger_event"' in tripline(rig, "demo", folder=folder)
        tripline(rig, "install", folder=folder)
        assert_one_wake(rig)


def test_the_module_type_checks_against_the_client_s_own_types():
    with Rig(steps([call("Skill", skill="plugin-authoring")])) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        [types] = rig.tmp.rglob("claude-code.d.ts")
        flags = (
            "--noEmit --strict --skipLibCheck --target es2023 --lib es2023 --module esnext --moduleResolution bundler "
            "--allowImportingTsExtensions"
        )
        tsc = [ROOT / "target/tools/node_modules/.bin/tsc", *flags.split(), types, ROOT / "hooks/tripline.ts"]
        checked = subprocess.run(tsc, cwd=rig.project, capture_output=True, text=True)
        assert checked.returncode == 0, checked.stdout


def test_a_trigger_does_not_hang_the_first_2_1_client():
    shell = background("sleep 300", {"pattern": "READY"})
    with denying(STRICT_CLIENTS[0], "user", [shell]) as rig:
        tripline(rig, "install", version=PINNED)
        rig.start("go")
        assert rig.until(rig.turn_ends, 60)
