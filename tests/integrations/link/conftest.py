import pytest

from tests.integrations.link.fleet import Fleet


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as fleet:
        yield fleet


@pytest.fixture
def pair(fleet):
    return fleet.bus("boat", "pilot"), fleet.bus("shore", "desk")
