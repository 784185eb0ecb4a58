"""The text of a selection with default cuts, from the tree of a decay file's signal."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from y4s.candidates.nodes import WEAK_DECAYS
from y4s.candidates.selection import B_MESONS, MAX_DAUGHTERS, Particles, conjugated, particle_of
from y4s.core.candidates import INVISIBLE, KLONG, PHOTON, SHORT_LIVED, TRACK
from y4s.core.errors import InputError

Keys = dict[str, Any]
Line = tuple[str, ...]


class Decaying(NamedTuple):
    """An entry of a decay table."""

    particle: str  # the name behind an alias
    is_forced: bool  # the user's file gives its decays
    channels: Sequence[tuple[float, Line]]  # fractions and daughters


# What analyses take of a particle that is left to the master table. Others get their largest channels.
_USUAL = {
    "pi0": ["gamma gamma"],
    "eta": ["gamma gamma", "pi+ pi- pi0"],
    "K0": ["K_S0"],
    "K_S0": ["pi+ pi-"],
    "J/psi": ["e+ e-", "mu+ mu-"],
    "psi(2S)": ["e+ e-", "mu+ mu-", "J/psi pi+ pi-"],
    "D0": ["K- pi+", "K- pi+ pi0", "K- pi+ pi+ pi-"],
    "D+": ["K- pi+ pi+"],
    "D_s+": ["phi pi+"],
    "D*+": ["D0 pi+"],
    "phi": ["K+ K-"],
    "Lambda0": ["p+ pi-"],
    "Lambda_c+": ["p+ K- pi+"],
}
_LEAST_SHARE, _MOST_CHANNELS = 0.15, 3
_DEEPEST = 8

_PROMPT = {"max_dr": 2.0, "max_dz": 4.0}
_PID: dict[int, Keys] = {
    11: {"min_pid": 0.3},
    13: {"min_pid": 0.3},
    321: {"min_pid": 0.3, "pid_against": ["pi"]},
    2212: {"min_pid": 0.3, "pid_against": ["pi", "K"]},
}
_DISPLACED = {"max_chi2": 50.0, "min_flight_significance": 3.0, "min_cos_pointing": 0.99}
# GeV below and above the mass, by the particle's code and its first daughter's. Electrons radiate.
_WINDOWS = {
    (111, 22): (0.017, 0.013),
    (221, 22): (0.045, 0.030),
    (310, 211): (0.015, 0.015),
    (310, 111): (0.080, 0.040),
    **{(psi, 13): (0.060, 0.036) for psi in (443, 100443)},
    **{(psi, 11): (0.150, 0.036) for psi in (443, 100443)},
}


class _Unusable(Exception):
    """Says why a particle or a channel cannot be rebuilt."""


def derive_selection(signals: Sequence[str], decays: Mapping[str, Decaying], particles: Particles) -> str:
    """`signals` are keys of `decays`. Raises InputError if none of their channels can be rebuilt."""
    writer = _Writer(decays, particles)
    tops: dict[str, list[Line]] = {}
    for signal in sorted(signals, key=lambda name: particles[decays[name].particle].pdg < 0):
        name, lines = decays[signal].particle, writer.lines_of(signal, ())
        if particles[name].pdg < 0:
            name, lines = particles[name].conjugate, [conjugated(line, particles) for line in lines]
        known = tops.setdefault(name, [])
        for line in lines:
            if not any(sorted(each) in map(sorted, known) for each in (line, conjugated(line, particles))):
                known.append(line)
    if not (tops := {name: lines for name, lines in tops.items() if lines}):
        raise InputError(f"no channel of its signal can be rebuilt: {'; '.join(list(writer.left_out)[:3])}.")
    return writer.text(tops)


class _Writer:
    def __init__(self, decays: Mapping[str, Decaying], particles: Particles) -> None:
        self._decays, self._particles = decays, particles
        self._tables: dict[str, Keys] = {}
        self._neutral: dict[str, bool] = {}  # whether a list can hold photons
        self.left_out: dict[str, None] = {}

    def lines_of(self, name: str, above: Line) -> list[Line]:
        """A particle's channels, as names of lists."""
        entry, lines = self._decays[name], []
        for daughters in self._channels(entry):
            try:
                lines += self._lines(daughters, (*above, entry.particle))
            except _Unusable as reason:
                if entry.is_forced:
                    self.left_out[f"{entry.particle} -> {' '.join(daughters)}, as {reason}"] = None
        distinct = list({tuple(sorted(line)): line for line in lines}.values())
        return distinct if entry.is_forced else distinct[:_MOST_CHANNELS]

    def _channels(self, entry: Decaying) -> list[Line]:
        other = self._particles[entry.particle].conjugate
        if entry.is_forced:
            return [daughters for fraction, daughters in entry.channels if fraction > 0]
        if entry.particle in _USUAL:
            return [tuple(line.split()) for line in _USUAL[entry.particle]]
        if other in _USUAL:
            return [conjugated(line.split(), self._particles) for line in _USUAL[other]]
        largest = sorted(entry.channels, key=lambda channel: -channel[0])
        return [daughters for fraction, daughters in largest if fraction >= _LEAST_SHARE * largest[0][0]][:20]

    def _lines(self, daughters: Line, above: Line) -> list[Line]:
        if len(above) > _DEEPEST or len(daughters) > MAX_DAUGHTERS:
            raise _Unusable("its tree is too large")
        for i, name in enumerate(daughters):  # a K0 is a K_S or a K_L under another name
            entry = self._decays[name]
            if entry.particle not in self._particles:
                raise _Unusable(f"{name} is no particle of the PDG")
            others = self._channels(entry) if self._particles[entry.particle].kind == SHORT_LIVED else []
            if others and all(len(other) == 1 for other in others):
                lines, reasons = [], []
                for other in others:
                    try:
                        lines += self._lines((*daughters[:i], *other, *daughters[i + 1 :]), above)
                    except _Unusable as reason:
                        reasons.append(reason)
                if not lines:
                    raise reasons[0]
                return lines
        species = [self._particles[self._decays[name].particle] for name in daughters]
        mother = self._particles[above[-1]]
        if len(daughters) < 2 or any(abs(each.pdg) < 9 or each.pdg == 21 for each in species):
            raise _Unusable("it names no two hadrons, leptons or photons")
        if sum(each.kind in (KLONG, INVISIBLE) for each in species) > (abs(mother.pdg) in B_MESONS):
            raise _Unusable("only one K_L or neutrino can be missing, and that a daughter of the B itself")
        is_pair = len(above) == 1 and len(daughters) == 2 and abs(mother.pdg) in B_MESONS
        least = (
            _least_momenta(mother.mass, *(each.mass for each in species)) if is_pair else [0.0] * len(species)
        )
        return [tuple(self._list(name, above, p) for name, p in zip(daughters, least, strict=True))]

    def _list(self, name: str, above: Line, min_p_cms: float) -> str:
        """The name of a list for this daughter. One with other cuts than its namesake gets a label."""
        particle = self._decays[name].particle
        species, mother = self._particles[particle], self._particles[above[-1]]
        is_displaced = any(_is_strange(self._particles[each].pdg) for each in above)
        keys: Keys = {}
        label, neutral = "", species.kind == PHOTON
        if species.kind == TRACK:
            label = "displaced" if is_displaced else "slow" if abs(mother.pdg) == 413 else ""
            keys = _PID.get(abs(species.pdg), {}) | ({} if label else _PROMPT)
        elif species.kind == PHOTON:
            keys, label = ({"min_p": 0.05}, "") if mother.pdg == 111 else ({"min_p": 0.1}, "hard")
        elif species.kind == SHORT_LIVED:
            if not (lines := self.lines_of(name, above)):
                raise _Unusable(f"no decay of {particle} can be rebuilt")
            keys = _with_shared_cuts(lines, [self._cuts(particle, line, is_displaced) for line in lines])
            neutral = any(self._neutral[each] for line in lines for each in line)
        if min_p_cms > 1.0 and species.kind in (TRACK, PHOTON):
            keys, label = keys | {"min_p_cms": min_p_cms}, "fast"
        return self._named(particle, label, keys, neutral)

    def _named(self, particle: str, label: str, keys: Keys, neutral: bool) -> str:
        for number in range(1, len(self._tables) + 2):
            name = particle + f":{label}{number if number > 1 else ''}".removesuffix(":")
            (other,) = conjugated([name], self._particles)
            if self._tables.get(name) == keys or self._tables.get(other) == self._mirrored(keys):
                break
            if name not in self._tables and other not in self._tables:
                self._tables[name] = keys
                break
        self._neutral[name] = self._neutral[other] = neutral
        return name

    def _mirrored(self, keys: Keys) -> Keys:
        def mirrored(line: Any) -> Any:
            if isinstance(line, dict):
                return line | {"daughters": mirrored(line["daughters"])}
            return " ".join(conjugated(line.split(), self._particles))

        return keys | ({"decays": [*map(mirrored, keys["decays"])]} if "decays" in keys else {})

    def _cuts(self, particle: str, line: Line, is_displaced: bool) -> Keys:
        species, daughters = self._particles[particle], [self._particles[particle_of(name)] for name in line]
        heaviest = max(range(len(line)), key=lambda i: daughters[i].mass)
        core = daughters[heaviest]
        is_cascade = core.kind == SHORT_LIVED and core.mass > max(1.0, 0.8 * species.mass)
        neutral = any(
            self._neutral[name] for i, name in enumerate(line) if not (is_cascade and i == heaviest)
        )
        released = max(species.mass - sum(each.mass for each in daughters), 0.0)
        sigmas = 0.002 + 0.014 * math.sqrt(released) + 0.01 * is_displaced  # about 3σ, for tracks alone
        natural = min(2.0 * species.width, max(species.width, 0.15))
        below, above = (math.hypot(natural, sigmas * (scale if neutral else 1.0)) for scale in (3.0, 2.0))
        below, above = _WINDOWS.get((abs(species.pdg), abs(daughters[0].pdg)), (below, above))
        is_light = is_displaced and neutral  # its photons are seen from the origin
        below, centre = below + 0.025 * is_light, species.mass - core.mass * is_cascade
        keys: Keys = {
            "mass_difference" if is_cascade else "mass": [round(centre - below, 4), round(centre + above, 4)]
        }
        if _is_strange(species.pdg) and [each.kind for each in daughters] == [TRACK, TRACK]:
            keys |= {"max_chi2": _DISPLACED["max_chi2"]} if is_displaced else _DISPLACED
        return keys | ({"mass_constraint": False} if is_light else {})

    def text(self, tops: dict[str, list[Line]]) -> str:
        names = [name for lines in tops.values() for line in lines for name in line]
        for name in names:  # it grows, so that only the tables in use are written, mothers first
            for each in self._tables.get(
                name, self._tables.get(conjugated([name], self._particles)[0], {})
            ).get("decays", ()):
                names += [
                    d
                    for d in (each if isinstance(each, str) else each["daughters"]).split()
                    if d not in names
                ]
        names = [name if name in self._tables else conjugated([name], self._particles)[0] for name in names]
        tables = self._regions([line for lines in tops.values() for line in lines], next(iter(tops)))
        for name, lines in tops.items():
            is_b = abs(self._particles[name].pdg) in B_MESONS
            cuts = [{} if is_b else self._cuts(name, line, False) | {"min_p_cms": 2.5} for line in lines]
            tables[name] = _with_shared_cuts(lines, cuts)
        tables |= {name: self._tables[name] for name in names if self._tables[name] or ":" in name}
        remarks = "".join(f"# Left out: {reason}.\n" for reason in self.left_out)
        head = f"{remarks}signal = {_toml(next(iter(tops)) if len(tops) == 1 else list(tops))}\n"
        return "\n".join([head, *(_table(name, keys) for name, keys in tables.items())])

    def _regions(self, lines: list[Line], signal: str) -> dict[str, Keys]:
        if abs(self._particles[signal].pdg) not in B_MESONS:
            return {}
        kinds = {self._particles[particle_of(name)].kind for line in lines for name in line}
        regions: dict[str, Keys] = {"continuum": {"max_r2": 0.5}}
        if INVISIBLE in kinds:
            return {"window": {"cos_theta_by": [-1.1, 1.1]}} | regions
        if KLONG in kinds:
            return {
                "window": {"delta_e": [-0.02, 0.08]},
                "signal_region": {"delta_e": [-0.01, 0.01]},
            } | regions
        # Photons lose energy, and those that carry half the B's lose most.
        hard = any(
            particle_of(name) in ("gamma", "pi0", "eta") for line in lines for name in line if len(line) == 2
        )
        soft = any(self._neutral[name] for line in lines for name in line)
        peak, reach = ([-0.15, 0.1], 0.3) if hard else ([-0.08, 0.06] if soft else [-0.05, 0.05], 0.2)
        window, signal_region = (
            {"mbc": [5.2, 5.3], "delta_e": [-reach, reach]},
            {"mbc": [5.27, 5.29], "delta_e": peak},
        )
        return {"window": window, "signal_region": signal_region} | regions


