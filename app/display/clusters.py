"""The calorimeter in the event display's r-φ view: a bar for each photon, and a mark for each K_L cluster."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Annulus

from y4s.display.text import PHOTON_PDG, Event

_BAR: dict[str, Any] = {"lw": 3.2, "solid_capstyle": "butt"}
_PHOTON: dict[str, Any] = _BAR | {"color": "#E69F00", "label": "photon, length ∝ √E"}
_FAKE_PHOTON: dict[str, Any] = _BAR | {"color": "0.45", "label": "fake photon"}
_KLONG: dict[str, Any] = {"ls": "", "marker": "s", "ms": 7, "color": "#7B3294", "label": "$K_L$ cluster"}
_FAKE_KLONG = _KLONG | {"mfc": "white", "label": "fake $K_L$ cluster"}
CLUSTER_STYLES = _PHOTON, _FAKE_PHOTON, _KLONG, _FAKE_KLONG

_DEPTH, _FULL_ENERGY = 0.3, 2.0  # of the ring, over its inner radius; and the GeV of a bar that fills it
_KLONGS_AT, _REACH = 1.39, 1.48  # over that radius
_PHOTON_SOURCES = (PHOTON_PDG, 11, -11)  # an electron's photons are those that it radiated


def draw_clusters(axes: Axes, event: Event, radius: float) -> float:
    """All stand at their azimuth on the barrel, those of the end caps too. Returns the room they need."""
    axes.add_patch(Annulus((0, 0), (1 + _DEPTH) * radius, _DEPTH * radius, fc="#FBF4E4", ec="0.75", zorder=0))
    for photon in event.get("photons", ()):
        heading = np.array([photon["px"], photon["py"]]) / math.hypot(photon["px"], photon["py"])
        ends = np.outer(heading, [radius, radius * (1 + _DEPTH * math.sqrt(photon["e"] / _FULL_ENERGY))])
        axes.plot(*ends, **_PHOTON if _pdg_behind(event, photon) in _PHOTON_SOURCES else _FAKE_PHOTON)
    for cluster in event.get("klongs", ()):
        place = _KLONGS_AT * radius * np.array([math.cos(cluster["phi"]), math.sin(cluster["phi"])])
        axes.plot(*place, **_KLONG if _pdg_behind(event, cluster) == 130 else _FAKE_KLONG)
    return _REACH * radius


def _pdg_behind(event: Event, cluster: dict[str, Any]) -> int | None:
    return event["mc"][cluster["mc"]]["pdg"] if cluster["mc"] >= 0 else None
