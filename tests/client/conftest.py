import os

import pytest
from support import MODES


def pytest_configure(config):
    config.addinivalue_line("markers", "soak: runs for many minutes; tests/client/run -m soak")
    if not os.environ.get("RIG_ISOLATED"):
        pytest.exit("start these tests with tests/client/run, which takes the network away", returncode=1)


@pytest.fixture(params=MODES)
def mode(request):
    return request.param