def _is_strange(pdg: int) -> bool:
    return abs(pdg) in WEAK_DECAYS and (pdg == 310 or abs(pdg) // 1000 == 3)


def _least_momenta(mass: float, first: float, second: float) -> list[float]:
    """In the cms, of the two daughters of any candidate in the window. To cut there only saves time."""
    p = math.sqrt(max((mass**2 - (first + second) ** 2) * (mass**2 - (first - second) ** 2), 0.0)) / (
        2 * mass
    )
    return [round(p - 0.2 * math.hypot(p, each) - 0.3, 1) for each in (first, second)]


def _with_shared_cuts(lines: list[Line], cuts: list[Keys]) -> Keys:
    """A table, in which each channel holds only the cuts that not all have."""
    shared = {key: value for key, value in cuts[0].items() if all(each.get(key) == value for each in cuts)}
    own = [{key: value for key, value in each.items() if key not in shared} for each in cuts]
    texts = map(" ".join, lines)
    return {
        "decays": [{"daughters": t} | keys if keys else t for t, keys in zip(texts, own, strict=True)]
    } | shared


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return "[\n" + "".join(f"    {_toml(each)},\n" for each in value) + "]"
    return json.dumps(value, ensure_ascii=False)


def _table(name: str, keys: Keys) -> str:
    header = name if name.replace("_", "").isalnum() else json.dumps(name)
    return "".join([f"[{header}]\n", *(f"{key} = {_toml(value)}\n" for key, value in keys.items())])
