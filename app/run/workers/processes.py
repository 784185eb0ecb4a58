"""Work on other processes of this machine, for when threads would take turns at Python's lock.

The workers are forked. So they start in milliseconds, never import the user's script, and have all that this
process has: compiled kernels, Pythia, the user's models, open files. Only items and results are pickled.
"""

import gc
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from typing import IO, Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int], None]  # called with each number of events finished
Task = Future[list[tuple[Warning, type[Warning], str, int]]]  # gives the worker's warnings

_MOST_WORKERS = 192  # each costs four of the 1,024 files that a process may usually have open
_GRACE_SECONDS = 3  # for a worker that is told to stop, to remove its unfinished files
_REPORT_SECONDS = 0.2
_SHOWN: dict[Any, Any] = {}  # Python's record of the warnings that it need not repeat
_work: Callable[..., None]  # in a worker


def worker_count(threads: int, worthwhile: int) -> int:
    """How many processes to start for work that would pay for `worthwhile`; 0 to stay with threads."""
    # macOS's libraries do not survive a fork, and a worker of multiprocessing or Dask may have no children.
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    count = min(threads, worthwhile, _MOST_WORKERS)
    return count if can_fork and count > 1 else 0


@contextmanager
def _workers(work: Callable[..., None], count: int) -> Iterator[Callable[..., Task]]:
    """Gives a function that has a worker call `work` with its arguments. No worker outlives the block."""
    lifeline, our_end = multiprocessing.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (work, lifeline, our_end))
    with lifeline, our_end, pool:
        try:
            _fork(pool)
            yield lambda *arguments: pool.submit(_call, *arguments)
        except BrokenProcessPool:
            raise ChildProcessError(
                "A worker process was killed. If memory ran out, give the job more, or use fewer threads."
            ) from None
        finally:
            our_end.send_bytes(b"stop")


def _finish(task: Task) -> None:
    """Wait for it, and raise its warnings and its error here."""
    for warning in task.result():
        warnings.warn_explicit(*warning, registry=_SHOWN)


def _file_in_memory() -> IO[bytes]:
    """conda-forge's Python lacks `memfd_create`. A temporary file stays in the system's cache as well."""
    if not hasattr(os, "memfd_create"):
        return tempfile.TemporaryFile()
    return os.fdopen(os.memfd_create("y4s"), "r+b")


def process_map(function: Callable[[Item], Result], items: Iterable[Item], count: int) -> Iterator[Result]:
    """Like `ordered_map`. Results come back through files in memory, which cost a tenth of a pipe."""

    def store(item: Item, slot: int) -> None:
        with open(slot, "wb", closefd=False) as file:
            file.seek(0)
            pickle.dump(function(item), file, pickle.HIGHEST_PROTOCOL)

    def fetch() -> Result:
        task, slot = pending.popleft()
        _finish(task)
        with open(slot, "rb", closefd=False) as file:
            file.seek(0)
            return pickle.load(file)

    pending: deque[tuple[Task, int]] = deque()
    with ExitStack() as stack:
        # More than the workers, so that none waits for the caller or for a slower one.
        slots = [stack.enter_context(_file_in_memory()).fileno() for _ in range(2 * count + 2)]
        submit = stack.enter_context(_workers(store, count))
        for number, item in enumerate(items):
            slot = slots[number % len(slots)]
            pending.append((submit(item, slot), slot))
            if len(pending) == len(slots):
                yield fetch()
        while pending:
            yield fetch()


def for_each(
    work: Callable[[Item, Progress], None], items: Iterable[Item], count: int, progress: Progress
) -> None:
    """For long tasks that give nothing back. What they report of their progress is passed on here."""
    done, reported = multiprocessing.get_context("fork").Value("q", 0), 0

    def report(amount: int) -> None:
        with done.get_lock():
            done.value += amount

    with _workers(lambda item: work(item, report), count) as submit:
        for task in [*map(submit, items)]:
            is_finished = False
            while not is_finished:
                is_finished = bool(wait([task], _REPORT_SECONDS).done)
                now = done.get_obj().value  # without the lock, which a killed worker may have kept
                progress(now - reported)
                reported = now
            _finish(task)


def _fork(pool: ProcessPoolExecutor) -> None:
    """The first task starts all workers. They inherit a blocked Ctrl-C, which is this process's to handle."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        with warnings.catch_warnings():
            # Python warns of the locks that other threads may hold. See `_start`.
            warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
            pool.submit(int)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(work: Callable[..., None], lifeline: Connection, parents_end: Connection) -> None:
    """Cut a new worker off from what belongs to its parent."""
    global _work
    _work = work
    gc.freeze()  # the parent's garbage may own files
    gc.enable()  # a command starts without it
    logging.disable()  # the parent has said that it compiles
    # A thread of a progress bar or a notebook may have held the streams' locks at the fork.
    sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    parents_end.close()
    threading.Thread(target=_stop_with_parent, args=(lifeline, threading.get_ident()), daemon=True).start()


def _stop_with_parent(lifeline: Connection, working_thread: int) -> None:
    lifeline.poll(None)  # until the parent writes, or dies
    signal.pthread_kill(working_thread, signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os._exit(1)


def _unwind(*_: Any) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # the pool sends a second one
    raise SystemExit


def _call(*arguments: Any) -> Any:
    """SIGTERM ends an idle worker at once, and a busy one as soon as its work has tidied up."""
    try:
        signal.signal(signal.SIGTERM, _unwind)
        with warnings.catch_warnings(record=True) as caught:
            _work(*arguments)
        return [(each.message, each.category, each.filename, each.lineno) for each in caught]
    except SystemExit:
        os._exit(1)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
