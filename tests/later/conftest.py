from tests.transport.conftest import post

__all__ = ["post"]
