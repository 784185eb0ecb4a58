"""How many events each step of the chain loses."""

from collections.abc import Mapping

import numpy as np

from y4s.core.records import Columns
from y4s.vertexing.status import Status


def count_outcomes(columns: Columns) -> dict[str, int]:
    """Events by the name of their status."""
    if "status" not in columns:
        return {}
    return {status.name: int(np.count_nonzero(columns["status"] == status)) for status in Status}


def cut_flow(outcomes: Mapping[str, int]) -> list[tuple[str, int, int]]:
    """(reason, events lost, events left), for each step that lost any. A status is the first loss."""
    left = sum(outcomes.values())
    steps = []
    for status in Status:
        if status and (lost := outcomes.get(status.name, 0)):
            left -= lost
            steps.append((status.description, lost, left))
    return steps
