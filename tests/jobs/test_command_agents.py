"""A command as a job's worker: its output, its progress, its end, and what it causes."""

import json
import sys

import pytest

from cns_bridge import JobCancelled
from tests.support import CNS, PATIENCE, is_alive, need, until


def serving(crew, script, *options, env=None):
    name = crew.agent("script").agent_id
    process = crew.bus.spawn(CNS, "serve", name, *options, "--", "sh", "-c", script, env=env)
    crew.processes.append(process)
    return name


def gate(path):
    return f"until [ -e {path} ]; do sleep 0.02; done"


def test_output_and_progress_come_while_the_command_runs(crew, tmp_path):
    """The first write ends half way through a character."""
    script = rf"""printf 'caf\303'; echo one > "$CNS_PROGRESS"; {gate(tmp_path / "go")}
        printf '\251\n'; echo two >> "$CNS_PROGRESS"; printf '\r\n\n50%%\r99%%' > "$CNS_PROGRESS" """
    (tmp_path / "tmp").mkdir()
    name, asker = serving(crew, script, env={"TMPDIR": str(tmp_path / "tmp")}), crew.agent("asker")
    job = asker.start(name)
    updates = job.updates(PATIENCE)
    first = [next(updates), next(updates)]
    assert {(one.kind, one.text) for one in first} == {("piece", "caf"), ("progress", "one")}
    assert (job.state, job.status()["progress"]) == ("working", "one")
    (tmp_path / "go").touch()
    rest = list(updates)
    assert [one.text for one in rest if one.kind == "piece"] == ["é\n"]
    assert [one.text for one in rest if one.kind == "progress"] == ["two", "50%", "99%"]
    assert job.result(PATIENCE).text == asker.ask(name, timeout=PATIENCE).text == "café"
    assert not list((tmp_path / "tmp").iterdir())


def test_the_progress_file_is_private_and_goes_when_its_worker_is_killed(crew, tmp_path):
    (temporary := tmp_path / "a b").mkdir()
    name = serving(crew, "echo $$; exec sleep 900", env={"TMPDIR": str(temporary)})
    pid = int(next(crew.agent("asker").start(name).updates(PATIENCE)).text)
    assert [path.stat().st_mode & 0o777 for path in temporary.iterdir()] == [0o700]
    crew.processes[-1].kill()
    until(lambda: not (is_alive(pid) or list(temporary.iterdir())))


def test_a_plain_ask_is_sent_no_pieces(crew):
    name, asker = serving(crew, "echo one; echo two"), crew.agent("asker")
    assert asker.ask(name, packet_id="plain", timeout=PATIENCE).text == "one\ntwo"
    assert list(asker.job("plain").updates(PATIENCE)) == []
    assert crew.bus.cns("ask", name, "", "--follow", "--as", asker.agent_id).stdout == "one\ntwo\n"


def test_a_retry_is_marked(crew):
    name = serving(crew, 'printf "try $CNS_ATTEMPT"; [ "$CNS_ATTEMPT" = 2 ]', "--retries", 1)
    updates = crew.agent("asker").start(name).updates(PATIENCE)
    assert [(one.kind, one.text) for one in updates] == [
        ("piece", "try 1"),
        ("restart", ""),
        ("piece", "try 2"),
    ]


def test_progress_is_read_after_the_output_has_closed_and_a_long_line_is_cut(crew):
    name = serving(crew, 'exec >&- 2>&-; head -c 200000 /dev/zero | tr "\\0" x > "$CNS_PROGRESS"')
    assert [one.text for one in crew.agent("asker").start(name).updates(PATIENCE)] == ["x" * 2000]


def test_a_cancelled_command_ends_with_its_group_and_the_next_is_served(crew):
    name = serving(
        crew, 'if [ "$(cat)" = long ]; then sleep 900 & echo $$ $!; wait; fi; echo fine', "--retries", 3
    )
    asker = crew.agent("asker")
    job = asker.start(name, "long")
    pids = list(map(int, next(job.updates(PATIENCE)).text.split()))
    assert all(map(is_alive, pids)) and job.cancel()
    until(lambda: not any(map(is_alive, pids)))
    with pytest.raises(JobCancelled):
        job.result(PATIENCE)
    assert asker.ask(name, timeout=PATIENCE).text == "fine"
    record = crew.bus.record(name)
    until(lambda: not list(record.inbox.iterdir()))
    assert not list(record.dead_letters.glob("*"))


def test_a_command_in_a_pool_is_followed_and_cancelled(crew):
    pool, asker = f"pool-of-{crew.agent('name').agent_id}", crew.agent("asker")
    serving(crew, 'echo begun > "$CNS_PROGRESS"; echo $$; exec sleep 900', "--pool", pool)
    until(lambda: crew.bus.home.registry.has(pool))
    job = asker.start(pool)
    updates = job.updates(PATIENCE)
    said = {one.kind: one.text for one in (next(updates), next(updates))}
    assert said["progress"] == "begun" and job.cancel()
    until(lambda: not is_alive(int(said["piece"])))


def test_a_script_with_no_library_reports_by_a_file_in_its_outbox(crew):
    need("openssl")
    name = crew.agent("script").agent_id
    job = (asker := crew.agent("asker")).start(name)
    assert job.state == "waiting"
    header = {
        "origin_id": name,
        "intent": "response",
        "destination_id": asker.agent_id,
        "correlation_id": job.id,
    }
    text = json.dumps(
        {"header": header, "body": {"message": "half way", "data": {"cns/v1": {"update": "news"}}}}
    )
    script = """mac=$(printf %s "$1" | openssl dgst -sha256 -hmac "$2" -binary | openssl base64 -A)
        printf '%s,"signature":{"value":"%s"}}' "${1%?}" "$mac" > "$3/one.uscp.json" """
    crew.bus.spawn("sh", "-c", script, "sh", text, crew.bus.secret(name), crew.bus.record(name).outbox)
    assert next(job.updates(PATIENCE)).text == "half way" and job.state.is_open


def test_what_an_actions_command_sends_is_in_the_trace(bus):
    library = "import cns_bridge; cns_bridge.connect('bell').tell('human', 'from the library')"
    script = f'cns send human "from the shell" --as bell; {sys.executable} -c "{library}"'
    bus.record("bell")
    bus.configure(
        f"[actions.ring]\nrun = {json.dumps(['sh', '-c', script])}\nallow = ['human']\ntimeout = 100"
    )
    bus.start("transport", "nmi", "pincher")
    bus.cns("reflex", "teach", "bell", "ring the bell", "--action", "ring")
    human = bus.connect("human")
    stimulus = human.sense("ring the bell", timeout=PATIENCE).header.correlation_id
    until(lambda: len(human.reader.waiting()) >= 2)
    tree = bus.cns("trace", stimulus).stdout
    assert "from the shell" in tree and "from the library" in tree
