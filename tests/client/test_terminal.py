"""`tripline run` in a real terminal. The person must not be able to tell that it is there."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from person import terminal
from project import MODULES
from support import SYSTEM_PATH, free_port, write

RUN = "tripline run -- "
# It says its pid, its size, and each line that is typed.
ECHO = """#!/usr/bin/env python3
import os, signal, sys
open("pid", "w").write(str(os.getpid()))
size = lambda *_: print("size", *os.get_terminal_size(), flush=True)
signal.signal(signal.SIGWINCH, size)
size()
for line in sys.stdin:
    print("got", line, end="", flush=True)
"""


@pytest.fixture
def term(tmp_path):
    write(tmp_path / "echo", ECHO)
    env = {"PATH": SYSTEM_PATH, "HOME": str(tmp_path), "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    with terminal(tmp_path, env) as opened:
        yield opened


def copies(folder):
    return list(folder.glob(".local/state/tripline/runs/*"))


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def state_of(folder):
    """The letter of the echo program's state, or None once it has ended."""
    try:
        letter = Path(f"/proc/{(folder / 'pid').read_text()}/stat").read_text().rsplit(") ", 1)[1][0]
    except OSError:
        return None
    return None if letter == "Z" else letter


def test_the_screen_the_modes_and_the_code_are_as_without_it(term, tmp_path):
    commands = [
        "ls --color=auto -d / /bin/sh",
        "stty -a",
        """sh -c 'echo out; echo err >&2; [ -t 0 -a -t 1 -a -t 2 ] && echo terminal >/dev/tty; exit 7'""",
        r"""sh -c 'stty -opost; printf "a\nb\r\n"; sleep 0.5; stty opost'""",
        "sh -c 'kill $$'",
        # sort prints only at the end. A filter that prints at once would race with stderr for the screen.
        "sh -c 'echo out; [ -t 2 ] && echo err >&2' | sort",
        "sh -c 'echo err >&2; [ -t 1 ] && echo out' 2>/dev/null",
        "yes | head -2",
        "cat </etc/hostname",
        "sh -c '(sleep 1; echo late) & echo early'; sleep 2",
        "seq 30000",
    ]
    for number, command in enumerate(commands):
        screens = []
        for prefix in ("", RUN):
            term.enter(f'clear; {prefix}{command}; echo "code $?"; stty -g; echo "end"{number}{len(prefix)}')
            term.expect(f"end{number}{len(prefix)}")
            screens.append(term.screen("-e").rsplit("end", 1)[0])
        assert screens[0] == screens[1], command
    assert copies(tmp_path) == []


def test_resizing_ctrl_z_and_ctrl_c(term, tmp_path):
    term.enter(f"{RUN}./echo")
    term.expect("size 100 40")
    term.tmux("resize-window", "-x", "90", "-y", "35")
    term.expect("size 90 35")
    term.keys("C-z")
    term.expect("Stopped")
    assert state_of(tmp_path) == "T"
    term.tmux("resize-window", "-x", "80", "-y", "35")
    term.enter("echo the $((1 + 1))nd prompt; fg")
    term.expect("the 2nd prompt")
    term.expect("size 80 35")
    term.enter("hello")
    term.expect("got hello")
    assert term.screen().count("hello") == 2
    term.keys("C-z")
    until(lambda: term.screen().count("Stopped") == 2)
    term.enter("bg; sleep 0.5; fg")
    term.enter("again")
    term.expect("got again")
    [copy] = copies(tmp_path)
    assert "got hello\n" in (copy / "output.log").read_bytes().decode()
    assert copy.stat().st_mode & 0o077 == 0
    term.keys("C-c")
    term.expect("KeyboardInterrupt")
    until(lambda: not copies(tmp_path))
    term.enter('echo "code $?"')
    term.expect("code 130")


def test_a_full_screen_program(term, tmp_path):
    write(tmp_path / "text", "".join(f"line {number}\n" for number in range(200)))
    screens = []
    for prefix in ("", RUN):
        term.enter(f"clear; {prefix}less text; echo left $?")
        term.expect("line 38")
        term.keys("G")
        term.expect("(END)")
        screens.append(term.screen("-e"))
        term.keys("C-z")
        term.expect("Stopped")
        term.enter("fg; echo ended $?")
        term.expect("(END)")
        term.keys("q")
        term.expect("ended 0")
    assert screens[0] == screens[1]


def test_vite_s_keys_inside_a_package_script(term, tmp_path):
    script = f"./echo </dev/null; {RUN}{MODULES}/.bin/vite --port {free_port()}"
    write(tmp_path / "package.json", json.dumps({"scripts": {"dev": script}}))
    term.enter("npm run dev; echo left $?")
    term.expect("press h + enter")
    term.enter("h")
    term.expect("press q + enter")
    assert json.loads((copies(tmp_path)[0] / "about.json").read_text())["script"] == "dev"
    term.enter("q")
    term.expect("left 0")
    assert copies(tmp_path) == []


def test_ctrl_c_and_the_lines_of_a_script_s_other_programs(term, tmp_path):
    other = "echo $$ >other; sleep 1; echo one; echo two; exec sleep 99"
    term.enter(f"sh -c '{other} >&2' >&2 | {RUN}./echo </dev/tty")
    term.expect("\none\ntwo")
    term.keys("C-c")
    until(lambda: not Path(f"/proc/{(tmp_path / 'other').read_text().strip()}").exists())


def test_under_concurrently_and_within_itself(term, tmp_path):
    one, two = (f"'{RUN}{RUN}sh -c \"echo up{number}; sleep 99\"'" for number in (1, 2))
    term.enter(f"{MODULES}/.bin/concurrently {one} {two}")
    term.expect("[0] up1")
    term.expect("[1] up2")
    assert sorted((copy / "output.log").read_text() for copy in copies(tmp_path)) == ["up1\n", "up2\n"]
    term.keys("C-c")
    term.expect("exited with code SIGINT")
    until(lambda: not copies(tmp_path))


@pytest.mark.parametrize("redirect", ["", "2>errors"])
def test_a_closed_terminal_ends_it_and_its_copy(term, tmp_path, redirect):
    term.enter(f"{RUN}sh -c 'echo $$ >pid; echo \"u\"p; exec sleep 99' {redirect}")
    term.expect("up")
    until(lambda: (tmp_path / "pid").exists())
    (tmp_path / "pid").write_text((tmp_path / "pid").read_text().strip())
    assert state_of(tmp_path) and copies(tmp_path)
    term.tmux("kill-server")
    until(lambda: state_of(tmp_path) is None and not copies(tmp_path))


@pytest.mark.parametrize("redirect", ["", "2>errors"])
def test_a_killed_one_takes_its_command_along_and_the_next_clears_its_copy(term, tmp_path, redirect):
    term.enter(f"sh -c 'echo $$ >run; exec {RUN}./echo' {redirect}")
    term.expect("size 100")
    os.kill(int((tmp_path / "run").read_text()), signal.SIGKILL)
    until(lambda: state_of(tmp_path) is None)
    assert len(copies(tmp_path)) == 1
    term.enter(f"{RUN}true")
    until(lambda: not copies(tmp_path))
