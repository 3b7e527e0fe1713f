"""Jobs under kills, the cost of a step and of its replay, a local step beside DBOS's, and streaming.

CNS_BENCH_SCALE scales the 1,000 jobs and the 1,000,000 packets of history. CNS_BENCH_JOBS names the parts
to run, of kills, steps, local and tokens. With --against, a plain ask is compared with an earlier release's.
"""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from cns_bridge import current_job
from cns_bridge.bus.journal import frames
from cns_bridge.client.jobs.running import RunningJob
from tests.bench.harness import MESSAGE, QUIET, in_turns, scratch_bus, timings
from tests.soak import jobs as ordeal
from tests.support import PATIENCE, until

SCALE = float(os.environ.get("CNS_BENCH_SCALE", 1))
STEPS = 5  # of a job. Few, so that what a job costs once weighs on each
LOCAL_STEPS = 50
TOKENS = 10_000

ECHO = "import cns_bridge; cns_bridge.connect('echo').serve(lambda packet: packet.text)"
WRITER = """
import time, cns_bridge

def write(packet):
    count, pause = packet.text.split()
    yield f"{time.monotonic()} "
    for _ in range(int(count) - 1):
        time.sleep(float(pause))
        yield "token "

cns_bridge.connect("writer").serve(write)
"""
# Run by either interpreter, so it uses only what 1.1 had. For each line that it reads, it prints an ask's seconds.
PLAIN_ASKS = f"""
import statistics, subprocess, sys, time
import cns_bridge

cns = [sys.executable, "-m", "cns_bridge"]
subprocess.run([*cns, "init", "--durability", "process"], check=True, stdout=subprocess.DEVNULL)
ann, _ = cns_bridge.connect("ann"), cns_bridge.connect("echo")
started = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
           for command in ([*cns, "run", "transport"], [sys.executable, "-c", {ECHO!r}])]
try:
    for line in sys.stdin:
        taken = []
        for _ in range(300):
            began = time.perf_counter()
            ann.ask("echo", {MESSAGE!r})
            taken.append(time.perf_counter() - began)
        print(statistics.median(taken), flush=True)
finally:
    for process in started:
        process.terminate()
"""


def run(report, options):
    parts = {"kills": kills, "steps": steps, "local": local, "tokens": tokens}
    for name in os.environ.get("CNS_BENCH_JOBS", "").split() or parts:
        parts[name](report)
    if options.against:
        plain_ask(report, options.against)
    else:
        print("  a plain ask skipped: it needs --against PYTHON, an interpreter that has the earlier release")


def kills(report):
    count = round(1000 * SCALE)
    with scratch_bus("disk") as bus:
        tally = ordeal.run(bus, count)
    report.figure("kills", tally["kills"])
    report.figure("runs of a step that a kill cut short", tally["cut short"])
    report.target(f"of {count:,} jobs, answered once", tally["answered once"], at_least=count, unit="")
    report.target("runs of a step after its result was recorded", tally["ran again"], at_most=0, unit="")


@contextmanager
def serving(agent, handler, **options):
    thread = threading.Thread(target=agent.serve, args=[handler], kwargs=options)
    thread.start()
    try:
        yield
    finally:
        while thread.is_alive():
            agent.close()
            thread.join(0.1)


def steps(report):
    """Each job is run twice, and the second run replays the first one's steps. History comes between the two."""
    with scratch_bus() as bus:
        asker, planner, _ = map(bus.connect, ("asker", "planner", "echo"))
        bus.start("transport", **QUIET).python(ECHO)
        asker.ask("echo", timeout=PATIENCE)

        def one_run(claim):
            """The seconds of a plain ask, and of a step."""
            plain = sum(timings(partial(planner.ask, "echo", MESSAGE), STEPS))
            with RunningJob(planner, claim, is_stopping=lambda: False):
                began = time.perf_counter()
                for number in range(STEPS):
                    planner.ask("echo", MESSAGE, step=str(number))
                return plain / STEPS, (time.perf_counter() - began) / STEPS

        def medians(runs):
            return map(median, zip(*runs, strict=True))

        for history in (0, round(1_000_000 * SCALE)):
            claims, runs = [], []
            for _ in range(300):
                asker.start("planner")
                claims.append(planner.reader.claim(PATIENCE))
                runs.append(one_run(claims[-1]))
            plain, step = medians(runs)
            if not history:
                report.figure("a plain ask", plain * 1e6, "µs")
                report.target(f"a step in a job of {STEPS} / a plain ask", step / plain, at_most=1.3)
            make_history(bus, asker, history)
            for claim in claims:
                claim.retry(0)
            runs = []
            for _ in claims:
                runs.append(one_run(claim := planner.reader.claim(PATIENCE)))
                planner.reply(claim.packet)
                claim.finish()
            plain_now, replay = medians(runs)
            ratio = (replay / plain_now) / (step / plain)
            report.target(f"its replay, {history:,} packets later / a step", ratio, at_most=0.33)


