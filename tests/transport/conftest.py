import pytest

from tests.transport.post import Post


@pytest.fixture
def post(bus):
    """A home with the agents ann, bob and cat, and a transport to step."""
    for name in ("ann", "bob", "cat"):
        bus.record(name)
    post = Post(bus)
    yield post
    post.stop()
