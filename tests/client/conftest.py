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
