"""Real watchers with nothing configured: the agent hears of its own break, and nothing else costs a request."""

import json
import time

import project
import pytest
from project import ALLOW, MODULES
from rig import call, say, steps
from support import ROOT, background, events, events_in, faults, free_port, installed, wait_idle, write

BIN = MODULES / ".bin"
UVICORN = ROOT / "target/tools/venv/bin/uvicorn"
CART = "export const total = (price: number) => price * 2\nconsole.log(total(1))\n"
APP = """
PRICES = {"tea": 2}
async def app(scope, receive, send):
    if scope["type"] == "http":
        body = str(PRICES[scope["path"][1:]]).encode()
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": body})
"""
SERVER = """
import { createServer } from 'node:http'
import './cart'
createServer().listen(0, () => console.log('listening'))
"""
UNDEFINED = CART.replace("price * 2", "ledger * 2")
# The command, what it prints once it is up, the file, a break of it, and the words of that error.
TOOLS = {
    "tsc": (f"{BIN}/tsc --watch --noEmit --types none cart.ts", "Watching for", "cart.ts", UNDEFINED, "name 'ledger'"),
    "vitest": (f"{BIN}/vitest --watch --globals", "Waiting for", "cart.ts", UNDEFINED, "ledger is not defined"),
    "tsx": (f"{BIN}/tsx watch server.ts", "listening", "cart.ts", UNDEFINED, "ledger is not defined"),
    "uvicorn": (
        f"{UVICORN} app:app --reload --port 0",
        "startup complete",
        "app.py",
        APP + "ledger\n",
        "name 'ledger'",
    ),
    "esbuild": (
        f"{BIN}/esbuild cart.ts --outdir=out --watch=forever",
        "watching",
        "cart.ts",
        CART + "* 2 *",
        "Unexpected",
    ),
}


def create(rig):
    write(rig.project / "cart.ts", CART)
    write(rig.project / "app.py", APP)
    write(rig.project / "server.ts", SERVER)
    write(rig.project / "README.md", "A shop\n")
    write(
        rig.project / "cart.test.js", "import { total } from './cart'\ntest('doubles', () => expect(total(1)).toBe(2))"
    )
    write(rig.project / "node_modules/@types/none/index.d.ts", "")


def writes(rig, name, text):
    path = str(rig.project / name)
    return [call("Read", file_path=path), call("Write", file_path=path, content=text)]


def obeying(orders):
    """A model that makes the next calls of this list, and otherwise ends its turn."""
    return lambda _: orders.pop(0) if orders else [say("done")]


def turn(rig, orders, *answers):
    """Runs a turn, and returns how long its end took."""
    ended = len(rig.turn_ends())
    orders.extend(answers)
    (rig.send if rig.requests else rig.start)("go")
    assert rig.until(lambda: len(rig.turn_ends()) > ended, 60)
    return rig.turn_ends()[ended] - rig.requests[-1].at


@pytest.mark.parametrize("tool", TOOLS)
def test_only_the_agent_s_own_break_costs_a_request(tool):
    command, is_up, name, broken, error = TOOLS[tool]
    orders = []
    with installed(obeying(orders), ALLOW) as rig:
        create(rig)
        healthy = (rig.project / name).read_text()
        turn(rig, orders, [background(command)])
        assert rig.until(lambda: is_up in project.output(rig), 90)
        time.sleep(4)
        for file, text in [(name, healthy + "\n"), ("README.md", "A tea shop\n")]:
            assert turn(rig, orders, writes(rig, file, text)) < 2.5
            time.sleep(6)
        assert len(rig.requests) == 6 and events(rig) == []

        turn(rig, orders, writes(rig, name, broken))
        heard = rig.heard('"subtype":"trigger_event"', 40)
        print(events_in(heard.news))
        assert error in json.dumps(events_in(heard.news)) and name in events_in(heard.news)[0]["notice"]
        time.sleep(2)
        turn(rig, orders, writes(rig, name, healthy))
        time.sleep(12)
        requests = len(rig.requests)

        write(rig.project / name, "\n" + broken.replace("ledger", "basket"))
        time.sleep(8)
        assert len(rig.requests) == requests == 11 and faults(rig) == []


@pytest.mark.parametrize("tool", TOOLS)
def test_a_break_is_told_by_a_tool_that_is_started_after_it(tool):
    command, _, name, broken, error = TOOLS[tool]
    orders = []
    with installed(obeying(orders), ALLOW) as rig:
        create(rig)
        turn(rig, orders, writes(rig, name, broken), [background(command)])
        heard = rig.heard('"subtype":"trigger_event"', 90)
        assert heard, project.output(rig)
        print(events_in(heard.news))
        assert error in json.dumps(events_in(heard.news))


def test_a_curl_just_after_the_launch_brings_the_trace():
    port = free_port()
    curl = call("Bash", command=f"sleep 3; until curl -s localhost:{port}/coffee; do sleep 1; done")
    with installed(steps([background(f"{UVICORN} app:app --port {port}")], [curl]), ALLOW) as rig:
        create(rig)
        rig.start("go")
        wait_idle(rig, 3)
        print(rig.requests[2].news)
        assert "KeyError: 'coffee'" in json.dumps(events_in(rig.requests[2].news))
        time.sleep(4)
        assert len(rig.requests) == 3
