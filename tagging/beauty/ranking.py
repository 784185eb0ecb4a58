"""The tree tagger's inputs: the rest of the event's tracks of each charge, ranked by kind and momentum.

The event is described once from each track that can tag it, its seed. Charges and angles are counted from the
seed's, and the trees give the seed's vote for a flavour of its own sign. The votes add up to the event's
log-odds, so an event and its charge conjugate get exactly opposite tags.
"""

import math
from typing import NamedTuple

import numpy as np

from y4s.core.jit import inlined, kernel
from y4s.core.maths.fourvector import (
    add,
    dot,
    minkowski,
    momentum_of,
    norm,
    scaled,
    spatial,
    subtract,
)
from y4s.core.records import Integers, Jagged, Record, Records
from y4s.tagging.beauty.rest import B_ENERGY, ELECTRON, KAON, MUON, PHOTON, PION, PROTON, thrust_axis
from y4s.tagging.trees import Inputs, Votes

OF_EVENT = (
    *("visible_e", "missing_p", "missing_mass2", "missing_cos_theta"),
    *("n_tracks", "n_kaons", "n_far", "far_p", "n_photons", "photon_e"),
)
OF_SEED = ("kind", "p", "p_lab", "miss", "significance", "cos_missing", "cos_thrust", "others_mass2")
# Sums over the other tracks and photons. "Ahead" is the seed's hemisphere.
AROUND_SEED = (
    *("charge", "kaon_charge", "pion_charge", "far_charge", "displaced_charge", "momentum_charge"),
    *(
        "charge_flow",
        "ahead_e",
        "ahead_mass2",
        "behind_mass2",
        "photons_ahead",
        "photons_near",
        "photons_opposite",
    ),
)
# A slot takes the fastest other track of its kind, or the slowest of the slow pions.
SLOTS = ("lepton", "kaon", "proton", "like_pion", "unlike_pion", "like_slow_pion", "unlike_slow_pion")
PER_SLOT = ("charged_p", "cos_seed", "pair_mass2")
OF_SLOTS = tuple(f"{slot}_{name}" for slot in SLOTS for name in PER_SLOT)
# These come last, as the trees of formats 1 and 2 do not read them.
BY_LIKELIHOODS = (
    *("electron", "muon", "pion", "kaon", "proton", "stray"),
    *("likely_lepton_charge", "likely_kaon_charge"),
)
VARIABLES = (*OF_EVENT, *OF_SEED, *AROUND_SEED, *OF_SLOTS, *BY_LIKELIHOODS)

_SEED_ROW = len(OF_EVENT)
_AROUND_ROW = _SEED_ROW + len(OF_SEED)
_SLOT_ROW, _N_VARIABLES = _AROUND_ROW + len(AROUND_SEED), len(VARIABLES)
_LIKELIHOOD_ROW = _SLOT_ROW + len(OF_SLOTS)
_SLOW = 0.25  # GeV in the cms; a D*'s pion is slower
_FAST_SEEDS = 2  # the fastest tracks are seeds; so are slow pions, and all that are no pions
_CONE = 0.7  # a cosine
_B_AT_REST = B_ENERGY, 0.0, 0.0, 0.0
_TINY = 1e-9  # GeV


class Seeds(NamedTuple):
    inputs: Inputs  # VARIABLES, with a column for each seed
    votes: Votes


def find_seeds(rest: Jagged) -> Seeds:
    most = int(np.count_nonzero(rest.rows["charge"]))
    inputs, (event, charge) = np.empty((_N_VARIABLES, most), np.float32), np.empty((2, most), np.int64)
    count = _fill(*rest, inputs, event, charge)
    return Seeds(inputs[:, :count], Votes(event[:count], charge[:count], rest.n_events))


@inlined
def _tags(row: Record) -> bool:
    """A far track is mostly a K_S daughter, whose charge means nothing; but a Λ's proton tags."""
    return row.near or row.kind == PROTON


@inlined
def _rank(row: Record, seed: Record, cosine: float, inputs: Inputs, column: int) -> None:
    """Put a track in its slot, unless a better one is there. They come fastest first."""
    like, slow = row.charge * seed.charge, row.kind == PION and row.p < _SLOW
    if row.kind == PION:
        slot = (5 if slow else 3) + (1 if like < 0 else 0)
    else:
        slot = 0 if row.kind <= MUON else 1 if row.kind == KAON else 2
    at, pair = _SLOT_ROW + 3 * slot, add(momentum_of(row), momentum_of(seed))
    if slow or math.isnan(inputs[at, column]):
        for k, value in enumerate((like * row.p, cosine, minkowski(pair, pair))):  # PER_SLOT
            inputs[at + k, column] = value


