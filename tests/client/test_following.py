"""After nothing but `tripline install`, with no trigger and no rule. `test_problems.py` has the edits."""

import json
import os
import re
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
from project import ALLOW
from rig import call, say, steps
from support import (
    GUARDED,
    ROOT,
    after,
    background,
    conversation,
    events,
    events_in,
    example,
    installed,
    release,
    wait_idle,
    write,
)

WATCHER = call("Bash", command="touch log; tail -F log", run_in_background=True, description="Type check")
PASS = "File change detected. Starting incremental compilation...\nFound 0 errors. Watching for file changes.\n"
FAIL = PASS.replace("Found 0 errors", "a.ts(1,1): error TS2304: Cannot find name 'Item'.\nFound 1 error")
SERVER = """
import http.server, traceback
def total(order):
    return order["price"]
class Shop(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            total({})
        except KeyError:
            self.send_response(500); self.end_headers(); self.wfile.write(b"Internal Server Error")
            traceback.print_exc()
server = http.server.HTTPServer(("127.0.0.1", 0), Shop)
print(f"Serving on http://127.0.0.1:{server.server_port}")
open("port", "w").write(str(server.server_port))
server.serve_forever()
"""


def prints(rig, text):
    with (rig.project / "log").open("a") as log:
        log.write(text)
    time.sleep(2.5)


@pytest.mark.parametrize("config", ["", "follow_all = false"])
def test_the_user_s_own_break_is_one_line_with_their_next_prompt(config):
    with installed(steps([WATCHER])) as rig:
        write(rig.project / ".claude/tripline.toml", config)
        rig.start("go")
        wait_idle(rig, 2)
        prints(rig, PASS)
        prints(rig, FAIL)
        assert len(rig.requests) == 2
        rig.send("what next?")
        told = events_in(rig.heard("what next").news)
        assert [event["matchedLine"] for event in told] == ([] if config else [FAIL.splitlines()[1]])


@pytest.mark.parametrize("follows", [True, False])
def test_follow_all_switches_all_that_is_said_of_a_shell_with_no_trigger(follows):
    lives_on = "(setsid timeout 20 sleep 20 &); sleep 60"

    def stop(_):
        shell = re.search(r"ID: (\w+)", rig.requests[1].news).group(1)
        return [call("TaskStop", task_id=shell), background("sleep 1; echo 'cart.c:3:9: error: no member'; exit 2")]

    with installed(steps([background(lives_on)], [background(lives_on)], stop)) as rig:
        write(rig.project / ".claude/tripline.toml", f"follow_all = {str(follows).lower()}")
        rig.start("go")
        told = conversation(rig.heard("failed with exit code 2", 40))
        assert [text in told for text in ("already running", "lives on", '"exitCode":2')] == [follows] * 3


@pytest.mark.parametrize("name", ["install-0.1.0", "install-2db73ce", "install-a05b15b"])
def test_a_release_s_settings_and_module_get_following_with_no_new_install(name):
    def edit(_):
        prints(rig, PASS)
        return [call("Write", file_path=str(rig.project / "a.ts"), content="x")]

    def finish(_):
        prints(rig, FAIL)
        return [say("done")]

    released = ROOT / "tests/data" / name
    with example(steps([WATCHER], edit, finish), {"hooks": {}}) as rig:
        plugin = rig.project / ".claude/skills/tripline"
        shutil.copy(released / "settings.json", rig.project / ".claude")
        write(rig.project / ".claude/settings.local.json", json.dumps(ALLOW))
        write(plugin / ".claude-plugin/plugin.json", (released / "plugin.json").read_text())
        write(plugin / "hooks/hooks.json", (released / "hooks.json").read_text())
        write(plugin / "hooks/tripline.ts", (released / "tripline.ts.txt").read_text())
        rig.start("go")
        assert rig.heard("Cannot find name")
        time.sleep(3)
        assert [event["matchedLine"] for event in events(rig)] == [FAIL.splitlines()[1]]


def test_a_chatty_server_and_a_training_run_cost_no_request():
    def edit(_):
        time.sleep(2)
        return [call("Write", file_path=str(rig.project / f"a{len(rig.requests)}.py"), content="x")]

    serve = 'echo Listening on port 3000; while :; do echo "GET /api/orders/$RANDOM 200 3ms"; sleep 0.05; done'
    train = 'for n in $(seq 9000); do echo "step $n loss 0.$RANDOM"; sleep 0.3; done'
    with installed(steps([background(serve), background(train)], edit, edit), ALLOW, env=GUARDED) as rig:
        rig.start("go")
        assert rig.until(rig.turn_ends, 40)
        time.sleep(6)
        # The fifth is the guard's reminder that the shells will not outlive the turn.
        assert len(rig.requests) == 5 and events(rig) == []


