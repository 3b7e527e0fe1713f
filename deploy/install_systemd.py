"""Writes cns@.service and cns.target for this machine, for one user's manager or for the system's."""

import argparse
import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

DEPLOY = Path(__file__).resolve().parent


def escaped(text: object) -> str:
    if not str(text).isprintable():
        sys.exit(f"{str(text)!r} holds a control character, which a unit file cannot")
    return str(text).replace("%", "%%")


def quoted(text: object) -> str:
    return '"' + escaped(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def filled(name: str, **values: str) -> str:
    lines = (DEPLOY / "systemd" / name).read_text().splitlines(keepends=True)
    return Template("".join(line for line in lines if not line.startswith("# A template"))).substitute(values)


def units(cns: Path, home: Path, user: "str | None", writable: "list[Path]") -> "dict[str, str]":
    # With "-", a mount that is away does not keep the services from starting.
    paths = " ".join([quoted(home), *(quoted(f"-{path.resolve()}") for path in writable)])
    return {
        "cns@.service": filled(
            "cns@.service",
            cns=quoted(cns),
            home_variable=quoted(f"CNS_HOME={home}"),
            environment_file=escaped(home / "environment"),
            system_only=filled("system-only.conf", user=escaped(user), writable=paths) if user else "",
        ),
        "cns.target": filled("cns.target", wanted_by="multi-user.target" if user else "default.target"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="deploy/install-systemd", description=__doc__)
    parser.add_argument(
        "--system", metavar="USER", help="system units that run as USER (default: user units)"
    )
    parser.add_argument(
        "--home", type=Path, help="the bus's home (default: $CNS_HOME, or .cns in the user's)"
    )
    parser.add_argument("--cns", type=Path, help="the cns program (default: the checkout's, or the PATH's)")
    parser.add_argument(
        "--writable",
        type=Path,
        action="append",
        default=[],
        help="a further folder that system units may write",
    )
    parser.add_argument("--into", type=Path, help="write the units here, and leave systemd alone")
    options = parser.parse_args()

    try:
        account = pwd.getpwnam(options.system) if options.system else pwd.getpwuid(os.getuid())
    except KeyError:
        sys.exit(f"there is no user named {options.system!r}")
    own = Path(account.pw_dir) if options.system else Path.home()
    home = (options.home or Path(os.environ.get("CNS_HOME") or own / ".cns")).resolve()
    if not (home / "cns.toml").is_file():
        sys.exit(f"there is no home at {home}; first run 'cns init' as {account.pw_name}")
    cns = shutil.which(options.cns or DEPLOY.parent / ".venv/bin/cns") or (
        not options.cns and shutil.which("cns")
    )
    if not cns:
        sys.exit("the cns program was not found; run 'deploy/cns init' once, or name it with --cns")

    config = Path(os.environ.get("XDG_CONFIG_HOME") or f"{account.pw_dir}/.config")
    folder = options.into or (Path("/etc/systemd/system") if options.system else config / "systemd/user")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in units(Path(cns).absolute(), home, options.system, options.writable).items():
            (folder / name).write_text(text)
            print(f"Wrote {folder / name}")
    except OSError as error:
        sys.exit(f"cannot write to {folder}: {error.strerror}")
    systemctl = ["systemctl", *([] if options.system else ["--user"])]
    if not options.into and shutil.which("systemctl"):
        subprocess.run([*systemctl, "daemon-reload"], check=False)
    print(f"Stop any running bus with 'cns down', then: {' '.join(systemctl)} enable --now cns.target")


if __name__ == "__main__":
    main()
