"""The optional parts of the package. In an environment that deploy/cns made, each is installed when first wanted.

Any other environment is its owner's, and is never changed.
"""

import shlex
import sys
from importlib import invalidate_caches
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
    "link": ("nats", "nkeys"),
}


def require(extra: str, user: str) -> None:
    """Returns once the extra can be imported, or raises MissingExtraError. `user` is what needs it.

    Standard input and output are left alone, since they may carry a protocol.
    """
    # The launcher's list, because the modules are there before an installation is whole.
    if (installer := _installer()) and (_missing(extra) or not {extra, "all"} & _added()):
        import subprocess

        print(
            f"{user} needs the '{extra}' extra; installing it in {sys.prefix}.", file=sys.stderr, flush=True
        )
        done = subprocess.run(
            [installer, extra], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        invalidate_caches()
        if done.returncode:
            print(done.stderr.strip(), file=sys.stderr, flush=True)
    check(extra, user)


def check(extra: str, user: str) -> None:
    """As `require`, but it installs nothing."""
    if missing := _missing(extra):
        installer = _installer()
        command = shlex.join([str(installer), extra]) if installer else f"pip install 'cns-bridge[{extra}]'"
        raise MissingExtraError(f"{user} needs the '{extra}' extra ({' and '.join(missing)}): run {command}")


def _missing(extra: str) -> list[str]:
    return [module for module in EXTRAS[extra] if find_spec(module) is None]


def _installer() -> Path | None:
    path = Path(sys.prefix, "add-extra")
    return path if path.is_file() else None


def _added() -> set[str]:
    path = Path(sys.prefix, "extras")
    return set(path.read_text().split()) if path.exists() else set()
