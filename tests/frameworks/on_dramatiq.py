"""The Dramatiq adapter."""

import sys

import dramatiq
import dramatiq.cli
import redis
from dramatiq.brokers.redis import RedisBroker
from dramatiq.results import Results
from dramatiq.results.backends.redis import RedisBackend
from redis.backoff import ConstantBackoff
from redis.retry import Retry

from job import DELAY_SECONDS, kind_of, perform, port, serve_as_client

connection = redis.Redis("127.0.0.1", port(), retry=Retry(ConstantBackoff(0.1), 600))
broker = RedisBroker(client=connection)
broker.add_middleware(Results(backend=RedisBackend(client=connection), store_results=True))
dramatiq.set_broker(broker)
actor = dramatiq.actor(perform, max_retries=1, min_backoff=500, max_backoff=1000)


def message(name: str) -> dramatiq.Message[str]:
    return actor.message(name).copy(message_id=name)


def enqueue(name: str) -> None:
    delay = DELAY_SECONDS * 1000 if kind_of(name) == "delayed" else None
    broker.enqueue(message(name), delay=delay)


def result_of(name: str) -> object:
    return message(name).get_result(block=True, timeout=120_000)


def unfinished() -> int:
    return int(broker.do_qsize(actor.queue_name))


if __name__ == "__main__":
    if sys.argv[1] == "work":
        flags = ["on_dramatiq", "--processes=1", "--threads=1"]
        sys.exit(dramatiq.cli.main(dramatiq.cli.make_argument_parser().parse_args(flags)))
    else:
        serve_as_client(enqueue, result_of, unfinished)
