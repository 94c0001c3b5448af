"""Three of Redis's Sentinels fail a killed hotkv primary over, while a worker blocks on a queue.

Then the old primary comes back as a replica, and a server is pointed at a real Redis.
"""

import argparse
import queue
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

HOST = "127.0.0.1"
SERVICE = "jobs"
PATIENCE_SECONDS = 60
JOBS = 20


class Server:
    """A process with a port, a folder and a file of settings that it may rewrite."""

    def __init__(self, command: list[str], settings: str, home: Path, cleanup: ExitStack) -> None:
        with socket.create_server((HOST, 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.folder = home / str(self.port)
        self.folder.mkdir()
        (self.folder / "settings").write_text(f"bind {HOST}\nport {self.port}\n{settings}\n")
        self.command = [command[0], str(self.folder / "settings"), *command[1:]]
        self.client = redis.Redis(HOST, self.port, decode_responses=True, retry=None)
        self.start()
        cleanup.callback(self.kill)

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log)
        wait_until(f"{self.command} answers", self.client.ping)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def follows(self, primary: "Server") -> bool:
        info = self.client.info("replication")
        return (info.get("master_port"), info.get("master_link_status")) == (primary.port, "up")


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(redis.RedisError):
            if condition():
                return
        time.sleep(0.02)
    raise TimeoutError(f"gave up waiting until {what}")


def work(client: redis.Redis, received: queue.Queue[str], stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            received.put(client.blmove("queue", "taken", 0))
        except redis.RedisError:
            time.sleep(0.05)


def pass_jobs(producer: redis.Redis, primary: Server, received: queue.Queue[str], tag: str) -> None:
    wait_until("the worker blocks", lambda: primary.client.info("clients")["blocked_clients"])
    jobs = [f"{tag}-{number}" for number in range(JOBS)]
    for job in jobs:
        producer.rpush("queue", job)
    assert [received.get(timeout=PATIENCE_SECONDS) for _ in jobs] == jobs


def fail_over(hotkv: str, redis_server: str, home: Path, cleanup: ExitStack) -> None:
    old = Server([hotkv], "", home, cleanup)
    replicas = [Server([hotkv], f"replicaof {HOST} {old.port}", home, cleanup) for _ in range(2)]
    wait_until("the replicas follow", lambda: all(replica.follows(old) for replica in replicas))
    settings = f"""sentinel monitor {SERVICE} {HOST} {old.port} 2
        sentinel down-after-milliseconds {SERVICE} 1500
        sentinel failover-timeout {SERVICE} 4000"""
    sentinels = [Server([redis_server, "--sentinel"], settings, home, cleanup) for _ in range(3)]

    def is_watched() -> bool:
        views = [sentinel.client.sentinel_master(SERVICE) for sentinel in sentinels]
        return all((view["num-slaves"], view["num-other-sentinels"]) == (2, 2) for view in views)

    wait_until("the Sentinels know everybody", is_watched)
    finder = redis.Sentinel([(HOST, sentinel.port) for sentinel in sentinels])
    options = {"decode_responses": True, "socket_timeout": None}
    producer, consumer = (finder.master_for(SERVICE, **options) for _ in range(2))
    received, stop = queue.Queue[str](), threading.Event()
    cleanup.callback(stop.set)
    threading.Thread(target=work, args=(consumer, received, stop), daemon=True).start()

    pass_jobs(producer, old, received, "before")
    confirming = producer.pipeline(transaction=False).rpush("confirmed", "job").wait(2, 0)
    assert confirming.execute() == [1, 2]
    old.kill()
    killed_at = time.monotonic()
    wait_until("there is a new primary", lambda: finder.discover_master(SERVICE)[1] != old.port)
    print(f"failed over in {time.monotonic() - killed_at:.1f} s")
    new_port = finder.discover_master(SERVICE)[1]
    other, new = sorted(replicas, key=lambda replica: replica.port == new_port)

    pass_jobs(producer, new, received, "after")
    assert producer.lrange("confirmed", 0, -1) == ["job"]
    assert "replicaof" not in (new.folder / "settings").read_text().replace('replicaof ""', "")
    old.start()
    wait_until("all follow the new primary", lambda: other.follows(new) and old.follows(new))
    for replica in (other, old):
        wait_until("it has every job", lambda it=replica: it.client.llen("taken") == 2 * JOBS)
    assert new.client.info("stats")["sync_partial_ok"] >= 1


def follow_redis(hotkv: str, redis_server: str, home: Path, cleanup: ExitStack) -> None:
    stranger = Server([redis_server], "", home, cleanup)
    server = Server([hotkv], "", home, cleanup)
    server.client.rpush("queue", "job")
    server.client.replicaof(HOST, stranger.port)
    complaint = "not a hotkv server"
    wait_until("it says why not", lambda: complaint in str(server.client.info("replication")))
    server.client.replicaof("NO", "ONE")
    assert server.client.lpop("queue") == "job"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hotkv", type=Path)
    parser.add_argument("redis", type=Path)
    arguments = parser.parse_args()
    programs = str(arguments.hotkv.resolve()), str(arguments.redis.resolve())
    for check in (fail_over, follow_redis):
        with tempfile.TemporaryDirectory() as home, ExitStack() as cleanup:
            try:
                check(*programs, Path(home), cleanup)
            except Exception:
                for log in Path(home).glob("*/log"):
                    print(f"--- port {log.parent.name}\n{log.read_text()}", file=sys.stderr)
                raise
        print(f"{check.__name__}: ok")


if __name__ == "__main__":
    main()
