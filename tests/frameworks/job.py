"""The job, and what else the Python adapters share. run.py describes the protocol."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

DELAY_SECONDS = 2


def port() -> int:
    return int(os.environ["PORT"])


def kind_of(name: str) -> str:
    return name.partition("-")[0]


class FirstTry(Exception):
    """A flaky job fails once."""


def perform(name: str) -> str:
    ledger = Path("ledger")
    is_first_try = name not in ledger.read_text().split()
    with ledger.open("a") as lines:
        lines.write(f"{name} {time.time()}\n")
    while Path("hold").exists():
        time.sleep(0.02)
    if kind_of(name) == "flaky" and is_first_try:
        raise FirstTry(name)
    return name.upper()


def serve_as_client(
    enqueue: Callable[[str], None],
    result_of: Callable[[str], object],
    unfinished: Callable[[], int],
) -> None:
    for verb, *names in map(str.split, sys.stdin):
        for name in names:
            if verb == "enqueue":
                enqueue(name)
            elif (result := result_of(name)) != name.upper():
                sys.exit(f"{name} gave {result!r}")
        while verb == "collect" and unfinished():
            time.sleep(0.05)
        print("ok", flush=True)
