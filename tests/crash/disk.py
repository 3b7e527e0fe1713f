"""What a disk is sure to hold: a file's content as of its last flush, and a directory's names as of its own."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


class Disk:
    """Starts with everything flushed. A link in `vault` keeps each file's inode, by which the bus knows it."""

    def __init__(self, root, vault):
        self._root, self._vault = str(root), vault
        self._names, self._content = {}, {}
        vault.mkdir()
        self.flush_all()

    def flush(self, path):
        if os.path.isdir(path):
            self._names[path] = {
                entry.name: None if entry.is_dir() else self._keep(entry.path) for entry in os.scandir(path)
            }
        elif os.path.exists(path):
            self._content[self._keep(path)] = Path(path).read_bytes()

    def flush_all(self):
        for folder, _, files in os.walk(self._root):
            self.flush(folder)
            for name in files:
                self.flush(f"{folder}/{name}")

    def flush_names(self):
        for folder, _, _ in os.walk(self._root):
            self.flush(folder)

    def flush_removal(self, path):
        """The file goes at once, under whichever name its directory was last flushed with."""
        folder = os.path.dirname(path)
        with suppress(FileNotFoundError):
            gone = os.stat(path).st_ino
            names = self._names.get(folder, {})
            if os.path.basename(path) in names or list(names.values()).count(gone) == 1:
                self._names[folder] = {name: inode for name, inode in names.items() if inode != gone}

    def lose_power(self):
        shutil.rmtree(self._root)
        self._rebuild(self._root)

    def _keep(self, path):
        inode = os.stat(path).st_ino
        with suppress(FileExistsError):
            os.link(path, f"{self._vault}/{inode}")
        return inode

    def _rebuild(self, folder):
        os.mkdir(folder)
        for name, inode in self._names.get(folder, {}).items():
            path = Path(folder, name)
            if inode is None:
                self._rebuild(str(path))
                continue
            os.link(f"{self._vault}/{inode}", path)
            if path.read_bytes() != (content := self._content.get(inode, b"")):
                path.write_bytes(content)
