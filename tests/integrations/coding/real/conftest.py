import pytest

from tests.integrations.coding.real import isolation
from tests.integrations.coding.real.workplace import Workplace


@pytest.fixture(autouse=True)
def offline():
    if not (isolation.is_offline() and isolation.PROGRAMS.exists()):
        pytest.skip("the clients run only under 'python -m tests.integrations.coding.real'")


@pytest.fixture
def place(offline, routing, tmp_path):
    with Workplace(routing, tmp_path) as place:
        yield place
