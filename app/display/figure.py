"""The event display's picture: the detector in r-φ and r-z above, the vertices below."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias, cast

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Arc, Circle, Ellipse
from matplotlib.ticker import MaxNLocator
from particle import InvalidParticle, Particle, ParticleNotFound

from y4s.core.constants import MICRON
from y4s.core.maths.helix import HELIX_NAMES, Helix, point_at, wrapped
from y4s.core.records import Floats
from y4s.detector.material.settings import Sensors
from y4s.detector.settings import DetectorSettings
from y4s.display.clusters import CLUSTER_STYLES, draw_clusters
from y4s.display.text import (
    PHOTON_PDG,
    SIDE_NAMES,
    Event,
    daughters_of,
    decayed_sides,
    fitted_sides,
    flight_of,
    headline,
    identified_as,
    is_duplicate,
    outcome,
    point_of,
)
from y4s.fitting.engine.figure import Figure
from y4s.settings import Settings
from y4s.vertexing.legs import arc_to
from y4s.vertexing.status import Role

Style: TypeAlias = dict[str, Any]

X, Y, Z = range(3)
_COLOURS = {"sig": "#0072B2", "tag": "#D55E00"}  # Okabe and Ito's, which colour-blind readers can tell apart
_TRACKS: dict[Role, Style] = {
    Role.SIGNAL_VERTEX: {"color": _COLOURS["sig"], "lw": 1.7, "label": "in the signal vertex"},
    Role.SIGNAL_OTHER: {"color": "#56B4E9", "lw": 1.3, "label": "other signal track"},
    Role.TAG_VERTEX: {"color": _COLOURS["tag"], "lw": 1.7, "label": "in the tag vertex"},
    Role.PRUNED: {"color": "#009E73", "lw": 1.9, "ls": (0, (4, 1.5)), "label": "pruned by the χ² rule"},
}
_UNUSED: Style = {"color": "0.62", "lw": 1.1, "label": "other track", "zorder": 1.8}
_FAKE: Style = {"ls": (0, (5, 1.2, 1, 1.2)), "label": "duplicate or beam track"}
_FLIGHT: Style = {"color": "black", "lw": 1.3, "ls": (0, (1, 1.6)), "label": "true flight"}
_HIT: Style = {"color": "black", "ls": "", "marker": "o", "ms": 3.5, "label": "hit"}
_WRONG_HIT: Style = {
    "color": "#CC00AA",
    "ls": "",
    "marker": "x",
    "ms": 8,
    "mew": 2,
    "label": "wrong hit",
}
_EXTENDED: Style = {"lw": 0.9, "alpha": 0.4, "label": "track, extended back"}
_COLLISION: Style = {"c": "k", "ls": "", "marker": "+", "ms": 11, "mew": 1.8, "label": "collision point"}
_DECAY: Style = {"c": "k", "ls": "", "marker": "D", "ms": 5, "zorder": 5, "label": "true secondary decay"}
_NAME: Style = {
    "ha": "center",
    "va": "center",
    "size": 13.5,
    "zorder": 4,
    "bbox": {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none", "alpha": 0.85},
    "arrowprops": {"arrowstyle": "-", "color": "0.35", "lw": 0.6, "shrinkB": 6},
}
_TRUE: Style = {"ls": "", "marker": "*", "ms": 15, "mec": "black", "mew": 0.7, "zorder": 6}
_FITTED: Style = {"ls": "", "marker": "o", "ms": 7, "mfc": "white", "mew": 2, "zorder": 7}
_SILICON: Style = {"color": "#B8A262", "lw": 1.8, "zorder": 1}
_PASSIVE: Style = {"color": "0.75", "lw": 1.2, "zorder": 1}
_CHAMBER: Style = {"facecolor": "#F1F4F7", "edgecolor": "0.75", "zorder": 0}
_STYLE: dict[Any, Any] = {
    "font.size": 12.5,
    "axes.titlesize": 13.5,
    "axes.titlelocation": "left",
    "xtick.direction": "in",
    "ytick.direction": "in",
}

# In inches: the figure, the panels' height, and the width of the wide ones.
_SIZE, _HEIGHT, _WIDE_ABOVE, _WIDE_BELOW = (16, 9), 3.35, 6.3, 7.75
_ZOOMED_FLIGHT = 0.12  # cm from the collision; the zoom holds every decay within it


class _Track(NamedTuple):
    """Points of a measured helix."""

    outwards: Floats  # from beside the particle's true origin to the chamber's edge, or for half a turn
    backwards: Floats  # from there, to just behind the perigee
    style: Style


class _Scene(NamedTuple):
    event: Event
    detector: DetectorSettings
    tracks: list[_Track]
    flights: dict[int, Floats]  # the two ends, for each particle that flew and decayed inside the chamber


def draw_event(event: Event, settings: Settings, title: str) -> Figure:
    detector = settings.detector
    tracks = [_trace(event, index, detector) for index in range(len(event["tracks"]))]
    scene = _Scene(event, detector, tracks, dict(_flights(event, detector)))
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=_SIZE)

        def panel(left: float, bottom: float, width: float, name: str) -> Axes:
            axes = figure.add_axes(tuple(np.array([left, bottom, width, _HEIGHT]) / np.tile(_SIZE, 2)))
            axes.set_title(name)
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_locator(MaxNLocator(7 if width > _HEIGHT else 5, steps=[1, 2, 5, 10]))
            return axes

        silicon = 1.2 * detector.silicon[-1].radius
        _draw_rphi(panel(0.9, 4.85, _HEIGHT, "r-φ, chamber and calorimeter"), scene, None)
        _draw_rphi(panel(5.2, 4.85, _HEIGHT, "r-φ, silicon"), scene, silicon)
        _draw_rz(panel(9.5, 4.85, _WIDE_ABOVE, "r-z, silicon"), scene, silicon)
        across = panel(0.9, 0.6, _HEIGHT, "Vertices in x-y")
        side = panel(5.2, 0.6, _WIDE_BELOW, "Vertices in z-y")
        if event["mc"]:
            _draw_vertices(across, side, scene)
        figure.text(0.9 / _SIZE[0], 0.962, title, size=16, weight="bold", parse_math=False)
        figure.text(0.9875, 0.962, f"{headline(event)}\n{outcome(event)}", size=13, ha="right", va="center")
        _add_legend(figure, "tag" in event)
    return figure


def _inside(points: Floats, detector: DetectorSettings) -> Any:
    chamber, z = detector.chamber, points[:, Z]
    return (_radius(points) < chamber.outer_radius) & (chamber.z_range[0] < z) & (z < chamber.z_range[1])


def _radius(points: Floats) -> Floats:
    return np.hypot(points[:, X], points[:, Y])


def _start(event: Event, track: dict[str, Any]) -> float:
    """The arc from the perigee to where the track's particle was born. Beam background has no such record."""
    if track["mc"] < 0:
        return 0.0
    particle = event["mc"][track["mc"]]
    if particle["pdg"] == PHOTON_PDG:  # a conversion's electrons set off along the photon
        return wrapped(track["phi0_true"] - math.atan2(particle["py"], particle["px"])) / track["omega_true"]
    (x, y, _), cos_phi, sin_phi = point_of(particle), math.cos(track["phi0"]), math.sin(track["phi0"])
    return arc_to(x * cos_phi + y * sin_phi, x * sin_phi - y * cos_phi - track["d0"], track["omega"])


