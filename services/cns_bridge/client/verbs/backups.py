"""Backing up and restoring. These work on a home's files, so they ask no service."""

import os
from typing import Any

from cns_bridge.errors import CnsError


class BackupVerbs:
    def backup(self, file: str | os.PathLike[str]) -> dict[str, Any]:
        """Copies this agent's whole bus to one private file, and gives what `cns backup --json` prints."""
        from cns_bridge.bus.backup.making import back_up

        if not (home := getattr(self, "home", None)):
            raise CnsError("this agent has no home to back up; use one from cns_bridge.connect")
        return back_up(home, file)

    @staticmethod
    def restore(
        file: str | os.PathLike[str], home: str | os.PathLike[str] | None = None, *, adopt: bool = False
    ) -> dict[str, Any]:
        """Makes `home`, which must be empty, from a backup. Gives what `cns restore --json` prints.

        It needs no agent, so call it on the class.
        """
        from cns_bridge.bus.backup.restoring import restore
        from cns_bridge.bus.home import Home

        return restore(file, Home(home), adopt=adopt)
