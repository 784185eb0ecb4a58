"""The decay models that we know."""

from dataclasses import dataclass
from typing import NamedTuple

from y4s.gen.table import Channel, DecayTable, Species


@dataclass(frozen=True)
class Model:
    summary: str = ""


class Review(NamedTuple):
    error: str | None = None
    approximation: str | None = None


MODELS: dict[str, Model] = {}


def review(table: DecayTable, parent: Species, channel: Channel) -> Review:
    """Thin first version: every model is phase space."""
    return Review()
