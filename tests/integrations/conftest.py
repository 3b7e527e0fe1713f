import pytest

from tests.integrations.chat_server import ChatServer


@pytest.fixture
def server():
    with ChatServer() as server:
        yield server
