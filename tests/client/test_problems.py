"""Problems under real tsc, Vitest and Vite: true as of the agent's last edit, and told to the agent that edited."""

import time
from contextlib import contextmanager

import project
import pytest
from project import ALLOW, USERS, once_watchers_are_up, rename, start_watchers
from rig import call, say, steps
from support import (
    GUARDED,
    conversation,
    events,
    events_in,
    faults,
    installed,
    main_requests,
    status_line_shows,
    tripline,
    user_saw,
    wait_idle,
    write,
)

TRIGGERS = {"preset": [{"preset": "build"}], "followed": []}
# The guard says once that the shells will not outlive the turn.
GUARD_S_REMINDER = 1
FAKE_COMPILER = """
echo 'Found 0 errors. Watching for file changes.'
until [ -e a.ts ]; do sleep 0.02; done
echo 'File change detected. Starting incremental compilation...'
sleep "$1"
printf '%b\\n' "$(cat a.ts)"
sleep 300
"""
BROKEN = "a.ts(1,1): error TS2304: Cannot find name 'Item'.\\nFound 1 error. Watching for file changes."


@contextmanager
def in_project(make_model, **options):
    made = []
    with installed(make_model(lambda: made[0]), ALLOW, **options) as rig:
        made.append(rig)
        project.create(rig)
        rig.start("go")
        yield rig


@pytest.mark.parametrize("how", TRIGGERS)
def test_a_rename_across_five_files_that_ends_well_says_nothing(how):
    def model(rig):
        look = call("Bash", command="true")
        return steps(start_watchers(*TRIGGERS[how]), once_watchers_are_up(rig, look), *rename(rig, USERS))

    with in_project(model, env=GUARDED) as rig:
        assert rig.until(rig.turn_ends, 150)
        assert "error TS" in project.output(rig), "the steps between did break the build"
        assert events(rig) == [] and len(rig.requests) == 8 + GUARD_S_REMINDER and faults(rig) == []


@pytest.mark.parametrize("how", TRIGGERS)
def test_the_rename_with_one_file_missed_is_told_before_a_guarded_turn_ends(how):
    def model(rig):
        look = call("Bash", command="true")
        return steps(start_watchers(*TRIGGERS[how]), once_watchers_are_up(rig, look), *rename(rig, USERS[:-1]))

    with in_project(model, env=GUARDED) as rig:
        assert rig.until(rig.turn_ends, 150)
        print(rig.requests[-2].news)
        told = {event["name"]: str(event) for event in events(rig)}
        assert len(events(rig)) == 2 and "src/mail.ts" in told["Type check"] and "mail" in told["Tests"]
        assert "src/tax.ts(" not in told["Type check"] and len(rig.requests) == 8 + GUARD_S_REMINDER


@pytest.mark.parametrize("how", TRIGGERS)
def test_a_background_subagent_hears_of_its_own_break_while_its_parent_sleeps(how):
    def model(rig):
        agent = call("Agent", description="d", prompt="SUBAGENT rename", run_in_background=True)
        main = steps(start_watchers(*TRIGGERS[how]), once_watchers_are_up(rig, agent))
        own = [*rename(rig, []), lambda _: [say("renamed")], *rename(rig, USERS)[1:]]
        return lambda request: (
            (own.pop(0)(request) if own else [say("mended")]) if request.from_subagent else main(request)
        )

    with in_project(model) as rig:
        assert rig.heard("<status>completed", 150)
        last = [request for request in rig.requests if request.from_subagent][-1]
        assert "has no exported member" in str(events_in(conversation(last)))
        time.sleep(3)
        assert events(rig) == [] and len(main_requests(rig)) == 4


def test_watch_output_with_no_triggers_waits_for_the_runs_and_says_how_each_watcher_stands():
    def model(rig):
        def edit_and_ask(request):
            return [*rename(rig, [])[0](request), call("WatchOutput")]

        return steps(start_watchers(), once_watchers_are_up(rig, call("WatchOutput")), edit_and_ask)

    with in_project(model) as rig:
        assert rig.until(rig.turn_ends, 150)
        before, after = rig.requests[2].news, rig.requests[3].news
        print(before, after, sep="\n")
        assert before.count("): passing") >= 2 and "failing" not in before
        assert after.count("): failing") == 2 and "has no exported member 'price'" in after
        assert events(rig) == [] and len(rig.requests) == 4
        assert "has no exported member" in tripline(rig, "check", code=1)
        assert rig.requests[0].tool("WatchOutput") == rig.requests[3].tool("WatchOutput")


@contextmanager
def beside_slow_compiler(seconds, config="", **options):
    def edit(_):
        assert rig.until(lambda: "Found 0 errors" in project.output(rig), 30)
        time.sleep(2)
        return [call("Write", file_path=str(rig.project / "a.ts"), content=BROKEN)]

    start = call("Bash", command=f"sh compile.sh {seconds}", run_in_background=True, description="Compiler")
    with installed(steps([start], edit), ALLOW, **options) as rig:
        write(rig.project / "compile.sh", FAKE_COMPILER)
        write(rig.home / ".claude/tripline.toml", config)
        rig.start("go")
        assert rig.until(lambda: len(rig.requests) >= 3, 40)
        yield rig


@pytest.mark.parametrize("config", ["", "stop_wait = 0"])
def test_a_person_is_not_kept_waiting_for_a_slow_run_and_its_failure_wakes(config):
    with beside_slow_compiler(4.5, config) as rig:
        heard = rig.heard("Cannot find name")
        assert heard and rig.turn_ends()[0] < heard.at


def test_the_screen_says_what_is_waited_for_and_esc_ends_the_wait():
    with beside_slow_compiler(600, "stop_wait = 60", mode="tui") as rig:
        assert rig.until(lambda: "tripline: waiting for a run: Compiler" in rig.screen(), 4), rig.screen()
        rig.escape()
        rig.send("something else")
        assert rig.heard("something else", 10)


def test_the_person_sees_a_failure_and_can_check():
    with beside_slow_compiler(0.2, mode="tui") as rig:
        wait_idle(rig, 4)
        assert status_line_shows(rig, "failing: Compiler")
        rig.send("/tripline check")
        assert user_saw(rig, "| a.ts(1,1): error TS2304")
        print(rig.screen())


def test_print_mode_hears_of_the_break_before_it_ends():
    with beside_slow_compiler(4, mode="print") as rig:
        heard = rig.heard("Cannot find name")
        assert heard and not [at for at in rig.turn_ends() if at < heard.at]
