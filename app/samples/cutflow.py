"""How many events each step of the chain loses."""

from collections.abc import Mapping

import numpy as np

from y4s.core.records import Columns
from y4s.samples.events import EventTable
from y4s.vertexing.status import Status


def count_outcomes(columns: Columns) -> dict[str, int]:
    """Events by the name of their status. Of several candidates, the best stands for its event."""
    if "status" not in columns:
        return {}
    found = columns["status"][columns["candidate"] == 0] if "candidate" in columns else columns["status"]
    return {status.name: int(np.count_nonzero(found == status)) for status in Status}


def outcomes_of(table: EventTable) -> Mapping[str, int]:
    return count_outcomes(table.flat) if table.outcomes is None else table.outcomes


def cut_flow(outcomes: Mapping[str, int]) -> list[tuple[str, int, int]]:
    """(reason, events lost, events left), for each step that lost any. A status is the first loss.

    The steps of a selection have no status. Their names are their reasons, and they follow the generator.
    """
    generator, *later = ((status.name, status.description) for status in Status if status)
    own = [(name, name) for name in outcomes if name not in Status.__members__]
    left = sum(outcomes.values())
    steps = []
    for name, reason in generator, *own, *later:
        if lost := outcomes.get(name, 0):
            left -= lost
            steps.append((reason, lost, left))
    return steps


def cut_flow_text(outcomes: Mapping[str, int], stage: str) -> str:
    if not (total := sum(outcomes.values())):
        return ""
    rows = [("generated", "", total)]
    rows += [(f"  {reason}", f"−{lost:,}", left) for reason, lost, left in cut_flow(outcomes)]
    rows.append(("complete" if stage == "gen" else "selected", "", rows[-1][2]))
    width, digits = max(len(row[0]) for row in rows), len(f"{total:,}") + 2
    return "\n".join(
        f"{reason:{width}}{lost:>{digits + 1}}{left:{digits},}{left / total:9.2%}"
        for reason, lost, left in rows
    )
