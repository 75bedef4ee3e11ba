"""A failure that a filter or the client's cut hides comes with the call that hid it."""

import json
import re
import shutil
from pathlib import Path

import pytest
from rig import HARMLESS_POLICY, Rig, call, flatten, hook, hooks, say, steps
from support import (
    background,
    events_in,
    example,
    faults,
    installed,
    released_example,
    status_line_shows,
    user_saw,
    wait_idle,
    write,
)

CAUSE = "AssertionError: 4 != 5"
PIPED = "python3 -m unittest 2>&1 | tail -3"
SHELLS = ["bash", "zsh"]


def bash(command, **more):
    return call("Bash", command=command, **more)


def with_tests(rig, total=5):
    body = f"    def test_total(self):\n        self.assertEqual(2 + 2, {total})\n"
    write(rig.project / "test_cart.py", f"import unittest\nclass Cart(unittest.TestCase):\n{body}")
    return rig


def in_shell(name):
    return {"SHELL": shutil.which(name)}


def assert_told(text):
    assert "`python3 -m unittest` failed with exit code 1" in text and f"| {CAUSE}" in text, text
    assert text.count("failed with exit code") == 1


def kept(rig):
    return list(rig.tmp.glob("claude-*/*/*/tripline/*"))


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("setup", [installed, example])
def test_the_cause_comes_with_the_call(setup, shell):
    commands = [PIPED, "python3 -m unittest 2>&1 | grep -E 'Ran|FAILED' | head -3", "python3 -V 2>&1 | tail -1"]
    with setup(steps(*[[bash(command)] for command in commands]), env=in_shell(shell)) as rig:
        with_tests(rig).start("go")
        wait_idle(rig, 4)
        assert_told(rig.requests[1].news)
        assert_told(rig.requests[2].news)
        assert "tripline" not in rig.requests[3].news
        assert len(kept(rig)) == 2 and faults(rig) == []
        rig.process.stdin.close()
        assert rig.until(lambda: rig.process.poll() is not None) and kept(rig) == []


def test_a_narrow_allow_rule_still_matches_and_the_copy_is_read_unasked():
    def read_copy(request):
        return [call("Read", file_path=re.search(r"whole output is in (\S+)", request.news).group(1))]

    rules = {"permissions": {"allow": ["Bash(python3 -m unittest:*)", "Bash(tail:*)"], "defaultMode": "default"}}
    with installed(steps([bash(PIPED)], read_copy), rules) as rig:
        with_tests(rig).start("go")
        wait_idle(rig, 3)
        assert_told(rig.requests[1].news)
        assert "Ran 1 test" in rig.requests[2].news


@pytest.mark.parametrize("settings", [None, "a05b15b"])
def test_the_end_of_a_long_failure_is_told(settings):
    with example(steps([bash("./long")]), settings and released_example(settings)) as rig:
        write(rig.project / "long", "#!/bin/sh\nseq 300000; echo 'error: no rule for cart.o'; exit 1\n")
        rig.start("go")
        wait_idle(rig, 2)
        assert rig.requests[1].news.count("| error: no rule for cart.o") == 1


@pytest.mark.parametrize("shell", SHELLS)
def test_a_command_that_is_killed_at_its_timeout_shows_how_far_it_got(shell):
    env = {**in_shell(shell), "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"}
    with installed(steps([bash("./hang 2>&1 | tail -3", timeout=2000)]), env=env) as rig:
        write(rig.project / "hang", "#!/bin/sh\necho 'error: cannot reach the database'; sleep 60\n")
        rig.start("go")
        wait_idle(rig, 2)
        told = rig.requests[1].news
        assert "killed at its timeout" in told and "| error: cannot reach the database" in told, told


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("timed_out", [False, True])
def test_a_background_job_s_digest_is_of_its_output_before_the_filter(timed_out, shell):
    command = f"python3 slow.py; {PIPED}"
    first = bash(command, timeout=500) if timed_out else background(command)
    with installed(steps([first]), env=in_shell(shell)) as rig:
        write(rig.project / "slow.py", "import time\ntime.sleep(2)\n")
        with_tests(rig).start("go")
        [event] = events_in(rig.heard("<status>completed", 30).news)
        assert "exit code 1" in event["notice"] and CAUSE in event["context"]


def test_subagents_that_run_the_same_command_each_hear():
    def model(request):
        if request.from_subagent:
            return [bash(PIPED)] if len(request.body["messages"]) <= 2 else [say("finished")]
        agent = {"description": "Test", "prompt": "SUBAGENT test", "run_in_background": False}
        return [say("done")] if "finished" in request.news else [call("Agent", **agent) for _ in range(3)]

    with installed(model) as rig:
        with_tests(rig).start("go")
        assert rig.until(rig.turn_ends, 40)
        results = [request.news for request in rig.requests if request.from_subagent and "Ran 1" in request.news]
        assert len(results) == 3
        for result in results:
            assert_told(result)


def test_each_call_of_one_answer_has_its_own_addition():
    calls = [bash("cat no-such-file /etc/passwd 2>&1 | tail -1"), bash("ls / 2>&1 | tail -1"), bash(PIPED)]
    with installed(steps(calls)) as rig:
        with_tests(rig).start("go")
        wait_idle(rig, 2)
        told = rig.requests[1].news
        assert told.count("failed with exit code 1") == 2 and "| cat: no-such-file" in told and CAUSE in told


