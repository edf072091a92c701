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


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Uncompiled kernels are slow, but the start of a long test still checks their indices.

    Only a test's body is timed, since a skip in the midst of a teardown would spoil the next test.
    """
    if not (seconds := pyfuncitem.config.getoption("seconds")):
        return (yield)
    signal.signal(signal.SIGPROF, lambda *_: pytest.skip("it ran out of --seconds"))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return (yield)
    finally:
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
        signal.setitimer(signal.ITIMER_PROF, 0)
