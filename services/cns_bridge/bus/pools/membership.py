"""Which pools an agent is in: registry/NAME.pools. Hooks read it, so this imports nothing that is slow."""

import os

from cns_bridge.bus.fs.records import RecordFormat
from cns_bridge.errors import HomeError

SUFFIX = ".pools"
FORMAT = RecordFormat()

_logged: set[str] = set()


def pools_of(home: str | os.PathLike[str], member: str) -> list[str]:
    """Raises HomeError if the file is damaged, or of an unknown version."""
    path = f"{home}/registry/{member}{SUFFIX}"
    try:
        pools = FORMAT.read(path).get("pools")
        if not (isinstance(pools, list) and all(isinstance(pool, str) for pool in pools)):
            raise ValueError("it has no list of pools")
    except FileNotFoundError:
        return []
    except ValueError as error:
        remedy = f"delete it, and run 'cns pool add POOL {member}' for each pool that {member} was in"
        raise HomeError(f"{path} is damaged ({error}); {remedy}") from None
    return pools


def readable_pools_of(home: str | os.PathLike[str], member: str) -> list[str]:
    """For work that must go on without them, such as other mail. A file that cannot be read is logged, once."""
    try:
        return pools_of(home, member)
    except HomeError as error:
        if str(error) not in _logged:
            import logging

            _logged.add(str(error))
            logging.getLogger(__name__).error("passing over the pools of %s: %s", member, error)
        return []
