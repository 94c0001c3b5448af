"""The RQ adapter."""

import sys
from datetime import timedelta

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry
from rq import Queue, Worker
from rq import Retry as JobRetry
from rq.job import Job

from job import DELAY_SECONDS, kind_of, perform, port, serve_as_client

connection = redis.Redis("127.0.0.1", port(), retry=Retry(ConstantBackoff(0.1), 600))
queues = {name: Queue(name, connection=connection) for name in ("high", "default", "low")}


def enqueue(name: str) -> None:
    queue = queues.get(kind_of(name), queues["default"])
    if kind_of(name) == "delayed":
        queue.enqueue_in(timedelta(seconds=DELAY_SECONDS), perform, name, job_id=name)
    else:
        queue.enqueue(perform, name, job_id=name, retry=JobRetry(max=1, interval=1))


def result_of(name: str) -> object:
    job = Job.fetch(name, connection=connection)
    # A flaky job's first result is its failure.
    while not (result := job.latest_result(timeout=1)) or result.return_value is None:
        pass
    return result.return_value


def unfinished() -> int:
    return sum(
        queue.count
        + queue.started_job_registry.count
        + queue.scheduled_job_registry.count
        + queue.failed_job_registry.count
        for queue in queues.values()
    )


if __name__ == "__main__":
    if sys.argv[1] == "work":
        Worker(list(queues.values()), connection=connection).work(with_scheduler=True)
    else:
        serve_as_client(enqueue, result_of, unfinished)
