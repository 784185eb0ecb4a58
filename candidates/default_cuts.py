"""The cuts of a selection that is derived from a decay file. They are usual ones, optimised for no decay."""

import math
from collections.abc import Sequence
from typing import Any

from y4s.candidates.nodes import WEAK_DECAYS
from y4s.candidates.selection import Species
from y4s.core.candidates import INVISIBLE, KLONG, PHOTON, SHORT_LIVED, TRACK
from y4s.core.maths.fourvector import breakup_momentum

Keys = dict[str, Any]  # of a table or a channel

_PROMPT = {"max_dr": 2.0, "max_dz": 4.0}
_PID: dict[int, Keys] = {
    11: {"min_pid": 0.3},
    13: {"min_pid": 0.3},
    321: {"min_pid": 0.3, "pid_against": ["pi"]},
    2212: {"min_pid": 0.3, "pid_against": ["pi", "K"]},
}
_V0_VERTEX, _V0_FLIGHT = {"max_chi2": 50.0}, {"min_flight_significance": 3.0, "min_cos_pointing": 0.99}
# GeV below and above the mass, by the particle's code and its first daughter's. Electrons radiate.
_WINDOWS = {
    (111, 22): (0.017, 0.013),
    (221, 22): (0.045, 0.030),
    (310, 211): (0.015, 0.015),
    (310, 111): (0.080, 0.040),
    **{(psi, 13): (0.060, 0.036) for psi in (443, 100443)},
    **{(psi, 11): (0.150, 0.036) for psi in (443, 100443)},
}
CONTINUUM, CHARM_SIGNAL = {"max_r2": 0.5}, {"min_p_cms": 2.5}


def is_strange(species: Species) -> bool:
    return abs(species.pdg) in WEAK_DECAYS and (species.pdg == 310 or abs(species.pdg) // 1000 == 3)


def leaf_cuts(
    species: Species, mother: Species, sisters: Sequence[Species], is_displaced: bool
) -> tuple[str, Keys]:
    """The label and the cuts of a particle's list. `sisters` are its mother's other daughters."""
    keys: Keys = {}
    label = ""
    if species.kind == TRACK:
        label = "displaced" if is_displaced else "slow" if abs(mother.pdg) == 413 else ""
        keys = _PID.get(abs(species.pdg), {}) | ({} if label else _PROMPT)
    elif species.kind == PHOTON:
        label, keys = ("", {"min_p": 0.05}) if mother.pdg == 111 else ("hard", {"min_p": 0.1})
    fast = keys and momentum_cut(species, mother, sisters)
    return ("fast", keys | fast) if fast else (label, keys)


def momentum_cut(species: Species, mother: Species, sisters: Sequence[Species]) -> Keys:
    """For one of a B's two daughters: what any candidate in the window passes. It only saves time."""
    if not (mother.is_b and len(sisters) == 1):
        return {}
    own, other = (each.mass + _natural_window(each) for each in (species, sisters[0]))
    p = breakup_momentum(mother.mass, own, other)
    least = round(p - 0.2 * math.hypot(p, own) - 0.3, 1)
    return {"min_p_cms": least} if least > 1.0 else {}


def _natural_window(species: Species) -> float:
    return min(2.0 * species.width, max(species.width, 0.15))


def decay_cuts(
    species: Species, daughters: Sequence[Species], has_photons: Sequence[bool], is_displaced: bool
) -> Keys:
    """`has_photons` is for each daughter. What descends from a K_S or a hyperon `is_displaced`."""
    masses = [each.mass for each in daughters]
    core = masses.index(max(masses))
    # The error of such a daughter's mass cancels in the difference.
    is_cascade = daughters[core].kind == SHORT_LIVED and masses[core] > max(1.0, 0.8 * species.mass)
    is_neutral = any(has for i, has in enumerate(has_photons) if not (is_cascade and i == core))
    three_sigma = 0.002 + 0.014 * math.sqrt(max(species.mass - sum(masses), 0.0)) + 0.01 * is_displaced
    scales = (3.0, 2.0) if is_neutral else (1.0, 1.0)
    general = [math.hypot(_natural_window(species), scale * three_sigma) for scale in scales]
    below, above = _WINDOWS.get((abs(species.pdg), abs(daughters[0].pdg)), general)
    is_light = is_displaced and is_neutral  # its photons are seen from the origin
    centre = species.mass - masses[core] * is_cascade
    window = [round(centre - below - 0.025 * is_light, 4), round(centre + above, 4)]
    keys: Keys = {"mass_difference" if is_cascade else "mass": window}
    if is_strange(species) and [each.kind for each in daughters] == [TRACK, TRACK]:
        keys |= _V0_VERTEX if is_displaced else _V0_VERTEX | _V0_FLIGHT
    return keys | ({"mass_constraint": False} if is_light else {})


def regions(channels: Sequence[Sequence[Species]], has_photons: bool) -> tuple[Keys, Keys]:
    """The window and the signal region of a B with these channels."""
    kinds = {each.kind for daughters in channels for each in daughters}
    if INVISIBLE in kinds:
        return {"cos_theta_by": [-1.1, 1.1]}, {}
    if KLONG in kinds:
        return {"delta_e": [-0.02, 0.08]}, {"delta_e": [-0.01, 0.01]}
    # Photons lose energy, and those that carry half the B's lose most.
    if any(each.pdg in (22, 111, 221) for pair in channels if len(pair) == 2 for each in pair):
        window, peak = [-0.3, 0.3], [-0.15, 0.1]
    else:
        window, peak = [-0.2, 0.2], [-0.08, 0.06] if has_photons else [-0.05, 0.05]
    return {"mbc": [5.2, 5.3], "delta_e": window}, {"mbc": [5.27, 5.29], "delta_e": peak}
