"""Makes a virtual environment for a launcher: make_venv.py DIR STAMP PIP_ARGUMENT...

Launchers that start together take turns, and DIR/ready is written last, so none runs on half an install.
"""

import fcntl
import subprocess
import sys
from pathlib import Path


def main(folder: Path, stamp: str, packages: "list[str]") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036  (this runs on whatever the machine has)
        sys.exit(f"CNS Bridge needs Python 3.11 or later, and {sys.executable} is older; name one in PYTHON.")
    ready, python = folder / "ready", folder / "bin" / "python"
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if python.exists() and ready.exists() and ready.read_text() == stamp:
            return
        print(f"Setting up {folder}. This happens once, and takes a minute or so.", flush=True)
        ready.unlink(missing_ok=True)
        for step, need in (
            ([sys.executable, "-m", "venv", str(folder)], "Python's venv module (Debian: python3-venv)"),
            (
                [str(python), "-m", "pip", "install", "--disable-pip-version-check", *packages],
                "a C compiler and Python's headers (Debian: gcc python3-dev), and the package index",
            ),
        ):
            done = subprocess.run(step, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
            if done.returncode:
                sys.exit(f"{done.stdout}\nSet-up failed. This step needs {need}.")
        # Where PYTHONDONTWRITEBYTECODE is set, the checkout would otherwise be compiled at every start.
        subprocess.run([str(python), "-m", "compileall", "-q", str(folder.parent / "services")], check=False)
        ready.write_text(stamp)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