def _trace(event: Event, index: int, detector: DetectorSettings) -> _Track:
    track = event["tracks"][index]
    helix, start, omega = (
        cast(Helix, tuple(track[name] for name in HELIX_NAMES)),
        _start(event, track),
        track["omega"],
    )
    length = math.pi * min(1 / abs(omega), detector.chamber.outer_radius)
    outwards, backwards = (
        np.array([point_at(helix, start + arc) for arc in arcs])
        for arcs in (length * np.linspace(0, 1, 400) ** 2, np.linspace(0, -max(start, 0) - 0.04, 100))
    )
    visible = np.logical_and.accumulate(_inside(outwards, detector))
    style, is_fake = _TRACKS.get(track["role"], _UNUSED), track["mc"] < 0 or is_duplicate(event, index)
    return _Track(outwards[visible], backwards, style | {"ls": _FAKE["ls"]} if is_fake else style)


def _flights(event: Event, detector: DetectorSettings) -> Iterator[tuple[int, Floats]]:
    for index, particle in enumerate(event["mc"]):
        if flight_of(event, index) > 0:
            ends = np.array([point_of(particle), point_of(event["mc"][daughters_of(event, index)[0]])])
            if _inside(ends, detector).all():
                yield index, ends


def _hits(event: Event) -> Iterator[tuple[list[dict[str, Any]], Style]]:
    """The right hits with their style, then the wrong ones."""
    for wrong, style in (False, _HIT), (True, _WRONG_HIT):
        yield [hit for hit in event["hits"] if (hit["wrong_rphi"] or hit["wrong_z"]) == wrong], style


