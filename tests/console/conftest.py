import pytest

from tests.console.client import SETTINGS, Console
from tests.support import Bus


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """On a bus of its own, which the tests of a module share. Each starts the services that it needs."""
    pytest.importorskip("sse_starlette")
    with Bus(tmp_path_factory.mktemp("console") / "home") as bus:
        bus.configure(SETTINGS)
        yield Console(bus)
