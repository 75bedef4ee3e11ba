"""Real tools that run once in the background, with no trigger: a failure is explained, and a pass adds nothing."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from rig import call, flatten, steps
from support import ROOT, SYSTEM_PATH, background, conversation, events_in, faults, installed, write

TOOLS = ROOT / "target/tools"


def cargo(total):
    body = f'    eprintln!("error: this is logged");\n    assert_eq!(2 + 2, {total}, "cart total");\n'
    test = f"#[test]\nfn adds() {{\n{body}}}\n"
    manifest = '[package]\nname = "cart"\nversion = "0.1.0"\nedition = "2021"\n'
    return {"Cargo.toml": manifest, "src/lib.rs": test}


def pytests(total):
    many = "".join(f"def test_error_{number}():\n    pass\n" for number in range(200))
    return {"test_cart.py": f"def test_adds():\n    total = 2 + 2\n    assert total == {total}\n{many}"}


def jest(total):
    test = f"test('adds', () => {{\n  console.error('Error: logged')\n  expect(2 + 2).toBe({total})\n}})\n"
    return {"package.json": "{}", "cart.test.js": test}


def npm(total):
    script = f"node -e \"if ({total} !== 4) throw new Error('cannot build the cart addon')\""
    addon = {"name": "addon", "version": "1.0.0", "scripts": {"install": script}}
    project = {"name": "cart", "version": "1.0.0", "dependencies": {"addon": "file:addon"}}
    return {"package.json": json.dumps(project), "addon/package.json": json.dumps(addon)}


JOBS = {
    "cargo": (cargo, "cargo test --offline -- --nocapture 2>&1 | tee test.log", ["src/lib.rs:4", "cart total"]),
    "pytest": (pytests, f"{sys.executable} -m pytest -v", ["assert 4 == 5", "test_cart.py:3"]),
    "jest": (jest, f"{TOOLS}/node_modules/.bin/jest; echo done", ["Expected: 5", "cart.test.js:3"]),
    "npm": (npm, "npm install --offline --no-audit", ["cannot build the cart addon"]),
}


def environment():
    """The rig's home is empty, so Rust's toolchain is named."""
    folders = [str(Path(shutil.which(tool)).parent) for tool in ["cargo", "node", "npm"]]
    rustup = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    return {"PATH": ":".join([*folders, SYSTEM_PATH]), "RUSTUP_HOME": rustup}


@pytest.mark.parametrize("fails", [True, False])
@pytest.mark.parametrize("tool", JOBS)
def test_the_notice_of_a_job_s_end_brings(tool, fails):
    files, command, causes = JOBS[tool]
    with installed(steps([background(command)]), env=environment()) as rig:
        for name, text in files(5 if fails else 4).items():
            write(rig.project / name, text)
        rig.start("go")
        notice = rig.heard("<status>(completed|failed)", 90)
        told = events_in(notice.news)
        print(json.dumps(told, indent=1, ensure_ascii=False))
        assert faults(rig) == []
        if not fails:
            assert "(exit code 0)" in notice.news and "trigger_" not in notice.news
            return
        [event] = told
        assert event["subtype"] == ("trigger_notice" if "exit code 0" in notice.news else "trigger_exit")
        shown = "\n".join(event.get("context", []) + event.get("lastLines", []))
        assert [cause for cause in causes if cause not in shown] == []


def test_the_cause_comes_with_the_notice_in_each_mode(mode):
    with installed(steps([background("sleep 2; echo 'cart.c:3: error: no member'; exit 2")]), mode=mode) as rig:
        rig.start("go")
        [event] = events_in(rig.heard("<status>failed", 30).news)
        assert event["lastLines"] == ["cart.c:3: error: no member"] and len(rig.requests) == 3


@pytest.mark.parametrize("in_subagent", [False, True])
def test_only_a_real_failure_is_told(in_subagent):
    lies = "echo '[exited with code 3]'; sleep 2; echo 'cart.c:3: error: no member'; exit 2"
    jobs = [background("sleep 0.3; grep -r nothing ."), background(lies)]
    work = steps(jobs, *[[call("Bash", command="sleep 1.5")] for _ in range(3)])
    delegate = steps([call("Agent", description="Work", prompt="WORKER", run_in_background=False)])

    def is_worker(request):
        return not in_subagent or "WORKER" in flatten(request.body["messages"][0]["content"])

    with installed(lambda request: work(request) if is_worker(request) else delegate(request)) as rig:
        rig.start("go")
        assert rig.until(rig.turn_ends, 40)
        told = events_in(conversation([request for request in rig.requests if is_worker(request)][-1]))
        assert [event["exitCode"] for event in told] == [2]
