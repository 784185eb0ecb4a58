"""An event in words: its decay tree, what the detector made of each particle, and its vertices."""

import functools
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

from y4s.candidates.labels import Source
from y4s.core.constants import MICRON, TRACKED_MASSES
from y4s.core.records import SIGNAL, TAG
from y4s.gen.particles import known_particles
from y4s.samples.columns import PID
from y4s.vertexing.status import Role, Status

Event: TypeAlias = dict[str, Any]  # one row, in plain Python

SIDE_NAMES = {"sig": "signal", "tag": "tag"}
_SYMBOLS = dict(zip(PID, ("e", "μ", "π", "K", "p"), strict=True))
_IDENTIFIED = dict(zip(TRACKED_MASSES, PID, strict=True))
PHOTON_PDG = 22
_SHOWN_LIKELIHOOD = 0.01


@functools.cache
def _names() -> dict[int, str]:
    return {species.pdg: name for name, species in known_particles().items()}


def point_of(row: dict[str, Any], suffix: str = "") -> tuple[float, float, float]:
    return row[f"x{suffix}"], row[f"y{suffix}"], row[f"z{suffix}"]


def decayed_sides(event: Event) -> dict[str, int]:
    """The index in `mc` of the signal and of the tag. A continuum event has at most a signal.

    A selection's candidate may come from either B, or from none.
    """
    signal = event.get("sig", {}).get("mc", SIGNAL if "tag" in event else -1)
    if signal < 0:
        return {}
    return {"sig": signal, "tag": SIGNAL + TAG - signal} if "tag" in event else {"sig": signal}


def fitted_sides(event: Event) -> list[str]:
    return [side for side in SIDE_NAMES if side in event and event[side]["n_tracks"]]


def daughters_of(event: Event, index: int) -> list[int]:
    return [i for i, particle in enumerate(event["mc"]) if particle["mother"] == index]


def flight_of(event: Event, index: int) -> float:
    """In cm; 0 for a particle that has no daughters."""
    daughters, mc = daughters_of(event, index), event["mc"]
    return math.dist(point_of(mc[index]), point_of(mc[daughters[0]])) if daughters else 0.0


def identified_as(track: dict[str, Any]) -> tuple[str, float | None]:
    """The species' symbol, and its likelihood if the sample has those."""
    column = _IDENTIFIED[track["identity"]]
    return _SYMBOLS[column], track.get(column)


def is_duplicate(event: Event, index: int) -> bool:
    """Whether a track is the second of a charged particle. Those of a photon are its conversion's."""
    mc, earlier = event["tracks"][index]["mc"], event["tracks"][:index]
    return mc >= 0 and event["mc"][mc]["pdg"] != PHOTON_PDG and any(track["mc"] == mc for track in earlier)


def outcome(event: Event) -> str:
    status = Status(event["status"])
    if event.get("is_background"):
        return "turned into background, so its Δt does not come from these vertices"
    text = f"not selected: {status.description}" if status else status.description
    if "source" not in event:
        return text
    text = text if status or event["selected"] else "not selected"
    return f"a candidate from {Source(event['source']).name}, {text}"


def headline(event: Event) -> str:
    """Δt, or for the continuum its quarks and any charm tag; for a charm candidate, its mass."""
    if "quark" in event:
        quark, q = "dusc"[event["quark"] - 1], event.get("q")
        tag = f", tagged as {_names()[421 * q]} with r = {event['r']:.2f}" if q else ""
        return f"{quark} anti-{quark} continuum{tag}"
    if "dt" not in event:
        return f"M = {event['sig']['mass']:.3f} GeV"
    measured = f"Δt = {event['dt']:.2f} ± {event['dt_err']:.2f} ps" if math.isfinite(event["dt"]) else "no Δt"
    true = f" (true {event['dt_true']:.2f} ps)" if math.isfinite(event["dt_true"]) else ""
    return (measured + true).replace("-", "−")


