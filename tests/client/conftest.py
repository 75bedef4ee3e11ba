"""The real-client tests, and what each pins of the client's undocumented behaviour.

- test_triggers: an `asyncRewake` hook that exits 2 wakes the agent, and fires UserPromptSubmit. Waking stops after 8
  quick wakes with no call. `CLAUDE_PID` outlasts `/clear`. A shell's output is a regular file. Print mode exits with
  its last shell.
- test_lapses: the transcript shows a blocked prompt, and a wake in mid-turn.
- test_guard, test_dropped_work: at a stop, `additionalContext` keeps the turn going. A task's end is an `enqueue`
  record, or else SubagentStop or StopFailure. A parked agent's notification says so. Timed-out commands and slow MCP
  calls notify too.
- test_module: a module sees a call before validation. Its abort spares background work, and a queued wake starts the
  next turn. A host may see that abort as an `error_during_execution` result.
- test_awkward_moments: the interactive client reports a message when it is typed, others on delivery. A turn's first
  request waits for `session.append`. `/background` writes a `continued-in` record.
- test_watch_output: a waiter keeps a headless client alive, and a module's child does not. A module's tool call fires
  the command hooks, and wakes nobody.
- test_screen: a module's log lines and a `systemMessage` reach no model.
- test_combined: a plugin's FileChanged hook runs 0.6 s after a file in SessionStart's `watchPaths` changes.
- test_piped: a call's shell runs the environment file's text, then `eval` of the quoted command. Its `grep` is a
  function. Its EXIT trap can still read its output. The model may Read, and the sandbox write, in the session's
  temporary folder.
- test_jobs: a shell's notice has its code, or says that the client excuses it. A subagent's is only in the transcript.
- test_servers: a module can ask whether a Read would be allowed, and so can keep a log unread.
- test_managed: managed settings skip a module's `classic.*` hooks; ours has none.

The constants are in crates/protocol/src/client.rs. Remote agents are not tried.
"""

import itertools
import os

import pytest
from support import MODES


def pytest_configure(config):
    config.addinivalue_line("markers", "soak: runs for many minutes; tests/client/run -m soak")
    config.addinivalue_line("markers", "frameworks: needs Next.js, Rails or Laravel; tests/client/frameworks")
    if config.getoption("managed"):
        os.environ["RIG_MANAGED"] = "1"
    if not os.environ.get("RIG_ISOLATED"):
        pytest.exit("start these tests with tests/client/run, which takes the network away", returncode=1)


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


def pytest_addoption(parser):
    parser.addoption("--managed", action="store_true", help="give every client a managed settings file")
    parser.addoption("--brief", action="store_true", help="run a third of each test's cases, and at least one")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("brief"):
        return
    kept = []
    for index, (_, group) in enumerate(itertools.groupby(items, key=lambda item: item.function)):
        cases = list(group)
        # The start differs from test to test, so that every mode and client version gets its share.
        kept += cases[index % min(3, len(cases)) :: 3]
    items[:] = kept
