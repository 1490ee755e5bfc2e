import platform
from contextlib import ExitStack

import pytest

from bitao.compiler.engines.databases import ENGINES
from support.exports import TARGETS
from support.needs import need
from support.servers import absent, connected


@pytest.fixture(scope="package")
def reach():
    """A function from an engine's name to a connection. Each engine starts once, when first needed."""
    with ExitStack() as stack:
        databases = {}

        def reach(engine):
            if engine not in databases:
                need(not absent(engine), absent(engine))
                databases[engine] = stack.enter_context(connected(engine))
            return databases[engine]

        yield reach


@pytest.fixture(autouse=True)
def _quick_tools(monkeypatch):
    """Flags that fuse operations as -O3 does, in a third of the time. test_c.py tries the others.

    Java is set up for short runs.
    """
    native = " -march=native" * (platform.machine() == "x86_64")
    monkeypatch.setenv("CFLAGS", f"-O1 -fexpensive-optimizations -ffp-contract=fast{native}")
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")


@pytest.fixture(params=[engine for engine in ENGINES if engine in TARGETS])
def database(request, reach):
    return reach(request.param)
