"""Whether a drift-chamber track finds its silicon hits, or those of something else."""

from y4s.core import random
from y4s.core.jit import inlined, routine
from y4s.core.jit.lanes import LANES, lane
from y4s.core.records import Record
from y4s.detector.tracking.flight import LAUNCH_STEP, start_stream


@inlined
def _match(flight: Record, tracker: Record) -> None:
    """Scattering widens the area to search as 1/(p_T β)², and with it the odds of not finding the hits.

    The chamber measures z ten times worse than r-φ. So a track can take a whole line of z hits that another
    particle or noise left nearby. It then has a precise z that is wrong by millimetres.
    """
    start_stream(flight, random.MATCHING, LAUNCH_STEP)
    chance, fate = random.uniform_pair(flight)
    odds = (tracker.slow_pt * flight.sec_lambda * flight.energy / flight.p**2) ** 2
    flight.matched = chance * (1.0 + odds) < tracker.matching_efficiency
    flight.wrong_match = fate < tracker.wrong_rate
    flight.wrong_shift = tracker.wrong_window * (2.0 * random.uniform(flight) - 1.0)


@routine
def draw_matches(flights: Record, tracker: Record) -> None:
    for i in range(LANES):
        _match(lane(flights, i), tracker)
