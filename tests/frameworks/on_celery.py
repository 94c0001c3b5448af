"""The Celery adapter."""

import os
import sys
from contextlib import suppress

from celery import Celery, exceptions

from job import DELAY_SECONDS, FirstTry, kind_of, perform, port, serve_as_client

PRIORITIES = {"high": 0, "low": 9}

url = f"redis://127.0.0.1:{port()}"
app = Celery(broker=f"{url}/0", backend=f"{url}/1")
app.conf.update(
    # Celery, on Redis too, parks prefetched tasks for an hour when its connection breaks.
    worker_disable_prefetch=True,
    result_backend_always_retry=True,
)
task = app.task(perform, autoretry_for=[FirstTry], max_retries=1, default_retry_delay=1)


def enqueue(name: str) -> None:
    kind = kind_of(name)
    countdown = DELAY_SECONDS if kind == "delayed" else None
    task.apply_async([name], task_id=name, priority=PRIORITIES.get(kind, 3), countdown=countdown)


def result_of(name: str) -> object:
    # Celery can miss a result that is published while it subscribes. Asking again finds it.
    while True:
        with suppress(exceptions.TimeoutError):
            return app.AsyncResult(name).get(timeout=5)


def unfinished() -> int:
    with app.connection_for_read() as connection:
        channel = connection.default_channel
        queued: int = channel.queue_declare("celery").message_count
        reserved: int = channel.client.hlen(channel.unacked_key)
    return queued + reserved


if __name__ == "__main__":
    if sys.argv[1] == "work":
        app.worker_main(
            ["worker", "--concurrency=1", "--loglevel=warning", f"--hostname={os.getpid()}"]
        )
    else:
        serve_as_client(enqueue, result_of, unfinished)
