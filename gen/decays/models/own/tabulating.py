"""What a line with a user's model needs before any event: its spin states, its maximum and its overlaps."""

import contextlib
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from y4s.core.errors import InputError
from y4s.core.jit.callbacks import RAISED
from y4s.core.maths.fourvector import boost_from
from y4s.core.records import PARTICLE, Floats, Records
from y4s.gen.decay_table import Channel, Species
from y4s.gen.decays import layout
from y4s.gen.decays.curves import Store
from y4s.gen.decays.lineshape import momentum
from y4s.gen.decays.models.helicity import helicities
from y4s.gen.decays.models.own.definition import loaded_model
from y4s.gen.decays.models.own.drawing import ROUNDING, evaluate
from y4s.gen.decays.models.partial_waves import Complexes, Parts, orthonormal_parts
from y4s.gen.decays.spin import spin_of
from y4s.gen.settings import ModelDescription

Ranges = tuple[tuple[float, float], ...]  # of the masses: the parent's, then the daughters'
_BATCH = 2**14  # points
_MARGIN = 1.1
_MOST_PEAKED = 10**6  # the limit of a maximum over its mean
_PATIENCE = 1000  # a decay may take this many times the mean number of tries; a cut may leave it no room
_CLIMBERS, _STEPS, _ROUNDS = 64, 32, 40  # in the search for the maximum: points, tries for each, and rounds
_OVERLAP_ERROR, _SAME_OVERLAP, _MOST_OVERLAP_POINTS = 1e-3, 5e-3, 2**23
BROAD = 0.005  # GeV; from this width on, a particle's mass matters to the dynamics


