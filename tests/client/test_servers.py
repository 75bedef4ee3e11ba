"""Real servers that are no background shells: in the person's terminal, started with `&`, or known by their log."""

import json
import os
import shutil
import time

import pytest
import support
from person import load, terminal
from project import ALLOW
from rig import call, say, steps
from support import ROOT, background, events, events_in, faults, free_port, installed, tripline, wait_idle, write
from test_real_tools import APP, BIN, CART, UNDEFINED, UVICORN, obeying, turn, writes

FRAMEWORKS = ROOT / "target/tools/frameworks/node_modules"
RAILS = """
require "rails"
require "action_controller/railtie"
class Shop < Rails::Application
  config.root = __dir__
  config.eager_load = false
  config.secret_key_base = "x" * 32
  routes.append { root "cart#show" }
end
run Shop.initialize!
"""
LARAVEL = """<?php
require 'Illuminate/autoload.php';
use Illuminate\\Foundation;
$app = new Foundation\\Application(__DIR__);
$app->singleton(Illuminate\\Contracts\\Debug\\ExceptionHandler::class, Foundation\\Exceptions\\Handler::class);
$kernel = $app->make(Foundation\\Http\\Kernel::class);
$app['router']->get('/', fn () => require 'cart.php');
$kernel->handle(Illuminate\\Http\\Request::capture())->send();
"""
PROVIDERS = "Illuminate\\Filesystem\\FilesystemServiceProvider::class, Illuminate\\View\\ViewServiceProvider::class"
FILES = {
    "app.py": APP,
    "cart.ts": CART,
    "package.json": "{}",
    "app/layout.js": "export default ({ children }) => <html><body>{children}</body></html>\n",
    "app/page.js": "export default () => <p>{2}</p>\n",
    "config.ru": RAILS,
    "app/controllers/cart_controller.rb": "class CartController < ActionController::Base\n"
    "  def show = render(plain: 2)\nend\n",
    "index.php": LARAVEL,
    "cart.php": "<?php return '' . 2;\n",
    "config/app.php": f"<?php return ['providers' => [{PROVIDERS}]];",
    "config/view.php": "<?php return ['paths' => [], 'compiled' => 'storage'];",
    "config/logging.php": "<?php return ['default' => 'one', 'channels' => ['one' => "
    "['driver' => 'single', 'path' => storage_path('logs/laravel.log')]]];",
    "bootstrap/cache/.keep": "",
}
NEXT = ("node_modules/.bin/next dev --port", "/", "app/page.js", ("{2}", "{ledger}"), "ledger is not defined")
real = pytest.mark.frameworks
# The command up to its port, a page, a file, a break of it, and the words of that error.
SERVERS = {
    "vite": (f"{BIN}/vite --port", "/cart.ts", "cart.ts", ("* 2", "* * 2"), "Unexpected"),
    "uvicorn": (f"{UVICORN} app:app --reload --port", "/tea", "app.py", ("str(PRICES", "str(ledger"), "name 'ledger'"),
    "next": NEXT,
    "rails": ("rackup --port", "/", "app/controllers/cart_controller.rb", ("2", "ledger"), "`ledger'"),
    "laravel": ("php -d opcache.enable=0 -S localhost:", "/", "cart.php", ("2", "ledger()"), "function ledger()"),
}


def create(rig, server):
    for name, text in FILES.items():
        write(rig.project / name, text)
    if server == "next":
        # Turbopack follows no link out of the project.
        shutil.copytree(FRAMEWORKS, rig.project / "node_modules", symlinks=True, copy_function=os.link)
    if server == "laravel":
        write(rig.project / "storage/logs/laravel.log", "[2026-01-01 09:00:00] local.ERROR: of last week\n")
    port = free_port()
    return f"{SERVERS[server][0]} {port}".replace(": ", ":"), port


def broken(server):
    _, _, name, change, _ = SERVERS[server]
    return FILES[name].replace(*change)


def told(request):
    print(request.news)
    return json.dumps(events_in(request.news))


