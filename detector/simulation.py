"""The detector stage: particles in; tracks, hits and clusters out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from y4s.core.records import Integers, Jagged
from y4s.detector.calorimeter.clustering import Arrivals, find_clusters
from y4s.detector.calorimeter.tables import calorimeter_tables
from y4s.detector.identification.tables import Surroundings, identification_tables
from y4s.detector.intake import intake_table, take_in
from y4s.detector.settings import DetectorSettings
from y4s.detector.tracker_tables import tracker_tables
from y4s.detector.tracking.tracker import track


@dataclass(frozen=True)
class Measured(Sequence[Any]):
    """It unpacks as `tracks, photons, hits`."""

    tracks: Jagged  # of TRACK
    photons: Jagged  # of PHOTON
    hits: Jagged | None  # of HIT
    klongs: Jagged  # of KLONG
    field: float  # T; it turns the tracks' curvatures into momenta

    def __getitem__(self, index: Any) -> Any:
        return (self.tracks, self.photons, self.hits)[index]

    def __len__(self) -> int:
        return 3


class Detector:
    """A detector, ready to measure events. Several threads can use one at a time."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self._intake = intake_table(settings)
        self._tracker = tracker_tables(settings)
        chamber, calorimeter = settings.chamber, settings.calorimeter
        middle = 0.5 * (chamber.inner_radius + chamber.outer_radius)
        around = Surroundings(
            chamber.layers, middle, calorimeter.radius, calorimeter.z_range, calorimeter.acceptance_deg
        )
        self._identification = identification_tables(settings.identification, around, settings.tails)
        self._calorimeter = calorimeter_tables(
            settings.calorimeter, settings.klongs, settings.field, settings.tails
        )

    def simulate(
        self,
        particles: Jagged,
        seed: int,
        first_event: int,
        keep_hits: bool = False,
        need_clusters: Callable[[Jagged], Integers] | None = None,
    ) -> Measured:
        """Measure each event. A particle's track depends on itself, its index, its event and the seed.

        `need_clusters` gets the tracks, and returns the places of the only events that are to have clusters.
        """
        charged, neutral = take_in(particles, seed, first_event, self._tracker.layers, self._intake)
        tracked = track(charged, self._tracker, self._identification, keep_hits)
        arrivals = Arrivals(neutral, tracked.radiated, charged, tracked.fates)
        events = need_clusters(tracked.tracks) if need_clusters else np.arange(particles.n_events)
        photons, klongs = find_clusters(arrivals, events, seed, first_event, self._calorimeter)
        return Measured(
            tracked.tracks, photons, tracked.hits if keep_hits else None, klongs, self.settings.field
        )
