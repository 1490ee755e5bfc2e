import gc

import numpy as np
import pytest

# Each takes seconds to start. DuckDB and SQLite run the same database tests in `make test`.
SLOW_TO_START = ("postgresql", "mysql", "mariadb", "clickhouse", "spark", "pmml", "firefox", "chromium")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that start one of those programs as slow, and give each program to one worker."""
    for item in items:
        program = program_started_by(item)
        if program:
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(program or item.path.stem))


def pytest_collection_finish():
    """Keep the garbage collector from walking every library and test again and again."""
    gc.freeze()


def program_started_by(item):
    if not hasattr(item, "callspec") or not {"reach", "browser", "driver"} & set(item.fixturenames):
        return None
    names = [value for value in item.callspec.params.values() if isinstance(value, str)]
    return next((name for name in names if name in SLOW_TO_START), None)


def pytest_runtest_setup():
    """An estimator without a `random_state` draws its seed from NumPy's global generator."""
    np.random.seed(0)


pytest_runtest_call = pytest_runtest_setup
