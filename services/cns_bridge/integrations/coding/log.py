"""What `cns logs hooks` shows, written without the cost of importing `logging`."""

import os
import sys
import time

_LOG_BYTES = 1 << 18


def warn(home: str, problem: str) -> None:
    line = f"{time.strftime('%Y-%m-%dT%H:%M:%S.000Z', time.gmtime())} WARNING hooks: {ascii(problem[:1000])[1:-1]}"
    path = f"{home}/state/logs/hooks.log"
    try:
        with open(path, "a", encoding="ascii") as log:
            print(line, file=log)
            if log.tell() > _LOG_BYTES:
                os.replace(path, f"{path}.1")
    except OSError:
        print(line, file=sys.stderr)
