"""Spreading independent tasks over a dask.distributed cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar

from y4s.core.errors import InputError, Y4SWarning

try:
    import distributed
except ModuleNotFoundError:
    raise InputError("A scheduler needs Dask: pip install 'dask[distributed]'") from None

Item = TypeVar("Item")
CONNECT_SECONDS = 10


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
    with connection:
        yield connection


def as_finished(
    client: Any, task: Callable[..., Any], items: Sequence[Item], *shared: Any
) -> Iterator[tuple[Item, Any]]:
    """(item, task(item, *shared)) as each finishes. Dask reruns the tasks of a worker that dies."""
    if items and not client.nthreads():
        warnings.warn("The Dask cluster has no workers yet; waiting for one.", Y4SWarning, stacklevel=2)
    futures = [client.submit(task, item, *shared, pure=False) for item in items]
    item_of = {future.key: item for future, item in zip(futures, items, strict=True)}
    try:
        for future in distributed.as_completed(futures, loop=client.loop):
            result = future.result()
            future.release()  # or Dask would remake a finished result when its worker dies
            yield item_of[future.key], result
    except distributed.KilledWorker as error:
        raise ChildProcessError(
            "One task killed every worker that tried it. Check the workers' memory and time limits."
        ) from error
    except CancelledError as error:
        raise ConnectionError("The Dask scheduler was lost, or it cancelled the work.") from error
    finally:
        if client.status == "running":
            client.cancel(futures)