def describe_event(event: Event) -> str:
    rows = [row for root in daughters_of(event, -1) for row in _branch(event, root, "", "")]
    rows += [("beam background" * (i == 0), f"{'':18}{text}") for i, text in enumerate(_seen_as(event, -1))]
    width = max((len(name) for name, _ in rows), default=0)
    tree = [
        f"{'':{width}}  p, GeV    flight  seen as",
        *(f"{name:{width}}  {rest}".rstrip() for name, rest in rows),
    ]
    sides = [side for side in SIDE_NAMES if side in (*decayed_sides(event), *fitted_sides(event))]
    vertices = [_vertex_line(SIDE_NAMES[side], event[side]) for side in sides]
    return "\n".join([*tree, "", *vertices, f"{headline(event)}; {outcome(event)}"])


def _branch(event: Event, index: int, prefix: str, indent: str) -> Iterator[tuple[str, str]]:
    particle, flight = event["mc"][index], flight_of(event, index)
    marks = {place: f" ({SIDE_NAMES[side]})" for side, place in decayed_sides(event).items()}
    name = _names().get(particle["pdg"], str(particle["pdg"])) + marks.get(index, "")
    momentum = math.hypot(particle["px"], particle["py"], particle["pz"])
    first, *others = list(_seen_as(event, index)) or [""]
    yield prefix + name, f"{momentum:6.3f}{_length(flight):>10}  {first}"
    daughters = daughters_of(event, index)
    yield from ((indent + "│" * bool(daughters), f"{'':18}{text}") for text in others)
    for daughter in daughters:
        fork, stem = ("└─ ", "   ") if daughter == daughters[-1] else ("├─ ", "│  ")
        yield from _branch(event, daughter, indent + fork, indent + stem)


def _seen_as(event: Event, index: int) -> Iterator[str]:
    """A line for each track and each kind of cluster of one particle, or of the beam background (−1)."""
    converted = index >= 0 and event["mc"][index]["pdg"] == PHOTON_PDG
    for i, track in enumerate(event["tracks"]):
        if track["mc"] == index:
            kind = (
                "conversion track" if converted else "duplicate track" if is_duplicate(event, i) else "track"
            )
            likely = sorted((name for name in PID if track.get(name, 0) >= _SHOWN_LIKELIHOOD), key=track.get)
            values = ", ".join(f"{_SYMBOLS[name]} {track[name]:.2f}" for name in reversed(likely))
            yield f"{kind} ({values or identified_as(track)[0]}): {Role(track['role']).description}"
    if energies := [f"{photon['e']:.3f}" for photon in event.get("photons", ()) if photon["mc"] == index]:
        yield f"photon{'s' * (len(energies) > 1)} of {', '.join(energies)} GeV"
    yield from ("K_L cluster" for cluster in event.get("klongs", ()) if cluster["mc"] == index)


def _length(cm: float) -> str:
    if cm < 0.1:
        return f"{cm / MICRON:.0f} µm" if cm else ""
    return f"{cm:.2f} cm" if cm < 100 else f"{cm / 100:.1f} m"


def _vertex_line(name: str, vertex: dict[str, Any]) -> str:
    count = vertex["n_tracks"]
    if count == 0:
        return f"no {name} vertex"
    axis, label = ("l", "along the boost") if "l" in vertex else ("z", "in z")
    true = vertex.get(f"{axis}_true", math.nan)
    what, value = ("fitted − true =", vertex[axis] - true) if math.isfinite(true) else ("at", vertex[axis])
    quality = f"χ²/ndf = {vertex['chi2']:.1f}/{vertex['ndf']}"
    quality += f", ξ = {vertex['xi']:.1f}" if count > 1 else ""
    return (
        f"{name} vertex: {count} track{'s' * (count > 1)}, {quality}, "
        f"{what} {value / MICRON:+.0f} ± {vertex[f'{axis}_err'] / MICRON:.0f} µm {label}"
    )
