import pytest

from tests.client.mailbox import Mailbox


@pytest.fixture
def box(tmp_path):
    return Mailbox(tmp_path)
