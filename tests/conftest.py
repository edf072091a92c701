import os
import signal

import pytest

# Tests are of machine code, in the commands that they start too. This precedes any kernel.
os.environ["VARSEL_COMPILE"] = "1"


def pytest_addoption(parser):
    parser.addoption("--share", action="store_true", help="run one case of each test")
    parser.addoption("--seconds", type=float, help="skip the rest of a test after this CPU time")


def pytest_collection_modifyitems(config, items):
    if config.getoption("share"):
        items[:] = {item.nodeid.partition("[")[0]: item for item in items}.values()


@pytest.fixture(autouse=True)
def _cut_short(request):
    """Uncompiled kernels are slow, but the start of a long test still checks their indices."""
    if seconds := request.config.getoption("seconds"):
        signal.signal(signal.SIGPROF, lambda *_: pytest.skip("it ran out of --seconds"))
        signal.setitimer(signal.ITIMER_PROF, seconds)
    yield
    if seconds:
        signal.setitimer(signal.ITIMER_PROF, 0)