@pytest.mark.parametrize("server", ["vite", "uvicorn", pytest.param("next", marks=real)])
@pytest.mark.parametrize("first", ["server", "session"])
def test_the_person_loads_a_page_that_the_agent_has_broken(server, first):
    _, page, name, _, error = SERVERS[server]
    orders = []
    with installed(obeying(orders), ALLOW) as rig, terminal(rig.project, rig.env) as term:
        command, port = create(rig, server)
        if first == "session":
            turn(rig, orders)
        term.enter(f"NEXT_TELEMETRY_DISABLED=1 tripline run -- {command}")
        assert load(port, page) == 200
        time.sleep(4)
        assert turn(rig, orders, writes(rig, name, broken(server))) < 2.5
        time.sleep(6)
        assert load(port, page) == 500
        assert error in told(rig.heard('"subtype":"trigger_event"'))
        time.sleep(3)
        assert len(events(rig)) == 1

        turn(rig, orders, writes(rig, name, FILES[name]), [call("Bash", command=f"timeout 2 {command}")])
        assert "already running outside this session" in rig.requests[-1].news
        time.sleep(4)
        assert load(port, page) == 200
        requests = len(rig.requests)
        term.keys("C-c")
        assert rig.until(lambda: "No background shells" in tripline(rig, "status") or server == "next")
        time.sleep(3)
        assert len(rig.requests) == requests and faults(rig) == []


@pytest.mark.parametrize("server", ["vite", "uvicorn", pytest.param("next", marks=real)])
def test_a_curl_to_the_person_s_server_brings_the_trace(server, mode):
    _, page, name, _, error = SERVERS[server]
    orders = []
    with installed(obeying(orders), ALLOW, mode=mode) as rig, terminal(rig.project, rig.env) as term:
        command, port = create(rig, server)
        write(rig.project / name, broken(server))
        term.enter(f"NEXT_TELEMETRY_DISABLED=1 tripline run -- {command}")
        term.expect("startup complete" if server == "uvicorn" else "Local:")
        orders.append([call("Bash", command=f"curl -so /dev/null localhost:{port}{page}")])
        rig.start("go")
        wait_idle(rig, 2)
        assert error in told(rig.requests[1])
        time.sleep(4)
        assert len(rig.requests) == 2
        assert mode != "print" or rig.process.poll() == 0


def test_an_idle_session_hears_of_a_server_that_is_started_after_its_edit():
    orders = []
    with installed(obeying(orders), ALLOW, mode="tui") as rig, terminal(rig.project, rig.env) as term:
        command, port = create(rig, "uvicorn")
        orders.append(writes(rig, "app.py", broken("uvicorn")))
        rig.start("go")
        wait_idle(rig, 2)
        term.enter(f"tripline run --name api -- {command}")
        assert load(port, "/tea") == 500
        assert "name 'ledger'" in told(rig.heard('"name":"api"'))


def test_around_the_agent_s_own_call_it_is_followed_once():
    orders = []
    with installed(obeying(orders), ALLOW) as rig:
        write(rig.project / "cart.ts", CART)
        write(rig.project / "node_modules/@types/none/index.d.ts", "")
        command = f"{support.BIN}/tripline run -- {BIN}/tsc --watch --noEmit --types none cart.ts"
        turn(rig, orders, [background(command)])
        assert rig.until(lambda: "passing" in tripline(rig, "status"), 60)
        turn(rig, orders, writes(rig, "cart.ts", UNDEFINED))
        assert "ledger" in told(rig.heard('"subtype":"trigger_event"', 40))
        time.sleep(2)
        assert len(events(rig)) == len(json.loads(tripline(rig, "status", "--json"))["shells"]) == 1


