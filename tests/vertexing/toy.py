"""Hand-made events with Gaussian helices, so that each rule of the vertexing can be tried alone."""

from dataclasses import dataclass, field

import awkward as ak
import numpy as np

from y4s.candidates.truth import true_candidates
from y4s.core.beams import Beams
from y4s.core.maths import fourvector as fv
from y4s.core.maths.helix import HELIX_NAMES, alpha_of, helix_through
from y4s.core.measured import PHOTON, TRACK
from y4s.core.records import PARTICLE, SIGNAL, TAG, Jagged
from y4s.vertexing.reconstruction import Reconstruction
from y4s.vertexing.settings import VertexingSettings

ALPHA = alpha_of(1.5)
KEKB = Beams(
    electron_energy=7.998213,
    positron_energy=3.499218,
    electron_spread=0,
    positron_spread=0,
    electron_tilt=0.022,
    positron_tilt=0,
    ip_size=(0.01, 0.0005, 0.3),
)
MASS = {11: 0.000511, 13: 0.105658, 14: 0, 22: 0, 111: 0.1349768, 130: 0.497611, 211: 0.13957, 310: 0.497611}
MASS |= {321: 0.493677, 411: 1.86966, 413: 2.01026, 421: 1.86484, 443: 3.0969, 511: 5.27972}
CHARGE = {11: -1, 13: -1, 211: 1, 321: 1, 411: 1, 413: 1}


def track_cov(helix):
    """Hit errors, and a scatter 2 cm from the origin that correlates position and direction."""
    scatter = 0.002 * ALPHA * abs(helix[2])
    cov = np.diag(np.square([0.002, 0.0003, 0.003 * helix[2], 0.003, 0.0005]))
    for kick in ([2.0, 1, 0.005, 0, 0], [0, 0, 0, -2.0, 1]):
        cov += scatter**2 * np.outer(kick, kick)
    return cov


def measure(rng, point, momentum, charge, noise=1.0):
    """A TRACK with hits in every layer. `noise` scales its true errors, not its covariance."""
    track = np.zeros((), TRACK)
    track["helix_true"] = helix_through(tuple(point), tuple(momentum), charge, ALPHA)
    track["cov"] = track_cov(track["helix_true"])
    track["helix"] = track["helix_true"] + noise * np.linalg.cholesky(track["cov"]) @ rng.normal(size=5)
    track["charge"], track["mass"], track["identity"] = charge, MASS[211], 211
    track["n_3d"] = track["n_z"] = track["n_rphi"] = 3
    return track


def bundles(rng, points, n_tracks, noise=1.0):
    """TRACKs of shape (vertices, n_tracks), from those points in random directions."""
    tracks = np.zeros((len(points), n_tracks), TRACK)
    for i, j in np.ndindex(tracks.shape):
        phi, pt = rng.uniform(-np.pi, np.pi), rng.uniform(0.3, 2.0)
        momentum = pt * np.cos(phi), pt * np.sin(phi), pt * rng.uniform(-1, 1.5)
        tracks[i, j] = measure(rng, points[i], momentum, rng.choice([-1, 1]), noise)
    return tracks


def as_awkward(tracks):
    fields = {name: tracks["helix"][..., i] for i, name in enumerate(HELIX_NAMES)}
    fields |= {f"cov{i}{j}": tracks["cov"][..., i, j] for i in range(5) for j in range(i + 1)}
    return ak.zip({name: ak.from_regular(np.ascontiguousarray(values)) for name, values in fields.items()})


@dataclass
class P:
    """A particle of a decay tree. `track` overrides fields of its TRACK."""

    pdg: int
    daughters: tuple = ()
    flight: float = 0.0  # cm
    lost: bool = False
    radiated: bool = False
    momentum: tuple | None = None  # in place of the decay's own
    offset: tuple = (0, 0, 0)  # of its origin
    track: dict = field(default_factory=dict)


