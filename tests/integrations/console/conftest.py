from importlib.util import find_spec

import pytest

from tests.integrations.console.client import SETTINGS, Console, chromium
from tests.support import PATIENCE, Bus, need

# They import from test_browser.py, which is skipped without Playwright.
collect_ignore = [] if find_spec("playwright") else ["test_at_a_glance.py", "test_forms.py", "test_work.py"]


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """On a bus of its own, which the tests of a module share. Each starts the services that it needs."""
    pytest.importorskip("sse_starlette")
    with Bus(tmp_path_factory.mktemp("console") / "home") as bus:
        bus.configure(SETTINGS)
        yield Console(bus)


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def device():
    """Options for the browser's context."""
    return {}


@pytest.fixture
def page(browser, console, device):
    """Any error in it fails the test."""
    console.bus.having("transport", "ledger", "escalator", "pincher", "nmi")
    with browser.new_context(base_url=console.origin, **device) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda one: one.url.startswith("http://127.0.0.1:") or faults.append(one.url))
        page.goto(console.url)
        yield page
        assert not faults
