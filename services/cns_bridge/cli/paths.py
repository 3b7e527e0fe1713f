"""Paths as they are typed."""

import re
from pathlib import Path
from typing import Any

import click

# As scp reads it, a colon before any slash; or a Windows share.
_ELSEWHERE = re.compile(r"[^/]+:|\\\\")


class LocalPath(click.Path):
    """Refuses what names another host, which would otherwise become a local folder called `host:`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if _ELSEWHERE.match(str(value)):
            self.fail(
                f"{value!r} looks like a path on another host. Mount that folder, and give its path on this "
                "one; for a local name with a colon, begin with ./",
                param,
                ctx,
            )
        return super().convert(value, param, ctx)


FOLDER = LocalPath(file_okay=False, path_type=Path)