def test_a_curl_that_gets_a_bare_500_comes_with_the_server_s_trace_once():
    def curl(_):
        port = rig.until(lambda: (rig.project / "port").exists() and (rig.project / "port").read_text())
        return [call("Bash", command=f"curl -s http://localhost:{port}/total")]

    with installed(steps([background(f"{sys.executable} shop.py")], curl, curl)) as rig:
        write(rig.project / "shop.py", SERVER)
        rig.start("go")
        wait_idle(rig, 4)
        print(rig.requests[2].news)
        [event] = events_in(rig.requests[2].news)
        assert "Internal Server Error" in rig.requests[2].news and event["trigger"] == {"preset": "error"}
        assert "KeyError: 'price'" in event["context"] and len(json.dumps(event, separators=",:")) <= 1000
        time.sleep(6)
        assert events(rig) == [event] and len(rig.requests) == 4


@pytest.mark.parametrize("command", ["/compact", "/clear"])
def test_what_is_still_watched_is_told_after(command):
    file = call("WatchOutput", file="app.log", triggers=[{"pattern": "BOOM"}])
    with installed(steps([WATCHER, file]), mode="tui") as rig:
        rig.start("go")
        wait_idle(rig, 2)
        prints(rig, PASS)
        prints(rig, FAIL)
        rig.send(command)
        time.sleep(4)
        rig.send("carry on")
        told = conversation(rig.heard("carry on", 30))
        print(told[told.find("tripline still") :][:700])
        assert "Type check (" in told and "): failing" in told and "Cannot find name 'Item'" in told
        assert "app.log" in told and "/BOOM/" in told


def test_a_second_copy_of_a_server_is_named_and_runs():
    first, second = (background("echo started >> starts; sleep 300") for _ in range(2))
    with installed(steps([first], [second])) as rig:
        rig.start("go")
        wait_idle(rig, 3)
        assert "already running" not in rig.requests[1].news
        assert "already running in the background as shell b" in rig.requests[2].news
        assert (rig.project / "starts").read_text().count("started") == 2


def test_a_stopped_shell_whose_process_lives_on_is_told_with_its_pid():
    """anthropics/claude-code#85200 and #95242"""
    job = f"(timeout 60 sh -c '{after('go')}; echo loss nan; sleep 4; echo FATAL still here; sleep 50' &); sleep 60"
    stop = {"pattern": "nan", "action": "NOTIFY_AGENT_AND_STOP"}
    with installed(steps([background(job, stop, {"pattern": "FATAL"})])) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        [notice] = [event["notice"] for event in events_in(rig.heard('"stopped":true').news) if "notice" in event]
        pid = int(notice.split("(pid ")[1].split(")")[0])
        assert Path(f"/proc/{pid}/comm").read_text() == "timeout\n"
        assert rig.heard('"matchedLine":"FATAL still here"')
        os.kill(pid, signal.SIGTERM)


def test_a_process_that_ends_just_after_its_shell_is_stopped_is_not_told_of():
    job = f"(setsid sh -c '{after('go')}; echo loss nan; sleep 0.9' &); sleep 60"
    with installed(steps([background(job, {"pattern": "nan", "action": "NOTIFY_AGENT_AND_STOP"})])) as rig:
        rig.start("go")
        wait_idle(rig, 2)
        release(rig, "go")
        assert "lives on" not in rig.heard('"stopped":true').news


@pytest.mark.parametrize("mode", ["print", "stream"])
def test_a_followed_job_that_outlives_its_shell_keeps_no_client_from_exiting(mode):
    job = "(echo 'Found 0 errors. Watching for file changes.'; timeout 40 sleep 40) & sleep 1"
    with installed(steps([background(job)]), mode=mode) as rig:
        rig.start("go")
        wait_idle(rig, 3)
        if mode == "stream":
            rig.process.stdin.close()
        assert rig.process.wait(20) == 0


def test_first_triggers_see_the_start_of_a_flood_that_following_has_passed_over():
    flood = background("echo FIRST; yes 'a line of a flood' | head -c 30000000; echo; touch done; sleep 300")

    def arm(_):
        assert rig.until((rig.project / "done").exists)
        time.sleep(2)
        return [call("WatchOutput", triggers=[{"pattern": "FIRST", "wait": True}])]

    with installed(steps([flood], arm, [say("done")])) as rig:
        rig.start("go")
        assert rig.heard('"matchedLine":"FIRST"', 40) and events(rig)[0]["line"] == 1
