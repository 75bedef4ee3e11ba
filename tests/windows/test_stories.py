"""The main stories in the real Windows client, under Wine. `.ci/windows` runs them."""

import json
import os
import shutil
import subprocess
import time

import pytest
import rig as rig_module
from rig import Rig, call, say, steps
from support import (
    INTERRUPT,
    MARKER,
    ROOT,
    background,
    events,
    lines,
    main_requests,
    matches,
    slowly,
    wait_idle,
)

WINE = ROOT / "tests/windows/wine"
BUILT = ROOT / "target/windows/x86_64-pc-windows-gnu/debug"
CLIENT = ROOT / "target/tools/windows-client/node_modules/@anthropic-ai/claude-code-win32-x64/claude.exe"
PROGRAMS = ["tripline.exe", "tripline-guard.exe", "tripline-watch.exe"]
# The client is slow to start under Wine.
PATIENCE = 180


def windows(path):
    return "Z:" + str(path).replace("/", "\\")


class WindowsRig(Rig):
    """A rig whose settings and executables are both under a path with a space."""

    def __init__(self, model, bash=True, **options):
        super().__init__(model, **options)
        self.config, self.programs = self.root / "my config", self.root / "my tools"
        self.state = self.root / "state"
        (self.home / ".claude").rename(self.config)
        shutil.copy(self.home / ".claude.json", self.config)
        self.programs.mkdir()
        for name in PROGRAMS:
            shutil.copy(BUILT / name, self.programs)
        del self.env["SHELL"]
        self.env |= {
            "CLAUDE_CONFIG_DIR": windows(self.config),
            "CLAUDE_CODE_TMPDIR": windows(self.tmp),
            "TRIPLINE_STATE_DIR": windows(self.state),
            "WINEPATH": windows(CLIENT.parent),
        }
        if bash:
            self.env["CLAUDE_CODE_GIT_BASH_PATH"] = windows(ROOT / "target/windows/bash.exe")

    def tripline(self, *words):
        command = [WINE, self.programs / "tripline.exe", *words]
        ran = subprocess.run(command, env=self.env, cwd=self.project, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout

    def start_idle(self, requests=2):
        self.start("go")
        assert self.until(lambda: len(self.requests) >= requests, PATIENCE), (self.root / "stderr").read_text()
        wait_idle(self, requests)

    def print_line(self, text):
        """Has the shell that runs `tail -f feed` print this."""
        with (self.project / "feed").open("a") as feed:
            feed.write(text + "\r\n")

    def assert_wakes_for(self, text):
        self.print_line(text)
        assert self.heard(f'"matchedLine":"{text}"', 60), [request.news[-600:] for request in self.requests]

    def has_running_hooks(self):
        listed = subprocess.run(["ps", "-ww", "-eo", "args"], check=True, capture_output=True, text=True)
        return f"{self.programs}/" in listed.stdout

    def faults(self):
        log = self.state / "faults.jsonl"
        return log.read_text() if log.exists() else ""


@pytest.fixture(autouse=True)
def windows_client(monkeypatch):
    assert os.environ.get("RIG_ISOLATED"), "start these tests with .ci/windows"
    monkeypatch.setattr(rig_module, "client", lambda _: [str(WINE), str(CLIENT)])


def watching(**trigger):
    return [background("tail -f feed", {"pattern": "READY", **trigger})]


@pytest.mark.parametrize("mode", ["stream", "print"])
def test_each_line_wakes_the_agent_once(mode):
    told = ["READY once", "the second is READY", "READY for a third time"]
    with WindowsRig(steps(watching()), mode=mode) as rig:
        rig.tripline("install")
        rig.start_idle()
        for text in told:
            rig.assert_wakes_for(text)
        time.sleep(3)
        assert lines(rig) == told
        assert matches(rig) == 3
        assert [event["seq"] for event in events(rig)] == [1, 2, 3]
        assert rig.faults() == ""


@pytest.mark.parametrize("during", ["command", "answer"])
def test_an_interrupt_cuts_in(during):
    slow = [call("Bash", command="sleep 100")] if during == "command" else slowly(100)
    with WindowsRig(steps(watching(action=INTERRUPT), slow)) as rig:
        rig.tripline("install")
        rig.start_idle()
        time.sleep(3)  # the command has started
        rig.assert_wakes_for("READY")
        assert lines(rig) == ["READY"]
        assert rig.faults() == ""


def test_a_workflow_is_held_in_the_turn_with_no_git_bash():
    script = "export const meta = {name:'w',description:'w',phases:[]}\nreturn await agent('SUBAGENT workflow')"
    with WindowsRig(steps([call("Workflow", script=script)], subagent_seconds=5), bash=False) as rig:
        rig.tripline("install")
        rig.start(MARKER + "go")
        assert rig.until(rig.turn_ends, PATIENCE)
        assert rig.requests[0].tool("Bash") is None
        assert "subagent finished" in main_requests(rig)[1].news
        assert rig.faults() == ""


def test_a_watched_file_is_followed_through_a_rotation():
    # Both files end in the same bytes at the same place, so that only their identities tell them apart.
    filler = "-" * 100 + "\n"
    with WindowsRig(steps([call("WatchOutput", triggers=[{"pattern": "READY"}], file="app.log")])) as rig:
        log = rig.project / "app.log"
        rig.tripline("install")
        rig.start_idle()
        log.write_text("READY before\n" + filler)
        assert rig.heard('"matchedLine":"READY before"', 60), [request.news[-600:] for request in rig.requests]
        log.with_suffix(".new").write_text("now is READY\n" + filler)
        log.rename(rig.project / "app.log.1")
        log.with_suffix(".new").rename(log)
        assert rig.heard('"matchedLine":"now is READY"', 60)
        assert lines(rig) == ["READY before", "now is READY"]
        assert [event["file"] for event in events(rig)] == [windows(log)] * 2


def test_a_command_under_run_is_followed_and_gives_its_code():
    with WindowsRig(steps([say("one")], [say("two")])) as rig:
        rig.tripline("install")
        (rig.project / "dev.cmd").write_text(
            "@echo TypeError: total is not a function\r\n@echo     at show (cart.js:3:9)\r\n@set /p key=\r\n@exit 7\r\n"
        )
        command = [WINE, rig.programs / "tripline.exe", "run", "--", r".\dev"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=rig.env, cwd=rig.project, text=True, **pipes) as server:
            assert "TypeError" in server.stdout.readline()
            rig.start_idle(1)
            time.sleep(3)
            rig.send("it is broken")
            assert rig.heard("total is not a function", 60)
            server.communicate("q\r\n")
        assert server.returncode == 7 and not list(rig.state.glob("runs/*"))


def test_install_doctor_and_uninstall_under_a_path_with_a_space():
    with WindowsRig(steps(), bash=False) as rig:
        settings = rig.config / "settings.json"
        before = settings.read_bytes()
        assert "Assuming a current client" not in rig.tripline("install")
        report = json.loads(rig.tripline("doctor", "--json"))
        # The client has not run the hooks yet.
        assert {check["name"] for check in report["checks"] if check["status"] != "ok"} == {"last-run"}
        assert sum(check["name"] == "command" for check in report["checks"]) == 3
        rig.tripline("uninstall")
        assert settings.read_bytes() == before
        assert not (rig.config / "skills").exists()


def test_the_hooks_of_a_killed_client_end_and_the_next_client_clears_its_state():
    with WindowsRig(steps(watching())) as rig:
        rig.tripline("install")
        rig.start_idle()
        assert rig.until(rig.has_running_hooks)
        [folder] = rig.state.glob("pid-*")
        rig.process.kill()
        assert rig.until(lambda: not rig.has_running_hooks(), 60)
        rig.start("again")
        assert rig.until(lambda: not folder.exists(), PATIENCE)


def test_the_npm_package_works_as_a_plugin():
    with WindowsRig(steps(watching())) as rig:
        subprocess.run([ROOT / ".ci/package", BUILT, "x86_64-pc-windows-gnu", rig.root], check=True)
        subprocess.run([ROOT / "npm/pack.py", rig.root, *rig.root.glob("*.tar.gz")], check=True)
        shutil.unpack_archive(*rig.root.glob("tripline-win32-x64-*.tgz"), rig.root / "my plugins")
        rig.flags = ("--plugin-dir", windows(rig.root / "my plugins/package"))
        rig.start_idle()
        rig.assert_wakes_for("READY")
        assert rig.requests[0].tool("WatchOutput")
