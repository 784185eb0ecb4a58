"""The line that shows how far a long call has come, on a terminal or in Jupyter.

A task that ends within two seconds shows nothing and loads no library. A thread of its own draws the line,
so that the clock also runs during work that counts nothing.
"""

import functools
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")

DELAY, INTERVAL = 2.0, 0.25  # seconds before the line appears, and between its updates
_WITH_TOTAL = "{desc}: {percentage:3.0f}%|{bar}| {n:,} of {total:,} {unit}, {remaining} left"
_WITH_COUNT = "{desc}: {elapsed}, {unit} so far: {n:,}"
_WITH_CLOCK = "{desc}: {elapsed}"


@dataclass
class _Step:
    label: str
    total: int | None = None
    unit: str = "events"
    count: Callable[[], int] | None = None  # for work that keeps its own count
    done: int = 0
    start: float = field(default_factory=time.monotonic)


# The steps of the tasks that this thread is in, the innermost last. Worker threads are in none.
_STEPS: ContextVar[list[_Step] | None] = ContextVar("steps", default=None)


def _is_watched() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


def _draw(steps: list[_Step], finished: threading.Event) -> None:
    if finished.wait(DELAY):
        return
    from tqdm import tqdm

    class Line(tqdm):  # type: ignore[type-arg]
        @property
        def format_dict(self) -> Any:
            now = steps[-1]
            done = now.count() if now.count else now.done
            layout = _WITH_TOTAL if now.total else _WITH_COUNT if done else _WITH_CLOCK
            shown = {"prefix": now.label, "n": done, "total": now.total and max(now.total, done)}
            shown |= {"unit": now.unit, "elapsed": time.monotonic() - now.start, "bar_format": layout}
            return {**super().format_dict, **shown}

    with Line(leave=False, dynamic_ncols=True) as line:
        while not finished.wait(INTERVAL):
            line.refresh()


@contextmanager
def task(label: str, visible: bool = True) -> Iterator[None]:
    """Work that may take long. Inside another task, it takes over that one's line until it ends."""
    if (steps := _STEPS.get()) is not None:
        steps.append(_Step(label))
        try:
            yield
        finally:
            steps.pop()
        return
    steps, finished = [_Step(label)], threading.Event()
    drawer = threading.Thread(target=_draw, args=(steps, finished), daemon=True)
    outside = _STEPS.set(steps)
    if visible := visible and _is_watched():
        drawer.start()
    try:
        yield
    finally:
        _STEPS.reset(outside)
        finished.set()
        if visible:
            drawer.join()


def with_progress(label: str) -> Callable[[Callable[Arguments, Item]], Callable[Arguments, Item]]:
    """Make each call a task. A caller's own `progress` function replaces the line."""

    def decorate(function: Callable[Arguments, Item]) -> Callable[Arguments, Item]:
        @functools.wraps(function)
        def as_task(*arguments: Arguments.args, **options: Arguments.kwargs) -> Item:
            with task(label, visible="progress" not in options):
                return function(*arguments, **options)

        return as_task

    return decorate


def step(
    label: str, total: int | None = None, unit: str = "events", count: Callable[[], int] | None = None
) -> None:
    """Begin the next part of the present task."""
    if steps := _STEPS.get():
        steps[-1] = _Step(label, total, unit, count)


def advance(done: int) -> None:
    if steps := _STEPS.get():
        steps[-1].done += done


def counted(tables: Iterable[Any]) -> Iterator[Any]:
    """Tables of events, each counted as done."""
    for table in tables:
        advance(table.n_events)
        yield table


def print_above(message: str) -> None:
    """A line on stderr that leaves the progress line whole."""
    if _is_watched():
        from tqdm import tqdm

        tqdm.write(message, file=sys.stderr)
    else:
        print(message, file=sys.stderr)
