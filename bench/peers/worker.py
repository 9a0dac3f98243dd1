"""The peer's side of a measurement: it sets up once, then makes a timed run for each line of standard input."""

import json
import sys
import time
from collections.abc import Callable

REPLY = "reply "  # tells replies from whatever a peer prints


def reply(**fields: object) -> None:
    print(f"\n{REPLY}{json.dumps(fields)}", flush=True)


def serve(name: str, work: Callable[[], int], compile_seconds: float | None = None) -> None:
    """`work` returns the amount that it did, once that is done. A request is a number of seconds."""
    work()
    reply(name=name, compile_seconds=compile_seconds)
    for request in sys.stdin:
        start = time.perf_counter()
        amount = work()
        while time.perf_counter() - start < float(request):
            amount += work()
        reply(rate=amount / (time.perf_counter() - start))
