"""Runs a command with pip's settings given to uv, which reads none of them: uv_settings.py COMMAND...

A variable that is already set wins.
"""

import ast
import os
import subprocess
import sys
from pathlib import Path

VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "constraint": "UV_CONSTRAINT",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "HTTPS_PROXY",
}
AS_PIP_DOES = {
    "UV_INDEX_STRATEGY": "unsafe-best-match",  # the best version on any index
    "UV_SYSTEM_CERTS": "1",
    "UV_PYTHON_DOWNLOADS": "never",
}


def pip_settings(python: "str | Path") -> "dict[str, str]":
    """What `pip install` would go by."""
    listing = subprocess.check_output([python, "-m", "pip", "config", "list"], text=True)
    listed = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        name: ast.literal_eval(listed[f"{section}.{name}"])
        for section in ("global", "install", ":env:")  # the last one wins
        for name in (*VARIABLES, "no-index")
        if f"{section}.{name}" in listed
    }


def environment(python: "str | Path") -> "dict[str, str]":
    given, settings = {}, pip_settings(python)
    if settings.pop("no-index", "no").lower() in ("1", "y", "yes", "t", "true", "on"):
        # uv has no variable for this, so it gets an index that holds nothing.
        settings.update({"index-url": Path(__file__).resolve().parent.as_uri(), "extra-index-url": ""})
    for name, value in settings.items():
        words = value.split()
        if name == "find-links":  # pip passes over a folder that is not there, and uv stops
            value = ",".join(word for word in words if "://" in word or os.path.exists(word))
        elif name in ("extra-index-url", "constraint", "trusted-host"):
            value = " ".join(words)
        if value:
            given[VARIABLES[name]] = value
    return {**AS_PIP_DOES, **given, **os.environ}


if __name__ == "__main__":
    os.execvpe(sys.argv[1], sys.argv[1:], environment(sys.executable))