@pytest.mark.parametrize("where", ["sandbox", "managed"])
def test_it_works_in_the_sandbox_and_under_managed_settings(where):
    sandbox = {"sandbox": {"enabled": True, "failIfUnavailable": True, "enableWeakerNestedSandbox": True}}
    settings, managed = (sandbox, None) if where == "sandbox" else (None, HARMLESS_POLICY)
    with installed(steps([bash(PIPED)], [bash("env")]), settings, managed=managed) as rig:
        with_tests(rig).start("go")
        wait_idle(rig, 3)
        assert_told(rig.requests[1].news)
        assert ("SANDBOX_RUNTIME" in rig.requests[2].news) == (where == "sandbox")


def pipes_when_asked(request):
    if match := re.search(r"whole output is in (\S+)", request.news):
        return [call("Read", file_path=match.group(1))]
    return [bash(PIPED)] if "check it" in request.news else [say("done")]


READS_NOTHING = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}


def test_it_works_after_clear():
    with installed(pipes_when_asked, READS_NOTHING) as rig:
        with_tests(rig).start("check it")
        wait_idle(rig, 3)
        rig.send("/clear")
        rig.send("check it again")
        wait_idle(rig, 6)
        assert len(rig.requests[3].body["messages"]) <= 2
        assert_told(rig.requests[4].news)
        assert "Ran 1 test" in rig.requests[5].news


def test_it_works_after_resume():
    with installed(pipes_when_asked, READS_NOTHING, mode="print") as rig:
        with_tests(rig).start("hello")
        assert rig.until(lambda: rig.process.poll() is not None, 30)
        rig.flags = ("--resume", rig.output[-1][1]["session_id"])
        rig.start("check it")
        wait_idle(rig, 4)
        assert "hello" in flatten(rig.requests[2].body["messages"][0]["content"])
        assert_told(rig.requests[2].news)
        assert "Ran 1 test" in rig.requests[3].news


def test_the_person_sees_the_addition_and_the_last_check():
    def model(request):
        if "fix it" in request.news:
            return [call("Write", file_path=str(rig.project / name), content="x") for name in ["a.py", "b.md"]]
        return [bash(PIPED)] if "check it" in request.news else [say("done")]

    allow = {"permissions": {"allow": ["Bash", "Write"], "defaultMode": "default"}}
    with installed(model, allow, mode="tui") as rig:
        with_tests(rig).start("check it")
        assert user_saw(rig, "python3 -m unittest: exit code 1: ")
        assert status_line_shows(rig, "last check failed: python3 -m unittest")
        wait_idle(rig, 2)
        assert status_line_shows(rig, "last check failed: python3 -m unittest")
        rig.send("fix it")
        assert status_line_shows(rig, "1 file edited since python3 -m unittest")
        assert len(rig.requests) == 4


def test_remind_unchecked_keeps_the_turn_going_once(mode):
    def edit(_):
        return [call("Write", file_path=str(rig.project / "a.py"), content="x")]

    allow = {"permissions": {"allow": ["Bash", "Write"], "defaultMode": "default"}}
    with installed(steps([bash(PIPED)], edit), allow, mode=mode) as rig:
        write(rig.home / ".claude/tripline.toml", "remind_unchecked = true")
        with_tests(rig, total=4).start("go")
        assert rig.heard("1 file edited since python3 -m unittest. Run a check")
        wait_idle(rig, 4)
        assert len(rig.requests) == 4


AWKWARD = json.loads((Path(__file__).parent / "../data/awkward-calls.json").read_text())


def results(setup, shell, profile):
    """Each call's result less anything added, and what the calls left in the project."""
    with setup(steps(*[[bash(command)] for command in AWKWARD["commands"]]), env=in_shell(shell)) as rig:
        write(rig.home / f".{shell}rc", profile)
        write(rig.project / "check", "#!/bin/sh\necho 'error: no member' >&2; seq 40; exit $1\n")
        rig.start("go")
        assert rig.until(rig.turn_ends, 120)
        blocks = [
            block for _, message in rig.output if message["type"] == "user" for block in message["message"]["content"]
        ]
        shown = [
            (flatten(block["content"]), block.get("is_error")) for block in blocks if block["type"] == "tool_result"
        ]
        effects = {path.name: path.read_text() for path in rig.project.iterdir() if path.is_file()}
        was_told = any("failed with exit code" in request.news for request in rig.requests)
        shown = [(text.replace(str(rig.root), ""), is_error) for text, is_error in shown]
        return {**dict(zip(AWKWARD["commands"], shown, strict=True)), **effects}, was_told


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("profile", AWKWARD["profiles"])
def test_no_command_behaves_differently(profile, shell):
    def without_tripline(model, env):
        # Any hook that sets a variable adds one to the line numbers in bash's errors.
        exports = hook("SessionStart", 'echo "export PYTHONUNBUFFERED=1" >> "$CLAUDE_ENV_FILE"')
        return Rig(model, hooks(exports), env=env)

    plain, _ = results(without_tripline, shell, profile)
    ours, was_told = results(installed, shell, profile)
    assert ours == plain
    assert was_told or profile