def _split(rng, p, masses):
    """Any kinematically allowed decay, not phase space."""
    if len(masses) == 1:
        return [p]
    mass, rest = fv.invariant_mass(p), sum(masses[1:])
    if len(masses) > 2:
        rest += rng.uniform(0.3, 0.7) * (mass - sum(masses))
    k = fv.scaled(fv.unit(tuple(rng.normal(size=3))), fv.breakup_momentum(mass, masses[0], rest))
    first = fv.boost_from(fv.on_shell(k, masses[0]), p, mass)
    return [first, *_split(rng, fv.subtract(p, first), masses[1:])]


def _event(rng, signal, tag, beams, noise):
    origin = rng.normal(beams.ip_position, beams.ip_size)
    queue = [(P(300553, (signal, tag)), beams.momentum, origin, -1, 0)]
    particles, tracks, photons = [], [], []
    for index, (spec, p, point, mother, side) in enumerate(queue):
        code = abs(spec.pdg)
        p = fv.on_shell(spec.momentum, MASS[code]) if spec.momentum else p
        point, charge = point + spec.offset, CHARGE.get(code, 0) * np.sign(spec.pdg)
        row = (*p, MASS.get(code, 0), *point, 0, spec.pdg, mother, len(queue), len(spec.daughters), 0, charge)
        particle = np.zeros((), PARTICLE)
        for name, value in zip(PARTICLE.names, (*row, side, spec.radiated), strict=False):
            particle[name] = value
        particles.append(particle)
        own = np.random.default_rng([rng.integers(2**60)])
        if spec.daughters:
            end = point + spec.flight * np.array(fv.unit(p[1:]))
            momenta = _split(own, p, [MASS[abs(daughter.pdg)] for daughter in spec.daughters])
            for k, (daughter, q) in enumerate(zip(spec.daughters, momenta, strict=True)):
                queue.append((daughter, q, end, index, side or (SIGNAL, TAG)[k]))
        elif charge and not spec.lost:
            track = measure(own, point, p[1:], charge, noise)
            for name, value in ({"mc": index, "identity": code, "mass": MASS[code]} | spec.track).items():
                track[name] = value
            tracks.append(track)
        elif code == 22 and not spec.lost:
            e = p[0] * (1 + 0.02 * noise * own.normal())
            direction = fv.unit(tuple(np.array(p[1:]) / p[0] + 0.005 * noise * own.normal(size=3)))
            photons.append(np.array((e, *fv.scaled(direction, e), 0.02 * p[0], 0.005, index), PHOTON))
    return particles, tracks, photons


def events(signal, tag, n=1, seed=1, beams=KEKB, noise=1.0):
    """Particles, tracks and photons. Each B is a P, or the list of its daughters."""
    rng = np.random.default_rng(seed)
    pair = [b if isinstance(b, P) else P(511, tuple(b), flight=0.002) for b in (signal, tag)]
    made = [_event(rng, *pair, beams, noise) for _ in range(n)]
    return [
        Jagged(np.array([row for rows in lists for row in rows], dtype), np.cumsum([0, *map(len, lists)]))
        for lists, dtype in zip(zip(*made, strict=True), (PARTICLE, TRACK, PHOTON), strict=True)
    ]


def reconstruct(sample, beams=KEKB, **settings):
    return vertexed(Reconstruction(beams, 1.5, VertexingSettings(**settings)), sample).columns


def roles_of(sample, beams=KEKB, **settings):
    return vertexed(Reconstruction(beams, 1.5, VertexingSettings(**settings)), sample).roles.rows


def vertexed(reconstruction, sample):
    return reconstruction.run(true_candidates(*sample), *sample[1:])


def decay_points(particles, side):
    """Where each event's signal or tag B decayed, if its first daughter has no offset."""
    starts = particles.offsets[:-1]
    daughters = particles.rows[starts + particles.rows["first_daughter"][starts + side]]
    return np.stack([daughters[name] for name in "xyz"], axis=1)
