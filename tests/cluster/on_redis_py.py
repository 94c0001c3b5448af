"""A reliable queue on redis-py's RedisCluster. See run.py for what it prints."""

import itertools
import sys
import threading
import time
from collections.abc import Callable

from redis.cluster import RedisCluster
from redis.exceptions import RedisClusterException, RedisError

port, tag = sys.argv[1:]
client = RedisCluster("127.0.0.1", int(port), decode_responses=True, socket_timeout=None)
jobs, taken = f"{{{tag}}}:jobs", f"{{{tag}}}:taken"


def say(line: str) -> None:
    sys.stdout.write(f"{line}\n")
    sys.stdout.flush()


def produce(number: int) -> None:
    client.rpush(jobs, number)
    say(f"sent {number}")


def work(_: int) -> None:
    job = client.blmove(jobs, taken, 0)
    say(f"done {job}")
    client.lrem(taken, 1, job)


def repeat(step: Callable[[int], None], pause: float) -> None:
    for number in itertools.count():
        try:
            step(number)
        except (RedisError, RedisClusterException) as error:
            say(f"error {error!r}")
        time.sleep(pause)


threading.Thread(target=repeat, args=[work, 0.001], daemon=True).start()
repeat(produce, 0.03)