def spin_states(line: Channel, parent: Species, daughters: list[Species]) -> list[tuple[int, ...]]:
    """For each amplitude in turn, J − m of the parent and then of each daughter.

    Two daughters have HELAMP's order, and m along z. More have m along their own directions.
    """
    assert line.own is not None
    if not (line.own.amplitudes or line.own.time_dependent):
        return [(0,) * (1 + len(daughters))]
    spins = [particle.two_spin for particle in (parent, *daughters)]
    lists = [helicities(daughter) for daughter in daughters]
    lists.insert(0, list(range(parent.two_spin, -parent.two_spin - 1, -2)))
    if math.prod(map(len, lists)) > 100 * layout.MAX_TERMS:
        return [()] * (layout.MAX_TERMS + 1)
    if line.is_mirrored:
        lists = [each[::-1] for each in lists]
    rows = list(itertools.product(*lists))
    if len(daughters) == 2:
        rows = [(a - b, a, -b) for a, b in itertools.product(*lists[1:]) if abs(a - b) <= parent.two_spin]
    return [tuple((spin - m) // 2 for spin, m in zip(spins, row, strict=True)) for row in rows]


def fault_of(name: str, n_values: int, count: int, rate: float) -> str:
    """What is wrong with a model's answer."""
    if count == RAISED:
        return f"the model {name} raised an exception, such as for an index beyond `p` or `args`"
    if count != n_values:
        return f"the model {name} returned {count} numbers where these particles need {n_values}"
    if rate < 0:
        return f"the model {name} returned a negative weight, {rate:.3g}"
    return f"the model {name} returned NaN, infinity, or a complex number in place of a weight"


def _phase_space(ranges: Ranges, u: Floats) -> tuple[Records, Floats]:
    """The daughters and the density of phase space, at points of a unit cube with 4n − 2 dimensions."""
    n, column = len(ranges) - 1, iter(u.T)
    points, density = np.zeros((len(u), n), PARTICLE), np.ones(len(u))
    lows = [low for low, _ in ranges[1:]]
    least = max(ranges[0][0], sum(lows) + 1e-6)
    outer = least + next(column) * (ranges[0][1] - least)
    spare, masses = outer - sum(lows), []
    for low, high in ranges[1:]:
        masses.append(low + next(column) * np.minimum(high - low, 0.999 * spare))
        spare = spare - (masses[-1] - low)
    frame: Any = (outer, *np.zeros((3, len(u))))
    for i in range(n - 1):  # daughter i leaves the others, whose mass is `inner`
        cosine, phi, least_inner = 2 * next(column) - 1, 2 * np.pi * next(column), sum(masses[i + 1 :])
        span = outer - masses[i] - least_inner
        inner = least_inner + (next(column) * span if i < n - 2 else 0.0)
        k, sine = momentum(outer, masses[i], inner), np.sqrt(1 - cosine**2)
        at_rest: Any = np.hypot(k, masses[i]), k * sine * np.cos(phi), k * sine * np.sin(phi), k * cosine
        own = boost_from(at_rest, frame, outer)
        frame, outer = tuple(np.subtract(frame, own)), inner
        density *= k * (span if i < n - 2 else 1.0)
        for name, mine, others in zip(("e", "px", "py", "pz"), own, frame, strict=True):
            points[name][:, i], points[name][:, i + 1] = mine, others
    return points, density


class _Line(NamedTuple):
    """All that a line's rate depends on."""

    model: ModelDescription
    arguments: tuple[float, ...]
    n_terms: int

    @property
    def n_values(self) -> int:
        return self.n_terms * (1 + self.model.time_dependent)

    @property
    def is_weight(self) -> bool:
        return not (self.model.amplitudes or self.model.time_dependent)

    def values(self, ranges: Ranges, u: Floats, strict: bool = True) -> tuple[Complexes, Floats]:
        """By point, flavour and term; and the density of phase space.

        A wrong value raises ValueError, or without `strict` counts as zero.
        """
        (points, density), row = _phase_space(ranges, u), np.zeros(1, layout.OWN_MODEL)
        row["address"], row["n_arguments"] = loaded_model(self.model).address(), len(self.arguments)
        vectors, counts = np.zeros((*points.shape, 4)), np.zeros(len(u), np.int64)
        values = np.zeros((len(u), self.n_values), complex)
        evaluate(row, arguments := np.array(self.arguments, float), points, vectors, values, counts)
        if tuple(arguments) != self.arguments:
            raise ValueError(f"the model {self.model.name} writes into `args`. Let it change a copy")
        with np.errstate(all="ignore"):
            rates = (np.abs(values) ** 2).sum(axis=1)
        if self.is_weight:
            rates = np.where(values[:, 0].imag == 0, values[:, 0].real, np.nan)
        is_wrong = (counts != self.n_values) | ~np.isfinite(rates)
        is_wrong |= rates < -ROUNDING * rates[~is_wrong].max(initial=0.0)
        values[is_wrong] = 0.0
        for i in np.flatnonzero(is_wrong & strict)[:1]:
            fault = fault_of(self.model.name, self.n_values, counts[i], rates[i])
            raise ValueError(f"{fault}, at p = {vectors[i].round(6).tolist()}")
        return values.reshape(len(u), -1, self.n_terms), density


@functools.lru_cache(maxsize=64)
def _overlaps(line: _Line, masses: tuple[float, ...]) -> Complexes:
    """Those of the B⁰'s and the B̄⁰'s amplitudes, which eight Sobol sequences integrate."""
    from scipy.stats import qmc  # slow to import

    ranges, sums = tuple((mass, mass) for mass in masses), np.zeros((8, 2, 2), complex)
    sequences = [qmc.Sobol(4 * len(masses) - 6, seed=seed) for seed in range(len(sums))]
    for _ in range(_MOST_OVERLAP_POINTS // _BATCH // len(sums)):
        for total, sequence in zip(sums, sequences, strict=True):
            values, density = line.values(ranges, sequence.random(_BATCH).clip(1e-9))
            total += np.einsum("p,pit,pjt->ij", density, values.conj(), values)
        if not (size := np.trace(sums.mean(axis=0)).real):
            raise ValueError(f"all amplitudes of the model {line.model.name} are zero")
        if sums.std(axis=0).max() / math.sqrt(len(sums) - 1) < _OVERLAP_ERROR * size:
            return sums.mean(axis=0) / size
    raise ValueError(f"the amplitudes of the model {line.model.name} have peaks too narrow to integrate")


def _line(line: Channel, parent: Species, daughters: list[Species]) -> _Line:
    assert line.own is not None
    return _Line(line.own, line.arguments, len(spin_states(line, parent, daughters)))


def parts_of(line: Channel, parent: Species, daughters: list[Species]) -> Parts:
    """Of a time-dependent model, at the particles' pole masses."""
    masses = tuple(particle.mass for particle in (parent, *daughters))
    if masses[0] <= sum(masses[1:]):
        raise ValueError("a time-dependent model needs daughters whose pole masses fit")
    return orthonormal_parts(_overlaps(_line(line, parent, daughters), masses))


def approximation_of(line: Channel, parent: Species, daughters: list[Species]) -> str | None:
    """A broad daughter gets its mass before the model is asked. What of the model is lost by that."""
    own, masses = _line(line, parent, daughters), np.array([each.mass for each in (parent, *daughters)])
    broad = [(place, each.width) for place, each in enumerate(daughters, 1) if each.width > BROAD]
    if broad and own.is_weight and len(daughters) == 2:
        return "phase space, since a weight does not change a broad daughter's line shape"
    for (place, width), side in itertools.product(broad * own.model.time_dependent, (-1, 1)):
        moved = masses + side * min(width, masses[place] / 2) * (np.arange(len(masses)) == place)
        if max(moved[1:].sum(), masses[1:].sum()) < parent.mass:
            with contextlib.suppress(ValueError):  # a fault is reported when the line is tabulated
                at_pole, beside = (_overlaps(own, tuple(each)) for each in (masses, moved))
                if abs(beside - at_pole).max() > _SAME_OVERLAP:
                    return "the time dependence at its broad daughters' pole masses, for all their masses"
    return None


@functools.lru_cache(maxsize=64)
def _largest(line: _Line, ranges: Ranges, basis: tuple[complex, ...]) -> tuple[float, int]:
    """The maximum, and the limit of tries. The best of many random points climb, by steps of every size."""
    rng, dimensions = np.random.default_rng(0), 4 * len(ranges) - 6

    def rates(u: Floats, strict: bool) -> tuple[Floats, Floats]:
        values, density = line.values(ranges, u, strict)
        if line.is_weight:
            return values[:, 0, 0].real, density
        parts = np.einsum("pft,fi->pit", values, np.reshape(basis, (2, 2))[: values.shape[1]])
        return (np.abs(parts) ** 2).sum(axis=(1, 2)), density

    probes = np.random.default_rng(1).random((_CLIMBERS, dimensions))
    if not np.array_equal(line.values(ranges, probes)[0], line.values(ranges, probes)[0]):
        raise ValueError(
            f"the model {line.model.name} gives two results for one point, so no seed fixes its events. "
            "It must not draw random numbers"
        )
    best, heights, means = np.zeros((0, dimensions)), np.zeros(0), []
    for _ in range(math.ceil(line.model.search_points / _BATCH)):
        found, density = rates(u := rng.random((_BATCH, dimensions)), True)
        means.append(np.average(found, weights=density))
        best, heights = np.concatenate([best, u]), np.concatenate([heights, found])
        kept = np.argsort(heights)[-_CLIMBERS:]
        best, heights = best[kept], heights[kept]
    for _ in range(_ROUNDS):
        steps = rng.normal(size=(_STEPS, *best.shape)) * np.geomspace(1e-4, 0.3, _STEPS)[:, None, None]
        steps[0] = 0.0
        tried = np.clip(best + steps, 1e-6, 1 - 1e-6)
        # They reach corners, with all momenta in one line, where no event gets and a formula may fail.
        found = rates(tried.reshape(-1, dimensions), False)[0].reshape(_STEPS, -1)
        best, heights = tried[found.argmax(axis=0), np.arange(_CLIMBERS)], found.max(axis=0)
    if heights.max() <= 0:
        raise ValueError(f"the model {line.model.name} is zero wherever it was tried")
    if len(ranges) > 3 and heights.max() > np.mean(means) * _MOST_PEAKED:
        raise ValueError(
            f"the maximum of the model {line.model.name} is over {_MOST_PEAKED:,} times its mean. "
            "Cut off any pole, and give a very narrow resonance a decay of its own"
        )
    return _MARGIN * float(heights.max()), int(
        min(_PATIENCE * heights.max() / np.mean(means), 100 * _MOST_PEAKED)
    )


def tabulate(
    store: Store, line: Channel, parent: Species, daughters: list[Species], floors: Sequence[float]
) -> int:
    """The line's row of `own_models`, without the address, which differs in each process."""
    own = _line(line, parent, daughters)
    ranges = tuple(
        (min(max(each.mass_min, floor), each.mass_max), each.mass_max)
        if each.width
        else (each.mass, each.mass)
        for each, floor in zip((parent, *daughters), (0.0, *floors), strict=True)
    )
    basis = parts_of(line, parent, daughters).basis if own.model.time_dependent else np.diag([1 + 0j, 0j])
    terms = [  # a reflection takes |m⟩ to (−1)^(J − m) |−m⟩
        (
            (-1) ** (sum(row) * line.is_mirrored),
            row[0],
            sum(itertools.starmap(spin_of, enumerate(row[1:]))),
            False,
        )
        for row in spin_states(line, parent, daughters)
    ]
    row = np.zeros(1, layout.OWN_MODEL)
    row["name"][0, : len(own.model.name)] = list(own.model.name.encode())
    row["first_argument"], row["n_arguments"] = store.extend("numbers", line.arguments), len(line.arguments)
    row["first_term"], row["n_terms"] = store.add("helicity_terms", *terms), own.n_terms
    row["n_values"], row["is_weight"], row["is_mirrored"] = own.n_values, own.is_weight, line.is_mirrored
    row["basis"], (row["largest"], row["tries"]) = basis, _largest(own, ranges, tuple(basis.ravel()))
    return store.extend("own_models", row)


def name_of(row: Any) -> str:
    return str(row["name"].tobytes().rstrip(b"\0").decode())


def with_addresses(rows: Records, models: Sequence[ModelDescription]) -> Records:
    addresses = {model.name: loaded_model(model).address() for model in models if len(rows)}
    filled = rows.copy()
    filled["address"] = [addresses[name_of(row)] for row in rows]
    return filled


def police(rows: Records, work: Any, tolerated: float) -> None:
    """After some events: raise InputError if a model gave a wrong value, or was far above its maximum."""
    if work["faulty_model"]:
        row = rows[work["faulty_model"] - 1]
        fault = fault_of(name_of(row), row["n_values"], work["faulty_count"], work["faulty_rate"])
        seen = work["vectors"][work["vectors"].any(axis=1)]
        raise InputError(f"While generating, {fault}, at p = {seen.round(6).tolist()}.")
    if work["excess"] > tolerated:
        raise InputError(
            f"The model {name_of(rows[work['exceeded_model']])} has a peak that the search for its maximum "
            "missed, so its events would be wrong. Raise search_points in its decorator."
        )
