"""Has redis-cli create, grow, reshard and shrink a cluster, and kills a primary, under clients.

Each client is a process with a producer and a blocked worker. It prints `sent N` once job N is
accepted, `done N` once it is worked, and `error TEXT` for whatever its library passes on.
"""

import argparse
import itertools
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import redis
from redis.crc import key_slot

HOST = "127.0.0.1"
HERE = Path(__file__).parent
PATIENCE_SECONDS = 60
NODE_TIMEOUT_MS = 3000
SLOTS_MOVED = 20
# A reshard takes the lowest slots of its source.
TAGS = (tag for tag in map(str, itertools.count()) if key_slot(tag.encode()) < SLOTS_MOVED)


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not attempt(condition):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(0.02)


def attempt(condition: Callable[[], object]) -> object:
    with suppress(redis.RedisError):
        return condition()
    return False


def end(process: subprocess.Popen) -> None:
    process.kill()
    process.wait()


class Node:
    def __init__(self, program: Path, home: Path, cleanup: ExitStack) -> None:
        with socket.create_server((HOST, 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        self.folder = home / str(self.port)
        self.folder.mkdir()
        self.command = [program, "--port", str(self.port), "--cluster-enabled", "yes"]
        self.command += ["--cluster-node-timeout", str(NODE_TIMEOUT_MS), "--logfile", "log"]
        self.client = redis.Redis(HOST, self.port, decode_responses=True, retry=None)
        self.start()
        cleanup.callback(lambda: end(self.process))
        self.id: str = self.client.execute_command("CLUSTER", "MYID")

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, cwd=self.folder)
        wait_until("the node answers", self.client.ping)

    def follows(self) -> bool:
        return self.client.info("replication").get("master_link_status") == "up"

    def serves(self, tag: str) -> bool:
        return bool(attempt(lambda: self.client.type(tag)))


class Workload:
    def __init__(self, command: list[str | Path], entry: Node, cleanup: ExitStack) -> None:
        self.name, self.tag = " ".join(Path(word).name for word in command[1:]), next(TAGS)
        self.events: dict[str, list[str]] = {"sent": [], "done": [], "error": []}
        arguments = [*command, str(entry.port), self.tag]
        process = subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)
        cleanup.callback(end, process)
        threading.Thread(target=self.listen, args=[process], daemon=True).start()

    def listen(self, process: subprocess.Popen) -> None:
        for line in process.stdout:
            kind, _, detail = line.strip().partition(" ")
            self.events[kind].append(detail)

    def await_new_jobs(self) -> None:
        sent, done = self.events["sent"], self.events["done"]
        first = len(sent)
        wait_until(f"{self.name} sends jobs", lambda: len(sent) >= first + 20)
        wait_until(f"{self.name} works them", lambda: set(sent[first : first + 20]) <= set(done))

    def check_unharmed(self) -> None:
        sent = set(self.events["sent"])
        self.await_new_jobs()
        done = list(self.events["done"])
        assert not self.events["error"], f"{self.name} saw {self.events['error']}"
        assert sent <= set(done), f"{self.name} lost {sent - set(done)}"
        assert len(done) == len(set(done)), f"{self.name} worked a job twice"


def exercise(hotkv: Path, redis_cli: Path, home: Path, cleanup: ExitStack) -> None:
    def manage(line: str, expected: str) -> None:
        started = time.monotonic()
        command = [redis_cli, "--cluster", *line.split(), "--cluster-yes"]
        run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
        assert run.returncode == 0 and expected in run.stdout, run.stdout + run.stderr
        print(f"{line.split()[0]}: {time.monotonic() - started:.1f} s", flush=True)

    nodes = [Node(hotkv, home, cleanup) for _ in range(6)]
    first, entry, covered = nodes[0], nodes[1].address, "All 16384 slots covered"
    manage(f"create {' '.join(node.address for node in nodes)} --cluster-replicas 1", covered)
    wait_until("the replicas follow", lambda: sum(node.follows() for node in nodes) == 3)
    commands = [[sys.executable, HERE / "on_redis_py.py"]]
    commands += [["node", HERE / "on_node.js", library] for library in ("ioredis", "bullmq")]
    workloads = [Workload(command, nodes[1], cleanup) for command in commands]
    for workload in workloads:
        workload.await_new_jobs()

    extra = Node(hotkv, home, cleanup)
    manage(f"add-node {extra.address} {entry}", "New node added correctly")
    route = f"--cluster-from {first.id} --cluster-to {extra.id}"
    manage(f"reshard {entry} {route} --cluster-slots {SLOTS_MOVED}", "Moving slot 0")
    for workload in workloads:
        assert extra.serves(workload.tag)
        workload.check_unharmed()
    manage(f"rebalance {entry} --cluster-weight {extra.id}=0", "Rebalancing across 4 nodes")
    for workload in workloads:
        workload.check_unharmed()
    manage(f"del-node {entry} {extra.id}", "CLUSTER RESET SOFT")
    manage(f"add-node {extra.address} {entry} --cluster-slave", "New node added correctly")
    wait_until("the added replica follows", extra.follows)

    victim = next(node for node in nodes if node.serves(workloads[0].tag))
    assert all(victim.serves(workload.tag) for workload in workloads)
    end(victim.process)
    survivors = [node for node in [*nodes, extra] if node is not victim]
    wait_until("a replica serves", lambda: any(it.serves(workloads[0].tag) for it in survivors))
    for workload in workloads:
        workload.await_new_jobs()
    victim.start()
    wait_until("the old primary follows", victim.follows)
    manage(f"check {entry}", covered)
    for workload in workloads:
        print(f"{workload.name}: {len(workload.events['done'])} jobs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hotkv", type=Path)
    parser.add_argument("redis_cli", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, ExitStack() as cleanup:
        try:
            exercise(arguments.hotkv.resolve(), arguments.redis_cli, Path(home), cleanup)
        except Exception:
            for log in Path(home).glob("*/log"):
                print(f"--- {log.parent.name}\n{log.read_text()}", file=sys.stderr)
            raise


if __name__ == "__main__":
    main()