def make_history(bus, agent, count):
    """Then the ledger compresses the closed segments, as on a bus that has run for long."""
    for done in range(0, count, 5000):
        agent.send_many([MESSAGE] * min(5000, count - done), intent="sense", destination_id="transport")
        agent.ask("transport", timeout=PATIENCE)
    closed = [frames.segment_path(bus.home.journal, one) for one in frames.segments(bus.home.journal)[:-1]]
    bus.start("ledger", **QUIET)
    until(lambda: all(map(frames.is_compressed, filter(Path.exists, closed))), 30 * PATIENCE, every=0.5)
    bus.stop("ledger")


def local(report):
    """Whole jobs and workflows are timed, so that a result counts only once it is in the journal."""
    if not find_spec("dbos"):
        print("  DBOS skipped: it needs the group bench")
        return
    rivals = {
        "disk": {"as it comes": [], "WAL": ["journal_mode = WAL", "synchronous = FULL"]},
        "process": {"WAL, no flush": ["journal_mode = WAL", "synchronous = OFF"]},
    }
    for durability, modes in rivals.items():
        for mode, pragmas in modes.items():
            with (
                scratch_bus(durability) as bus,
                workflow(bus.path.with_name("dbos.sqlite"), pragmas) as theirs,
            ):
                asker, planner = map(bus.start("transport", **QUIET).connect, ("asker", "planner"))

                def plan(packet):
                    return sum(current_job().step(str(number), len, MESSAGE) for number in range(LOCAL_STEPS))

                def ours(asker=asker):
                    asker.start("planner").result(PATIENCE)

                with serving(planner, plan):
                    our_job, their_job = in_turns([ours, theirs], 5, 3)
            report.figure(f"a local step, {durability}", our_job / LOCAL_STEPS * 1e6, "µs")
            report.figure(f"  / DBOS's on SQLite, {mode}", our_job / their_job, "x")


@contextmanager
def workflow(path, pragmas):
    """SQLite as it comes has a rollback journal, and flushes each commit."""
    from dbos import DBOS
    from sqlalchemy import Engine, event

    def on_connect(connection, record):
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")

    event.listen(Engine, "connect", on_connect)
    settings = {"system_database_url": f"sqlite:///{path}", "run_admin_server": False, "log_level": "ERROR"}
    DBOS(config={"name": "bench", **settings})

    @DBOS.step()
    def length(text):
        return len(text)

    @DBOS.workflow()
    def plan():
        return sum(length(MESSAGE) for _ in range(LOCAL_STEPS))

    DBOS.launch()
    try:
        yield plan
    finally:
        DBOS.destroy(destroy_registry=True)
        event.remove(Engine, "connect", on_connect)


def tokens(report):
    with scratch_bus("disk") as bus:
        asker, _ = map(bus.connect, ("asker", "writer"))
        bus.start("transport", **QUIET).python(WRITER)
        asker.ask("writer", "1 0", timeout=PATIENCE)
        routed = partial(bus.metric, "transport", "cns_packets_routed_total")

        def follow(count, pause):
            """The seconds from the first yield until the follower has it."""
            updates = asker.start("writer", f"{count} {pause}").updates(PATIENCE)
            first = next(updates)
            delay = time.monotonic() - float(first.text)
            assert 1 + len(list(updates)) == count
            return delay

        for pause in (0, 0.002):
            before, began = routed(), time.monotonic()
            follow(TOKENS, pause)
            label = f"packets for {TOKENS:,} tokens over {time.monotonic() - began:.0f} s"
            report.target(label, routed() - before, at_most=300, unit="")
        delays = [follow(100, 0.001) for _ in range(30)]
        report.figure("the first token reaches the follower", median(delays) * 1e3, "ms")
        report.target("  the slowest of 30", max(delays) * 1e3, at_most=100, unit="ms")


def plain_ask(report, earlier):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="cns-bench-"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": folder}
        drivers = []
        for name, python in (("ours", sys.executable), ("earlier", earlier.absolute())):
            env = {**os.environ, "CNS_HOME": str(Path(folder, name))}
            drivers.append(
                stack.enter_context(subprocess.Popen([python, "-c", PLAIN_ASKS], env=env, **pipes))
            )

        def turn(driver):
            print(file=driver.stdin, flush=True)
            return float(driver.stdout.readline())

        _, *rounds = [list(map(turn, drivers)) for _ in range(16)]
    report.target(
        "a plain ask / the earlier release", median(ours / theirs for ours, theirs in rounds), at_most=1
    )
