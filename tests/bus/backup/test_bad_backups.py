"""Whatever goes wrong gets a clear error, and leaves nothing half made."""

import gzip
import io
import os
import resource
import subprocess
import tarfile
import zlib

import pytest

from cns_bridge import Agent, CnsError
from cns_bridge.bus.backup import archive
from cns_bridge.bus.backup.making import back_up
from cns_bridge.bus.fs.database import DamagedError, Format, open_database, open_snapshot
from tests.support import CNS, PATIENCE


@pytest.fixture
def file(bus, tmp_path):
    (bus.path / "chart").write_bytes(os.urandom(300_000))
    (tmp_path / "disk").mkdir()
    back_up(bus.home, tmp_path / "disk" / "file")
    return tmp_path / "disk" / "file"


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def flipped_near_the_start(data):
    """Some bits of a compressed stream make no difference to what it holds."""
    for at in range(900, len(data)):
        try:
            gzip.decompress(spoilt := flipped(data, at))
        except (OSError, EOFError, zlib.error):
            return spoilt
    raise AssertionError("no bit made a difference")


def tar_of(*members):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as tar:
        for name, kind in members:
            member = tarfile.TarInfo(name)
            member.type, member.linkname = kind, "/etc"
            tar.addfile(member)
    return stream.getvalue()


OPENING = archive.OPENING, tarfile.REGTYPE
SPOILT = {
    "empty": (lambda data: b"", "was not made by"),
    "text": (lambda data: b"hello", "was not made by"),
    "gzipped text": (lambda data: gzip.compress(b"hello"), "was not made by"),
    "another archive": (lambda data: tar_of(("cns.toml", tarfile.REGTYPE)), "was not made by"),
    "half": (lambda data: data[: len(data) // 2], "is cut short"),
    "all but a byte": (lambda data: data[:-1], "is cut short"),
    "a bit in the middle": (lambda data: flipped(data, len(data) // 2), "is damaged"),
    "a bit near the start": (flipped_near_the_start, "damaged"),
    "a bit of the checksum": (lambda data: flipped(data, -6), "is damaged"),
    "no end": (lambda data: gzip.compress(gzip.decompress(data)[:2048]), "is not a whole backup"),
    "a path that leaves": (lambda data: tar_of(OPENING, ("../out", tarfile.REGTYPE)), "is no file or folder"),
    "a link": (lambda data: tar_of(OPENING, ("keys", tarfile.SYMTYPE)), "is no file or folder"),
}


@pytest.mark.parametrize("how", SPOILT)
def test_a_bad_file_makes_no_home(file, tmp_path, how):
    spoil, words = SPOILT[how]
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(CnsError, match=words):
        Agent.restore(file, tmp_path / "new" / "home")
    assert not (tmp_path / "new").exists()


def test_only_an_empty_home_is_restored_to(bus, file, tmp_path):
    assert "is not empty" in bus.cns("restore", file, code=1).stderr
    assert "there is no file" in bus.cns("restore", tmp_path / "missing", code=1).stderr
    (tmp_path / "empty" / ".restoring" / "keys").mkdir(parents=True)  # as a killed restore leaves it
    bus.cns("restore", file, "--home", tmp_path / "empty")
    assert sorted(os.listdir(tmp_path / "empty")) == sorted(os.listdir(bus.path))


def test_only_a_backup_is_replaced(bus, file, tmp_path):
    back_up(bus.home, file)
    (tmp_path / "thesis").write_text("precious")
    for target, words in (
        (tmp_path / "thesis", "is not a backup"),
        (tmp_path, "is not a file"),
        (bus.path / "file", "inside the home"),
        (tmp_path / "unmounted" / "file", "there is no folder"),
    ):
        with pytest.raises(CnsError, match=words):
            back_up(bus.home, target)
    assert (tmp_path / "thesis").read_text() == "precious"


def test_two_backups_do_not_share_a_file(bus, file):
    def meanwhile(files):
        with pytest.raises(CnsError, match="another backup"):
            back_up(bus.home, file)
        return files

    back_up(bus.home, file, meanwhile)
    assert archive.is_backup(file)


def test_with_no_room_the_earlier_backup_stays_and_no_home_is_made(bus, file, tmp_path):
    def cramped(*arguments):
        limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # noqa: E731
        done = subprocess.run(
            [CNS, *arguments], env=bus.env, preexec_fn=limit, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 1 and "Traceback" not in done.stderr
        return done.stderr

    before = file.read_bytes()
    assert f"no backup was made at {file}: File too large" in cramped("backup", file)
    assert (os.listdir(file.parent), file.read_bytes()) == (["file"], before)
    assert "nothing was restored" in cramped("restore", file, "--home", tmp_path / "new")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("content", [b"", b"not a database" * 100])
def test_a_damaged_database_is_named_by_backup_doctor_and_its_service(bus, file, content):
    bus.start("nmi").stop("nmi")
    (path := bus.home.state / "nmi" / "claw.sqlite").write_bytes(content)
    for command in (("backup", file), ("doctor",)):
        done = bus.cns(*command, code=1)
        assert f"{path} is damaged" in done.stdout + done.stderr
    for opening in (open_database, open_snapshot):
        with pytest.raises(DamagedError, match=r"is damaged .*; see above"):
            opening(path, Format([], "see above"))
    assert (path.read_bytes(), os.listdir(file.parent)) == (content, ["file"])
