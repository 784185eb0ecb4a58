"""An event in words: its decay tree, what became of each track, and its vertices."""

import functools
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

from y4s.core.constants import MICRON
from y4s.core.records import SIGNAL, TAG
from y4s.gen.particles import known_particles
from y4s.vertexing.status import Role, Status

Event: TypeAlias = dict[str, Any]  # one row, in plain Python

SIDE_NAMES = {"sig": "signal", "tag": "tag"}


@functools.cache
def _names() -> dict[int, str]:
    return {species.pdg: name for name, species in known_particles().items()}


def point_of(row: dict[str, Any], suffix: str = "") -> tuple[float, float, float]:
    return row[f"x{suffix}"], row[f"y{suffix}"], row[f"z{suffix}"]


def decayed_sides(event: Event) -> dict[str, int]:
    """The index in `mc` of the signal and of the tag. A continuum event has at most a signal."""
    if "tag" in event:
        return {"sig": SIGNAL, "tag": TAG}
    return {"sig": event["sig"]["mc"]} if "sig" in event and event["sig"]["mc"] >= 0 else {}


def daughters_of(event: Event, index: int) -> list[int]:
    return [i for i, particle in enumerate(event["mc"]) if particle["mother"] == index]


def flight_of(event: Event, index: int) -> float:
    """In cm; 0 for a particle that has no daughters."""
    daughters, mc = daughters_of(event, index), event["mc"]
    return math.dist(point_of(mc[index]), point_of(mc[daughters[0]])) if daughters else 0.0


def outcome(event: Event) -> str:
    status = Status(event["status"])
    if event.get("is_background"):
        return "turned into background, so its Δt does not come from these vertices"
    return f"not selected: {status.description}" if status else status.description


def headline(event: Event) -> str:
    """Δt, or for the continuum its quarks and any charm tag."""
    if "quark" in event:
        quark, q = "dusc"[event["quark"] - 1], event.get("q")
        tag = f", tagged as {_names()[421 * q]} with r = {event['r']:.2f}" if q else ""
        return f"{quark} anti-{quark} continuum{tag}"
    measured = f"Δt = {event['dt']:.2f} ± {event['dt_err']:.2f} ps" if math.isfinite(event["dt"]) else "no Δt"
    return f"{measured} (true {event['dt_true']:.2f} ps)".replace("-", "−")


def describe_event(event: Event) -> str:
    rows = [row for root in daughters_of(event, -1) for row in _branch(event, root, "", "")]
    width = max((len(name) for name, _ in rows), default=0)
    tree = [
        f"{'':{width}}  p, GeV    flight  track",
        *(f"{name:{width}}  {rest}".rstrip() for name, rest in rows),
    ]
    vertices = [_vertex_line(SIDE_NAMES[side], event[side]) for side in decayed_sides(event)]
    return "\n".join([*tree, "", *vertices, f"{headline(event)}; {outcome(event)}"])


def _branch(event: Event, index: int, prefix: str, indent: str) -> Iterator[tuple[str, str]]:
    particle, flight = event["mc"][index], flight_of(event, index)
    marks = {place: f" ({SIDE_NAMES[side]})" for side, place in decayed_sides(event).items()}
    name = _names().get(particle["pdg"], str(particle["pdg"])) + marks.get(index, "")
    roles = [Role(track["role"]).description for track in event["tracks"] if track["mc"] == index]
    momentum = math.hypot(particle["px"], particle["py"], particle["pz"])
    yield prefix + name, f"{momentum:6.3f}{_length(flight):>10}  {', '.join(roles)}"
    daughters = daughters_of(event, index)
    for daughter in daughters:
        fork, stem = ("└─ ", "   ") if daughter == daughters[-1] else ("├─ ", "│  ")
        yield from _branch(event, daughter, indent + fork, indent + stem)


def _length(cm: float) -> str:
    if cm < 0.1:
        return f"{cm / MICRON:.0f} µm" if cm else ""
    return f"{cm:.2f} cm" if cm < 100 else f"{cm / 100:.1f} m"


def _vertex_line(name: str, vertex: dict[str, Any]) -> str:
    count = vertex["n_tracks"]
    if count == 0:
        return f"no {name} vertex"
    axis, label = ("l", "along the boost") if "l" in vertex else ("z", "in z")
    residual, error = (vertex[axis] - vertex[f"{axis}_true"]) / MICRON, vertex[f"{axis}_err"] / MICRON
    quality = f"χ²/ndf = {vertex['chi2']:.1f}/{vertex['ndf']}"
    quality += f", ξ = {vertex['xi']:.1f}" if count > 1 else ""
    return (
        f"{name} vertex: {count} track{'s' * (count > 1)}, {quality}, "
        f"fitted − true = {residual:+.0f} ± {error:.0f} µm {label}"
    )
