"""Makes and extends a launcher's virtual environment.

    make_venv.py DIR make STAMP ARGUMENT...    installs what `uv pip install ARGUMENT...` does
    make_venv.py DIR add EXTRA                 installs one of the project's extras

Launchers that start together take turns, and DIR/ready is written last, so none runs on half an install.
DIR/add-extra runs the second form, for add_extras.py and for people.
DIR/extras lists those installed, which are brought up to date whenever the environment is made again.
"""

import fcntl
import shlex
import subprocess
import sys
from pathlib import Path

import uv_settings

ROOT = Path(__file__).resolve().parent.parent
INDEX = "the package index"
COMPILER = f"a C compiler and Python's headers (Debian: gcc python3-dev), and {INDEX}"


class Venv:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._python, self._ready, self._extras = folder / "bin/python", folder / "ready", folder / "extras"

    def make(self, stamp: str, *packages: str) -> None:
        if self._python.exists() and self._ready.exists() and self._ready.read_text() == stamp:
            return
        print(f"Setting up {self._folder}. This happens once, and takes a minute or two.", flush=True)
        self._ready.unlink(missing_ok=True)
        step([sys.executable, "-m", "venv", self._folder], "Python's venv module (Debian: python3-venv)")
        step([self._python, "-m", "pip", "install", "--disable-pip-version-check", "uv>=0.11"], INDEX)
        self._install(packages, COMPILER)
        if extras := self._installed_extras():
            self._install_extras(extras)
        # Where PYTHONDONTWRITEBYTECODE is set, the checkout would otherwise be compiled at every start.
        subprocess.run([self._python, "-m", "compileall", "-q", "-j0", ROOT / "services"], check=False)
        adder = self._folder / "add-extra"
        command = shlex.join(map(str, [self._python, Path(__file__).resolve(), self._folder, "add"]))
        adder.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        adder.chmod(0o755)
        self._ready.write_text(stamp)

    def add(self, extra: str) -> None:
        # With the earlier ones, so that no package that they share moves out of their range.
        extras = sorted({extra, *self._installed_extras()})
        self._install_extras(extras)
        self._extras.write_text("\n".join(extras))

    def _installed_extras(self) -> "list[str]":
        import tomllib

        declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        listed = self._extras.read_text().split() if self._extras.exists() else []
        return [extra for extra in listed if extra in declared]

    def _install_extras(self, extras: "list[str]") -> None:
        self._install(["-r", str(ROOT / "pyproject.toml"), *(f"--extra={extra}" for extra in extras)], INDEX)

    def _install(self, arguments: "list[str] | tuple[str, ...]", need: str) -> None:
        uv = [self._folder / "bin/uv", "pip", "install", "--compile-bytecode", "--python", self._python]
        step([*uv, *arguments], need, uv_settings.environment(self._python))


def step(command: "list[str | Path]", need: str, env: "dict[str, str] | None" = None) -> None:
    # In the checkout, so that uv heeds no project that the user happens to stand in.
    done = subprocess.run(
        command, cwd=ROOT, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nSet-up failed. This step needs {need}.")


def main(folder: str, verb: str, *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  (this runs on whatever the machine has)
        sys.exit(f"CNS Bridge needs Python 3.11 or later, and {sys.executable} is older; name one in PYTHON.")
    try:
        with open(f"{folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            {"make": Venv.make, "add": Venv.add}[verb](Venv(Path(folder)), *arguments)
    except OSError as error:
        sys.exit(f"Set-up failed: {error}")


if __name__ == "__main__":
    main(*sys.argv[1:])
