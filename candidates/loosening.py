"""A selection with wider cuts, for a rare decay whose continuum gives too few candidates to train on."""

from dataclasses import replace

from y4s.candidates.cuts import DecayCuts, NoCuts, Region, TrackCuts
from y4s.candidates.selection import Selection

_WINDOW = Region(mbc=(4.9, 5.3), delta_e=(-0.6, 0.6), cos_theta_by=(-5.0, 5.0))
_SLOWER = 0.6  # the factor on a rebuilt particle's least momentum
_NO_FLIGHT = dict.fromkeys(("min_flight", "min_flight_significance", "min_cos_pointing"))


def loosened(selection: Selection, step: int) -> Selection:
    """Step 1 widens the B's window, and lowers the momenta that follow from it. Step 2 also drops the cuts on
    identification and flight, and each further step doubles the mass windows. The shape of the rest of the
    event hardly depends on these."""

    def leaf(cuts: NoCuts) -> NoCuts:
        return cuts.model_copy(update={"min_pid": 0.0}) if isinstance(cuts, TrackCuts) and step > 1 else cuts

    def decay(cuts: DecayCuts) -> DecayCuts:
        windows = {
            name: _widened(getattr(cuts, name), 2.0 ** (step - 2)) for name in ("mass", "mass_difference")
        }
        slower = {"min_p_cms": _SLOWER * cuts.min_p_cms}
        return cuts.model_copy(update=slower | _NO_FLIGHT | windows if step > 1 else slower)

    if step == 0:
        return selection
    lists = {
        name: entry._replace(
            cuts=leaf(entry.cuts), channels=tuple(c._replace(cuts=decay(c.cuts)) for c in entry.channels)
        )
        for name, entry in selection.lists.items()
    }
    return replace(selection, options=selection.options.model_copy(update={"window": _WINDOW}), lists=lists)


def _widened(window: tuple[float, float] | None, factor: float) -> tuple[float, float] | None:
    if window is None:
        return None
    more = 0.5 * (factor - 1.0) * (window[1] - window[0])
    return window[0] - more, window[1] + more
