"""Spreading independent tasks over a dask.distributed cluster."""

import logging
import pickle
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from y4s.core.errors import InputError, warn

try:
    import distributed
except ModuleNotFoundError:
    raise InputError("A scheduler needs Dask: pip install 'dask[distributed]'") from None

CONNECT_SECONDS = 10
_QUIET_SECONDS = 5  # without a result, before we ask whether any worker is left


@contextmanager
def connected(client: Any) -> Iterator[Any]:
    """The user's own client, left open, or a new one for a scheduler's address."""
    if not isinstance(client, str):
        yield client
        return
    try:
        connection = distributed.Client(client, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at '{client}': {error}") from None
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)  # it reports a lost scheduler with tracebacks; we do so in a sentence
    try:
        with connection:
            yield connection
    finally:
        log.setLevel(level)


@dataclass
class _Call:
    """Unpickling it makes the call: the scheduler needs no y4s, and a worker without it can say so."""

    task: Callable[[range], Any]
    item: range

    def __reduce__(self) -> tuple[Any, ...]:
        return self.task, (self.item,)


def _collect(done: "queue.SimpleQueue[Any]", finished: "queue.SimpleQueue[Any]", fetch: bool) -> None:
    """Fetch results until `done` gives None.

    A fetch can wait for ever, if its worker dies or the client closes. So it has a thread that nobody awaits.
    """
    for future in iter(done.get, None):
        outcome: Future[Any] = Future()
        try:
            outcome.set_result(future.result() if fetch or future.status != "finished" else None)
        except BaseException as error:
            outcome.set_exception(error)
        finished.put((future, outcome))


def _next_finished(client: Any, finished: "queue.SimpleQueue[Any]") -> Any:
    """A batch system may start workers late, or replace them, so their absence is no error."""
    has_workers = True
    while True:
        with suppress(queue.Empty):
            return finished.get(timeout=_QUIET_SECONDS)
        with suppress(OSError):  # a lost scheduler cancels the futures
            if has_workers and not (has_workers := bool(client.nthreads())):
                warn("The Dask cluster has no workers; waiting for one.")


def as_finished(
    client: Any, task: Callable[[range], Any], items: Sequence[range], fetch: bool = True
) -> Iterator[tuple[range, Any]]:
    """(item, task(item)) as each finishes. Dask reruns the tasks of a worker that dies.

    Without `fetch` each result is None, and nothing is asked of a worker that may have died since.
    """
    futures = [client.submit(pickle.loads, pickle.dumps(_Call(task, item)), pure=False) for item in items]
    item_of = {future.key: item for future, item in zip(futures, items, strict=True)}
    done: queue.SimpleQueue[Any] = queue.SimpleQueue()
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_collect, args=(done, finished, fetch), daemon=True).start()
    for future in futures:
        future.add_done_callback(done.put)
    try:
        for _ in futures:
            future, outcome = _next_finished(client, finished)
            result = outcome.result()
            future.release()  # or Dask would remake a finished result when its worker dies
            yield item_of[future.key], result
    except ImportError as error:
        raise InputError(f"The Dask workers need the same install as this client: {error}.") from error
    except distributed.KilledWorker as error:
        raise ChildProcessError(
            f"One task killed all {error.allowed_failures + 1} workers that tried it, the last at "
            f"{error.last_worker.address}. Check the workers' logs, and their memory and time limits."
        ) from error
    except CancelledError as error:
        raise ConnectionError("The Dask scheduler was lost, or it cancelled the work.") from error
    finally:
        done.put(None)
        if client.status == "running":
            client.cancel(futures)
