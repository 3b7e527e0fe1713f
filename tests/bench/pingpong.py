"""The floor for a round trip: two processes pass a file back and forth, woken by inotify."""

import os
import sys

from inotify_simple import INotify, flags


class End:
    def __init__(self, mine, theirs):
        self.mine, self.theirs = mine, theirs
        self.events = INotify()
        self.events.add_watch(mine, flags.MOVED_TO)

    def send(self, data):
        fd = os.open(f"{self.theirs}/.tmp", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
        os.write(fd, data)
        os.close(fd)
        os.rename(f"{self.theirs}/.tmp", f"{self.theirs}/ball")

    def receive(self):
        os.read(self.events.fileno(), 4096)
        fd = os.open(f"{self.mine}/ball", os.O_RDONLY)
        data = os.read(fd, 65536)
        os.close(fd)
        os.unlink(f"{self.mine}/ball")
        return data


if __name__ == "__main__":
    end = End(*sys.argv[1:])
    end.send(b"ready")
    while True:
        end.send(end.receive())