def _draw_rphi(axes: Axes, scene: _Scene, reach: float | None) -> None:
    """Out to `reach`, or else beyond the calorimeter."""
    chamber = scene.detector.chamber
    axes.add_patch(Circle((0, 0), chamber.outer_radius, **_CHAMBER))
    axes.add_patch(Circle((0, 0), chamber.inner_radius, **_CHAMBER | {"facecolor": "white"}))
    for points, _, style in scene.tracks:
        axes.plot(points[:, X], points[:, Y], **style)
    for ends in scene.flights.values():
        axes.plot(ends[:, X], ends[:, Y], **_FLIGHT)
    if reach is None:
        reach = draw_clusters(axes, scene.event, scene.detector.calorimeter.radius)
        _name_tracks(axes, scene)
    else:
        for layer in scene.detector.layers:
            style = _SILICON if isinstance(layer, Sensors) else _PASSIVE
            first, last = getattr(layer, "azimuth_deg", None) or (0, 360)
            axes.add_patch(
                Arc((0, 0), 2 * layer.radius, 2 * layer.radius, theta1=first, theta2=last, **style)
            )
        for hits, style in _hits(scene.event):
            axes.plot([hit["x"] for hit in hits], [hit["y"] for hit in hits], **style)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xlabel="x (cm)", ylabel="y (cm)")


def _name_tracks(axes: Axes, scene: _Scene) -> None:
    """At its end, each track that is not taken for a pion gets its species and that one's likelihood."""
    size = scene.detector.calorimeter.radius * np.array([0.4, 0.13])  # of a name
    taken: list[Floats] = []
    for track, (points, _, style) in zip(scene.event["tracks"], scene.tracks, strict=True):
        symbol, likelihood = identified_as(track)
        if symbol == "π" or len(points) < 2:
            continue
        end, step = points[-1, :Z], points[-1, :Z] - points[-2, :Z]
        place = end + 0.4 * size[X] * step / np.linalg.norm(step)
        while any(np.all(abs(place - other) < size) for other in taken):
            place[Y] += math.copysign(0.5 * size[Y], step[Y])
        taken.append(place)
        text = symbol if likelihood is None else f"{symbol} {likelihood:.0%}"
        axes.text(place[X], place[Y], text, color=style["color"], size=8.5, ha="center", va="center")


def _draw_rz(axes: Axes, scene: _Scene, reach: float) -> None:
    """A track is drawn above the axis if it is at y > 0 on its way through the silicon, and else below."""
    width, detector = 2 * reach * _WIDE_ABOVE / _HEIGHT, scene.detector
    for layer in detector.layers:
        ends, style = np.array([-width, width]), _PASSIVE
        if isinstance(layer, Sensors):
            ends, style = layer.radius / np.tan(np.radians(layer.acceptance_deg)), _SILICON
        for radius in layer.radius, -layer.radius:
            axes.plot(ends, [radius, radius], **style)
    signs = [math.copysign(1, points[_radius(points) < reach, Y].sum()) for points, _, _ in scene.tracks]
    for (points, _, style), sign in zip(scene.tracks, signs, strict=True):
        axes.plot(points[:, Z], sign * _radius(points), **style)
    for ends in scene.flights.values():
        axes.plot(ends[:, Z], np.copysign(_radius(ends), ends[1, Y]), **_FLIGHT)
    for hits, style in _hits(scene.event):
        radii = [signs[hit["track"]] * detector.silicon[hit["layer"]].radius for hit in hits]
        axes.plot([hit["z"] for hit in hits], radii, **style)
    axes.set(xlim=(-0.36 * width, 0.64 * width), ylim=(-reach, reach), xlabel="z (cm)", ylabel="±r (cm)")


