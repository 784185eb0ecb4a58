"""A particle gun, and the detectors to aim it at."""

import tomllib
from importlib import resources
from pathlib import Path

import numpy as np

from y4s.core.records import PARTICLE, Jagged
from y4s.detector.settings import DetectorSettings
from y4s.detector.simulation import Detector

MASS = {11: 0.00051099895, 13: 0.1056583755, 22: 0.0, 211: 0.13957039, 321: 0.493677, 2212: 0.93827208816}
NEUTRAL_HADRONS = {130: 0.497611, 2112: 0.939565, -2112: 0.939565}
PERFECT = {"efficiency_pt": [0.0, 1.0], "efficiency": [1.0, 1.0], "edge_deg": 0}


def table(name="belle-svd1"):
    return tomllib.loads((resources.files("y4s.detector") / "data" / f"{name}.toml").read_text("utf-8"))[
        "detector"
    ]


def rates():
    """The table of identification rates in the first release's detector files."""
    path = Path(__file__).parents[1] / "released" / "0.1.0" / "detector.toml"
    return tomllib.loads(path.read_text("utf-8"))["detector"]["identification"]


def detector(name="belle-svd1", silicon=None, **changes):
    """`silicon` changes every silicon layer; a dictionary among `changes` updates that table.

    There are no fake tracks unless `changes` asks for them, so that each track is the gun's.
    """
    settings = table(name)
    if "fake_tracks" not in changes:
        del settings["fake_tracks"]
    if "momenta" in changes.get("identification", ()):  # a table of rates replaces the devices
        settings["identification"] = {}
    for layer in settings["layers"]:
        if layer["kind"] != "passive":
            layer.update(silicon or {})
    for key, value in changes.items():
        settings[key] = settings[key] | value if isinstance(value, dict) else value
    return Detector(DetectorSettings.model_validate(settings))


def gun(n, pdg=13, p=1.0, theta=90.0, radius=0.0, opening=0.0, seed=1):
    """One particle an event, flat in φ and, given ranges, in p and θ (degrees).

    It starts at `radius`, and heads within ± `opening` rad of straight outwards.
    """
    rng = np.random.default_rng(seed)
    p, theta = (rng.uniform(*np.broadcast_to(value, 2), n) for value in (p, theta))
    theta, phi = np.radians(theta), rng.uniform(-np.pi, np.pi, n)
    rows = np.zeros(n, PARTICLE)
    rows["px"], rows["py"] = p * np.sin(theta) * np.cos(phi), p * np.sin(theta) * np.sin(phi)
    mass = (MASS | NEUTRAL_HADRONS)[pdg]
    rows["pz"], rows["mass"], rows["e"] = p * np.cos(theta), mass, np.hypot(p, mass)
    azimuth = phi + rng.uniform(-opening, opening, n)
    rows["x"], rows["y"], rows["z"] = (
        radius * np.cos(azimuth),
        radius * np.sin(azimuth),
        radius / np.tan(theta),
    )
    rows["pdg"], rows["mother"] = pdg, -1
    rows["charge"] = 0 if pdg in (22, *NEUTRAL_HADRONS) else rng.choice([-1, 1], n)
    return Jagged(rows, np.arange(n + 1))


def residuals(tracks):
    difference = tracks["helix"] - tracks["helix_true"]
    difference[:, 1] = (difference[:, 1] + np.pi) % (2 * np.pi) - np.pi
    return difference


def pulls(tracks):
    return residuals(tracks) / np.sqrt(np.diagonal(tracks["cov"], axis1=1, axis2=2))


def chi2(tracks):
    """Of the five residuals, with their whole covariance."""
    difference = residuals(tracks)
    return np.einsum("ni,ni->n", difference, np.linalg.solve(tracks["cov"], difference[..., None])[..., 0])


def core_width(values):
    """The σ of a Gaussian fitted to the values within ±2σ of zero."""
    width = np.median(np.abs(values)) / 0.6745
    for _ in range(30):
        width = np.sqrt(np.mean(values[np.abs(values) < 2 * width] ** 2)) / 0.87963  # a cut Gaussian's rms
    return width


def perfect(silicon=None, **changes):
    """Belle with no inefficiency, wrong matches or nuclear collisions."""
    ideal = {
        "chamber": PERFECT,
        "matching": {"efficiency": 1.0, "slow_pt": 0, "wrong_rate": 0},
        "hadronic": None,
    }
    return detector(silicon={"efficiency": 1.0} | (silicon or {}), **ideal | changes)


def events_of(jagged):
    return np.repeat(np.arange(jagged.n_events), np.diff(jagged.offsets))


def is_binomial(count, n, probability):
    return abs(count - n * probability) < 4 * np.sqrt(n * probability * (1 - probability))
