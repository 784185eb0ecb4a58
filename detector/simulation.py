"""The detector stage: particles in; tracks, photons and hits out."""

from typing import NamedTuple

from y4s.core.records import Jagged
from y4s.detector.calorimeter.photons import calorimeter_table, detect_photons
from y4s.detector.identification.tables import identification_tables
from y4s.detector.intake import intake_table, take_in
from y4s.detector.settings import DetectorSettings
from y4s.detector.tracking.tables import tracker_tables
from y4s.detector.tracking.tracker import track


class Measured(NamedTuple):
    tracks: Jagged  # of TRACK
    photons: Jagged  # of PHOTON
    hits: Jagged | None  # of HIT


class Detector:
    """A detector, ready to measure events. Several threads can use one at a time."""

    def __init__(self, settings: DetectorSettings) -> None:
        self.settings = settings
        self._intake = intake_table(settings)
        self._tracker = tracker_tables(settings)
        self._identification = identification_tables(settings)
        self._calorimeter = calorimeter_table(settings.calorimeter)

    def simulate(self, particles: Jagged, seed: int, first_event: int, keep_hits: bool = False) -> Measured:
        """Measure each event. A particle's track depends on itself, its index, its event and the seed."""
        charged, neutral = take_in(particles, seed, first_event, self._tracker.layers, self._intake)
        tracked = track(charged, self._tracker, self._identification, keep_hits)
        photons = detect_photons(neutral, tracked.radiated, self._calorimeter)
        return Measured(tracked.tracks, photons, tracked.hits if keep_hits else None)