def _draw_vertices(across: Axes, side: Axes, scene: _Scene) -> None:
    """In µm from the collision point. Each panel has one scale on both axes."""
    event, sides = scene.event, decayed_sides(scene.event)

    def local(points: Any) -> Floats:
        return np.subtract(points, point_of(event["mc"][0])) / MICRON

    true = {name: local(point_of(event[name], "_true")) for name in sides}
    fitted = {name: local(point_of(event[name])) for name in fitted_sides(event)}
    covs = {name: _covariance(event[name]) / MICRON**2 for name in fitted}
    decays = {index: local(ends[1]) for index, ends in scene.flights.items() if index not in sides.values()}
    decays = {index: end for index, end in decays.items() if np.linalg.norm(end) < _ZOOMED_FLIGHT / MICRON}
    marked = [np.zeros(3), *true.values(), *fitted.values(), *decays.values()]
    shown = marked + [
        fitted[name] + sign * np.sqrt(np.diag(covs[name])) for name in fitted for sign in (1, -1)
    ]
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)

    for axes, view, aspect in (across, [X, Y], 1.0), (side, [Z, Y], _WIDE_BELOW / _HEIGHT):
        half = max(0.75 * np.max((high - low)[view] / [aspect, 1]), 30) * np.array([aspect, 1])
        limits = (low + high)[view] / 2 + np.outer([-1, 1], half)
        axes.set(xlim=limits[:, 0], ylim=limits[:, 1], xlabel=f"{'xyz'[view[0]]} (µm)", ylabel="y (µm)")
        for outwards, backwards, style in scene.tracks:
            near = outwards[:100]  # a looper's far side would only cross the view by chance
            axes.plot(*local(near)[:, view].T, **style)
            if style["label"] not in (_UNUSED["label"], _TRACKS[Role.SIGNAL_OTHER]["label"]):
                axes.plot(*local(backwards)[:, view].T, **style | _EXTENDED)
        for ends in scene.flights.values():
            axes.plot(*local(ends)[:, view].T, **_FLIGHT)
        axes.plot(0, 0, **_COLLISION)
        for point in decays.values():
            axes.plot(*point[view], **_DECAY)
        for name, point in true.items():
            axes.plot(*point[view], mfc=_COLOURS[name], **_TRUE)
        for name, point in fitted.items():
            axes.plot(*point[view], mec=_COLOURS[name], **_FITTED)
            axes.add_patch(_ellipse(point[view], covs[name][np.ix_(view, view)], _COLOURS[name]))
    names = [(f"{SIDE_NAMES[b]} {_symbol(event[b]['pdg'])}", true[b], _COLOURS[b]) for b in sides]
    names += [(_symbol(event["mc"][index]["pdg"]), point, "black") for index, point in decays.items()]
    _label(side, names, marked)


def _label(axes: Axes, names: list[tuple[str, Floats, str]], marked: list[Floats]) -> None:
    """Put each name on a ring about its point, where it is furthest from the marks, names and edges."""
    limits = np.array([axes.get_xlim(), axes.get_ylim()]).T
    inch, shape = np.ptp(limits[:, 1]) / _HEIGHT, np.array([1.8, 1.0])  # a name is wider than high
    angles = np.radians(np.arange(90, 450, 20))
    ring = 0.45 * inch * shape * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    taken = [point[[Z, Y]] for point in marked]
    for text, point, colour in names:
        places = point[[Z, Y]] + ring
        from_others = np.linalg.norm((places[:, np.newaxis] - taken) / shape, axis=2).min(axis=1)
        from_edges = (np.minimum(places - limits[0], limits[1] - places) / shape).min(axis=1)
        taken.append(places[np.argmax(np.minimum(np.minimum(from_others, 1.5 * from_edges), 0.4 * inch))])
        axes.annotate(text, tuple(point[[Z, Y]]), tuple(taken[-1]), color=colour, **_NAME)


def _symbol(pdg: int) -> str:
    try:
        return f"${Particle.from_pdgid(pdg).latex_name}$"
    except (InvalidParticle, ParticleNotFound):
        return str(pdg)


def _covariance(vertex: dict[str, Any]) -> Floats:
    xx, yy, zz = (vertex[f"{axis}_err"] ** 2 for axis in "xyz")
    xy, xz, yz = (vertex[f"cov_{pair}"] for pair in ("xy", "xz", "yz"))
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def _ellipse(centre: Floats, cov: Floats, colour: str) -> Ellipse:
    variances, directions = np.linalg.eigh(cov)
    minor, major = 2 * np.sqrt(np.abs(variances))
    angle = math.degrees(math.atan2(directions[1, 1], directions[0, 1]))
    return Ellipse(
        tuple(centre), major, minor, angle=angle, facecolor=(colour, 0.18), edgecolor=colour, zorder=3
    )


def _add_legend(figure: Figure, has_bs: bool) -> None:
    roles = [style for role, style in _TRACKS.items() if has_bs or role < Role.TAG_VERTEX]
    styles = [*roles, _UNUSED, _UNUSED | _FAKE, _EXTENDED | {"color": "0.2"}, _HIT, _WRONG_HIT]
    styles += [*CLUSTER_STYLES, _FLIGHT, _COLLISION]
    styles += [_TRUE | {"mfc": "0.6", "label": f"true {'B' if has_bs else 'signal'} decay"}, _DECAY]
    styles += [_FITTED | {"mec": "0.35", "label": "fitted vertex, with 1σ"}]
    handles = [Line2D([], [], **style) for style in styles]
    figure.legend(
        handles=handles,
        loc="center left",
        bbox_to_anchor=(0.82, 0.255),
        frameon=False,
        fontsize=11.5,
        labelspacing=0.32,
    )
