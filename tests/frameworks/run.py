"""Runs one workload on each job framework, and restarts the server in the middle of it.

Each framework has an adapter with two roles. As `work` it is a worker that runs one job at a time.
As `client` it reads lines of `enqueue NAME...` and `collect NAME...`, and answers `ok` to each:
`collect` waits for the jobs' results, checks them, and checks that nothing is left in the queues.

A job's name is KIND-NUMBER, and its result is that name in capitals. It adds a line to the ledger
whenever it starts, and then waits for as long as a file called `hold` exists.
"""

import argparse
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from job import DELAY_SECONDS, kind_of

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parent.parent / "target" / "tools"
PYTHON = TOOLS / "python-frameworks" / "bin" / "python"
ADAPTERS: dict[str, list[str | Path]] = {
    "sidekiq": [TOOLS / "sidekiq" / "bin" / "ruby", HERE / "on_sidekiq.rb"],
    "celery": [PYTHON, HERE / "on_celery.py"],
    "rq": [PYTHON, HERE / "on_rq.py"],
    "dramatiq": [PYTHON, HERE / "on_dramatiq.py"],
    "bullmq": ["node", HERE / "on_bullmq.js"],
}
WORKERS = 2
PATIENCE_SECONDS = 90


class Failure(Exception):
    """The run went wrong."""


class Run:
    """A server, a client and some workers of one framework, in a folder of their own."""

    def __init__(self, program: Path, framework: str, folder: Path, cleanup: ExitStack) -> None:
        self.program = program
        self.framework = framework
        self.folder = folder
        self.cleanup = cleanup
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.enqueued_at: dict[str, float] = {}
        self.workers: list[subprocess.Popen[str]] = []
        (folder / "ledger").touch()
        self.server = self.start_server()
        self.client = self.spawn("client", [*ADAPTERS[framework], "client"], talks=True)

    def spawn(
        self, name: str, command: list[str | Path], talks: bool = False
    ) -> subprocess.Popen[str]:
        with (self.folder / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | {"PORT": str(self.port), "PYTHONPATH": str(HERE)},
                stdin=subprocess.PIPE if talks else subprocess.DEVNULL,
                stdout=subprocess.PIPE if talks else log,
                stderr=log,
                text=True,
                process_group=0,
            )
        self.cleanup.callback(kill_with_children, process)
        return process

    def start_server(self) -> subprocess.Popen[str]:
        flags = f"--bind 127.0.0.1 --port {self.port} --appendonly yes --appendfsync always"
        server = self.spawn("server", [self.program, *flags.split()])
        wait_until("the server answers", lambda: server.poll() is not None or answers(self.port))
        if server.poll() is not None:
            raise Failure(f"the server ended with status {server.returncode}")
        return server

    def restart_server(self) -> None:
        self.server.terminate()
        if self.server.wait(PATIENCE_SECONDS) != 0:
            raise Failure(f"the server ended with status {self.server.returncode}")
        self.server = self.start_server()

    def start_worker(self) -> None:
        name = f"worker{len(self.workers) + 1}"
        self.workers.append(self.spawn(name, [*ADAPTERS[self.framework], "work"]))

    def enqueue(self, jobs: list[str]) -> None:
        self.enqueued_at |= dict.fromkeys(jobs, time.time())
        self.tell_client("enqueue", jobs)

    def tell_client(self, verb: str, jobs: list[str]) -> None:
        assert self.client.stdin and self.client.stdout
        print(verb, *jobs, file=self.client.stdin, flush=True)
        has_answered, _, _ = select.select([self.client.stdout], [], [], PATIENCE_SECONDS)
        if not has_answered or self.client.stdout.readline() != "ok\n":
            missing = sorted(set(jobs) - {name for name, _ in self.starts()})
            raise Failure(f"the client could not {verb}; not started: {missing}")

    def starts(self) -> list[tuple[str, float]]:
        """Each start of a job, in order, with its time."""
        lines = (self.folder / "ledger").read_text().split("\n")[:-1]
        return [(name, float(at)) for name, at in map(str.split, lines)]


def kill_with_children(process: subprocess.Popen[str]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def answers(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=5) as server:
        server.sendall(b"DBSIZE\r\n")
        return server.recv(64).startswith(b":")
    return False


def wait_until(what: str, is_so: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_so():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting until {what}")
        time.sleep(0.02)


def named(kind: str, count: int, first: int = 0) -> list[str]:
    return [f"{kind}-{number}" for number in range(first, first + count)]


def mixed_jobs(first: int) -> list[str]:
    return named("plain", 40, first) + named("flaky", 4, first) + named("delayed", 4, first)


def check_priorities(run: Run) -> None:
    """With one worker and a backlog, urgent jobs overtake those that were queued before them."""
    low, high = named("low", 5), named("high", 5)
    run.enqueue(low + high)
    run.start_worker()
    run.tell_client("collect", low + high)
    order = [name for name, _ in run.starts()]
    # Dramatiq has no priorities in the broker.
    if run.framework != "dramatiq" and order != high + low:
        raise Failure(f"the jobs ran in the order {order}")


def check_ledger(run: Run) -> None:
    starts = run.starts()
    expected = Counter({name: 2 if kind_of(name) == "flaky" else 1 for name in run.enqueued_at})
    found = Counter(name for name, _ in starts)
    if found != expected:
        raise Failure(f"runs missing: {dict(expected - found)}; extra: {dict(found - expected)}")
    for name, at in starts:
        # RQ rounds due times down to whole seconds.
        if kind_of(name) == "delayed" and at - run.enqueued_at[name] < DELAY_SECONDS - 1:
            raise Failure(f"{name} ran early")


def work_through(run: Run) -> None:
    check_priorities(run)
    while len(run.workers) < WORKERS:
        run.start_worker()
    run.enqueue(mixed_jobs(0))
    run.tell_client("collect", mixed_jobs(0))

    # The restart comes while every worker is inside a job, with the rest queued or delayed.
    finished = len(run.starts())
    (run.folder / "hold").touch()
    run.enqueue(mixed_jobs(100))
    wait_until("every worker has a job", lambda: len(run.starts()) >= finished + WORKERS)
    run.restart_server()
    (run.folder / "hold").unlink()
    run.tell_client("collect", list(run.enqueued_at))

    if any(worker.poll() is not None for worker in run.workers):
        raise Failure("a worker has ended")
    check_ledger(run)


def passes(program: Path, framework: str) -> bool:
    began = time.monotonic()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hotkv-")))
        try:
            run = Run(program, framework, folder, cleanup)
            work_through(run)
        except (Failure, OSError, subprocess.TimeoutExpired) as error:
            report = [f"FAILED {framework}: {error}"]
            for log in sorted(folder.glob("*.log")):
                report += [f"--- {log.name}", *log.read_text().splitlines()[-40:]]
            print("\n".join(report), flush=True)
            return False
    seconds = time.monotonic() - began
    print(f"ok {framework}: {len(run.enqueued_at)} jobs, one restart, {seconds:.0f} s", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("server", type=Path)
    parser.add_argument("frameworks", nargs="+", choices=ADAPTERS)
    arguments = parser.parse_args()
    # The runs mostly sleep through delays, so several share a core.
    with ThreadPoolExecutor(len(ADAPTERS)) as pool:
        runs = [
            pool.submit(passes, arguments.server.absolute(), framework)
            for framework in arguments.frameworks
        ]
    return 0 if all(run.result() for run in runs) else 1


if __name__ == "__main__":
    sys.exit(main())