@pytest.mark.parametrize("start", [lambda command: call("Bash", command=command), background], ids=["fore", "back"])
def test_a_job_that_is_started_with_an_ampersand(start):
    orders = []
    with installed(obeying(orders), ALLOW) as rig:
        write(rig.project / "cart.ts", CART)
        write(rig.project / "node_modules/@types/none/index.d.ts", "")
        write(rig.project / "check.log", "cart.ts(1,1): error TS1: of an earlier job\nFound 1 error.\n")
        command = f"nohup timeout 90 {BIN}/tsc --watch --noEmit --types none cart.ts > check.log 2>&1 &"
        turn(rig, orders, [start(f"{command} echo $! > pid")])
        assert rig.until(lambda: "passing" in tripline(rig, "status"), 60)
        time.sleep(2)
        turn(rig, orders, writes(rig, "cart.ts", UNDEFINED))
        assert "ledger" in told(rig.heard('"subtype":"trigger_event"', 40))
        time.sleep(1)
        turn(rig, orders, [call("Bash", command=f"{command.replace('check.log', '/dev/null')} kill $! $(cat pid)")])
        assert "already running in the background" in rig.requests[-1].news
        assert rig.until(lambda: "No background shells" in tripline(rig, "status"))
        assert len(events(rig)) == 1 and faults(rig) == []


def test_a_curl_in_the_call_that_starts_a_job_brings_the_trace():
    port = free_port()
    wait = f"until curl -s localhost:{port}/coffee; do sleep 1; done"
    start = call("Bash", command=f"timeout 30 {UVICORN} app:app --port {port} > api.log 2>&1 & {wait}")
    with installed(steps([start]), ALLOW) as rig:
        write(rig.project / "app.py", APP)
        rig.start("go")
        wait_idle(rig, 2)
        assert "KeyError: 'coffee'" in told(rig.requests[1])
        time.sleep(4)
        assert len(rig.requests) == 2


@real
@pytest.mark.parametrize("server", ["next", "rails", "laravel"])
def test_a_framework_s_own_log_needs_no_set_up(server):
    _, page, name, _, error = SERVERS[server]
    orders = []
    with installed(obeying(orders), ALLOW) as rig, terminal(rig.project, rig.env) as term:
        command, port = create(rig, server)
        term.enter(f"NEXT_TELEMETRY_DISABLED=1 {command}" + " index.php" * (server == "laravel"))
        assert load(port, page) == 200
        curl = call("Bash", command=f"sleep 2; curl -so /dev/null localhost:{port}{page}")
        turn(rig, orders, writes(rig, name, FILES[name] + "\n"), [curl])
        time.sleep(4)
        assert events(rig) == []
        turn(rig, orders, writes(rig, name, broken(server)), [curl])
        assert error in told(rig.requests[-1])
        time.sleep(4)
        assert len(events(rig)) == 1

        turn(rig, orders, writes(rig, name, broken(server).replace("ledger", "basket")))
        time.sleep(6)
        assert load(port, page) == 500
        time.sleep(4)
        turn(rig, orders)
        print(events(rig))
        assert len(events(rig)) == 2 and "basket" in json.dumps(events(rig)[1])


@pytest.mark.parametrize("obstacle", [None, "deny", "ask", "link"])
def test_a_log_is_read_only_if_the_client_would_read_it_unasked(obstacle):
    rules = {obstacle: ["Read(./log/**)"]} if obstacle in ("deny", "ask") else {}
    settings = {"permissions": {**ALLOW["permissions"], **rules}}
    with installed(steps([say("one")], [say("two")]), settings) as rig:
        log = rig.root / "elsewhere/development.log" if obstacle == "link" else rig.project / "log/development.log"
        write(log, "NameError (of last week):\napp/old.rb:1:in `show'\n")
        if obstacle == "link":
            (rig.project / "log").symlink_to(log.parent)
        rig.start("go")
        wait_idle(rig, 1)
        with log.open("a") as file:
            file.write("NameError (undefined ledger):\napp/cart.rb:3:in `show'\n")
        time.sleep(3)
        assert len(rig.requests) == 1
        rig.send("and now?")
        wait_idle(rig, 2)
        assert [event["matchedLine"] for event in events(rig)] == ["NameError (undefined ledger):"] * (obstacle is None)
