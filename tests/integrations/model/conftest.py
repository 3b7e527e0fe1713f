import pytest

from tests.integrations.model.chat_server import ChatServer


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server
