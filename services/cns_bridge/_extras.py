"""The optional parts of the package, and the error for one that is not installed."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from cns_bridge.errors import MissingExtraError

# Extra in pyproject.toml -> the modules that show it to be installed
EXTRAS = {
    "reflex": ("onnxruntime", "tokenizers"),
    "model": ("openai",),
    "mcp": ("mcp",),
    "mqtt": ("paho",),
    "web": ("starlette", "uvicorn", "jinja2", "sse_starlette"),
    "wyoming": ("wyoming",),
    "link": ("nats", "nkeys"),
    "a2a": ("a2a", "starlette", "sse_starlette", "uvicorn"),
}


def require(extra: str, user: str) -> None:
    """Raises MissingExtraError, which says how to install it. `user` is what needs it."""
    if modules := missing(extra):
        installer = Path(sys.prefix, "add-extra")  # in an environment that deploy/cns made
        command = f"pip install 'cns-bridge[{extra}]'"
        if installer.is_file():
            command = shlex.join([str(installer), extra])
        raise MissingExtraError(f"{user} needs the '{extra}' extra ({' and '.join(modules)}): run {command}")


def missing(extra: str) -> list[str]:
    return [module for module in EXTRAS[extra] if find_spec(module) is None]
