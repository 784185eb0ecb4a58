"""The values of `gen_status`, which is 0 for an event that was made, and their causes."""

NO_B_PAIR, DECAYS_FAILED, TIMES_FAILED, PRIMARIES_FAILED = range(1, 5)

_CAUSES = {
    NO_B_PAIR: "the input's event does not hold two decayed B mesons at the beams' energy",
    DECAYS_FAILED: "its decays never fit. A particle is too light for all of its channels at the mass that "
    "its parent leaves it, or the event has more than 1,000 particles",
    TIMES_FAILED: "the rate of its two B decays is zero or tiny at all times, as for a mixed pair with "
    "Δm near 0 (a decay file gives Δm in 1/s), or for two equal CP states without CP violation",
    PRIMARIES_FAILED: "Pythia made a hadron that the decay table lacks, or hadrons too heavy for the beams",
}


def failure_cause(status: int) -> str:
    return _CAUSES[status]