@inlined
def _surroundings(rows: Records, s: int, inputs: Inputs, column: int) -> None:
    """Fill AROUND_SEED and the slots for the seed `rows[s]`."""
    seed = rows[s]
    ahead, behind = momentum_of(seed), (0.0, 0.0, 0.0, 0.0)
    axis = scaled(spatial(ahead), 1.0 / seed.p)
    charge = kaons = pions = far = displaced = by_momentum = flow = light_ahead = near = opposite = 0.0
    for variable in range(_SLOT_ROW, _LIKELIHOOD_ROW):
        inputs[variable, column] = math.nan
    for i in range(len(rows)):
        if i == s:
            continue
        row, p = rows[i], momentum_of(rows[i])
        like, cosine = float(row.charge * seed.charge), dot(spatial(p), axis) / row.p
        ahead, behind = (add(ahead, p), behind) if cosine > 0.0 else (ahead, add(behind, p))
        if row.kind == PHOTON:
            light_ahead += row.e * (cosine > 0.0)
            near += row.e * (cosine > _CONE)
            opposite += row.e * (cosine < -_CONE)
        elif _tags(row):
            charge, by_momentum, flow = (
                charge + like,
                by_momentum + like * row.p,
                flow + like * row.p * cosine,
            )
            kaons += like * (row.kind == KAON)
            pions += like * (row.kind == PION and row.p >= _SLOW)
            displaced += like * min(max(row.significance - 1.5, 0.0), 3.0)
            _rank(row, seed, cosine, inputs, column)
        else:
            far += like
    values = (
        charge, kaons, pions, far, displaced, by_momentum,
        flow, ahead[0], minkowski(ahead, ahead), minkowski(behind, behind), light_ahead, near, opposite,
    )  # fmt: skip
    for k in range(_SLOT_ROW - _AROUND_ROW):
        inputs[_AROUND_ROW + k, column] = values[k]


@inlined
def _likelihoods(tracks: Records, s: int, inputs: Inputs, column: int) -> None:
    """Fill BY_LIKELIHOODS for the seed `tracks[s]`."""
    seed, leptons, kaons = tracks[s], 0.0, 0.0
    for i in range(len(tracks)):
        chances, like = (
            tracks[i].chances,
            np.float64(tracks[i].charge * seed.charge * tracks[i].near * (i != s)),
        )
        leptons += like * tracks[i].p * (chances[ELECTRON] + chances[MUON])
        kaons += like * chances[KAON]
    for kind in range(PHOTON):
        inputs[_LIKELIHOOD_ROW + kind, column] = seed.chances[kind]
    for k, value in enumerate((1.0 * seed.stray, leptons, kaons)):
        inputs[_LIKELIHOOD_ROW + PHOTON + k, column] = value


@kernel
def _fill(all_rows: Records, offsets: Integers, inputs: Inputs, events: Integers, charges: Integers) -> int:
    """Returns the number of seeds."""
    count = 0
    for event in range(len(offsets) - 1):
        rows = all_rows[offsets[event] : offsets[event + 1]]
        visible, n_tracks = (0.0, 0.0, 0.0, 0.0), 0
        n_kaons = n_far = far_p = photon_e = 0.0
        for i in range(len(rows)):
            row, visible = rows[i], add(visible, momentum_of(rows[i]))
            if row.kind == PHOTON:
                photon_e += row.e
            else:
                n_tracks, n_kaons = n_tracks + 1, n_kaons + (row.kind == KAON)
                n_far, far_p = (n_far, far_p) if _tags(row) else (n_far + 1.0, far_p + row.p)
        if n_tracks == n_far:
            continue
        missing, missing_p = subtract(_B_AT_REST, visible), norm(spatial(visible)) + _TINY
        thrust = thrust_axis(rows)
        thrust = scaled(thrust, 1.0 / norm(thrust))

        for s in range(n_tracks):
            seed, own = rows[s], momentum_of(rows[s])
            if not (_tags(seed) and (s < _FAST_SEEDS or seed.kind != PION or seed.p < _SLOW)):
                continue
            axis, others = scaled(spatial(own), 1.0 / seed.p), subtract(visible, own)
            values = (
                visible[0], missing_p, minkowski(missing, missing), missing[3] / missing_p,
                float(n_tracks), n_kaons, n_far, far_p, float(len(rows) - n_tracks), photon_e,
                float(seed.kind), seed.p, norm((seed.lab[0], seed.lab[1], seed.lab[2])), seed.miss,
                seed.significance, dot(axis, spatial(missing)) / missing_p, abs(dot(axis, thrust)),
                minkowski(others, others),
            )  # fmt: skip
            for variable in range(_AROUND_ROW):
                inputs[variable, count] = values[variable]
            _surroundings(rows, s, inputs, count)
            _likelihoods(rows[:n_tracks], s, inputs, count)
            events[count], charges[count] = event, seed.charge
            count += 1
    return count
