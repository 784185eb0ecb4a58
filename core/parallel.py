"""Work on a thread pool, taken in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Like `map`, with a bounded number of results in memory.

    One thread means one core: the next item then waits until the caller has dealt with the last.
    The caller's own thread never computes, so that it sees Ctrl-C at once.
    """
    in_flight = threads + 1 if threads > 1 else 1
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) == in_flight:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def split(events: range, size: int) -> Iterator[range]:
    """Consecutive ranges of at most `size` events."""
    return (events[start : start + size] for start in range(0, len(events), size))


def tapered(events: range, threads: int, least: int, most: int) -> Iterator[range]:
    """Consecutive ranges of `most` events that shrink toward the end, so that the threads finish together."""
    while events:
        size = max(least, min(most, -(-len(events) // threads)))
        yield events[:size]
        events = events[size:]
