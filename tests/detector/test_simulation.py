"""The stage as a whole: reproducibility, odd particles and bad input."""

import numpy as np
import pytest
from detector.gun import MASS, detector, gun, table
from pydantic import ValidationError

from y4s.core.errors import InputError
from y4s.core.records import Jagged
from y4s.detector.settings import DetectorSettings
from y4s.settings import load_settings, parse_assignments


def mixture(n_events, size=10, seed=1):
    """Events of every species, from 1 MeV to 100 GeV, born anywhere and heading anywhere."""
    rng = np.random.default_rng(seed)
    rows = np.concatenate([gun(n_events * size, pdg, theta=(0, 180), seed=pdg).rows for pdg in MASS])
    rows = rng.permutation(rows)[: n_events * size]
    scale = 10 ** rng.normal(-0.4, 0.7, len(rows))
    reach = np.where(rng.random(len(rows)) < 0.5, 0.01, 10 ** rng.uniform(-1, 2.3, len(rows)))
    for axis in "xyz":
        rows["p" + axis] *= scale
        rows[axis] = reach * rng.normal(size=len(rows))
    return Jagged(rows, size * np.arange(n_events + 1))


def same(first, second):
    return all(np.array_equal(first[name], second[name], equal_nan=True) for name in first.dtype.names)


def test_blocks_do_not_matter():
    particles = mixture(300)
    whole = detector().simulate(particles, 7, 1000, True)
    part = detector().simulate(Jagged(particles.rows, particles.offsets[200:]), 7, 1200, True)
    for everything, some in zip(whole, part, strict=True):
        assert same(everything.rows[everything.offsets[200] :], some.rows)
    assert same(detector().simulate(particles, 7, 1000).tracks.rows, whole.tracks.rows)
    assert not same(detector().simulate(particles, 8, 1000).tracks.rows, whole.tracks.rows)


def test_a_track_ignores_the_fate_of_the_others():
    particles = mixture(300)
    moved = particles.rows.copy()
    moved["x"][::2] += 4.0
    before, after = (
        detector().simulate(Jagged(rows, particles.offsets), 1, 0).tracks.rows
        for rows in (particles.rows, moved)
    )
    assert same(before[before["mc"] % 2 == 1], after[after["mc"] % 2 == 1])
    assert not same(before, after)


@pytest.mark.parametrize("name", ["belle-svd1", "belle-svd2", "belle2"])
def test_any_particle_gives_a_sound_track_or_none(name):
    tracks, photons, hits = detector(name).simulate(mixture(20_000), 1, 0, True)
    rows = tracks.rows
    assert np.isfinite(rows["helix"]).all() and np.isfinite(rows["cov"]).all()
    assert np.all(1 + rows["helix"][:, 0] * rows["helix"][:, 2] > 0)
    assert np.all(np.abs(rows["helix"][:, 1]) <= np.pi)
    sigma = np.sqrt(np.diagonal(rows["cov"], axis1=1, axis2=2))
    assert np.linalg.eigvalsh(rows["cov"] / sigma[:, :, None] / sigma[:, None, :]).min() > 0
    assert np.linalg.norm([photons.rows["p" + axis] for axis in "xyz"], axis=0) == pytest.approx(
        photons.rows["e"]
    )
    owner = hits.rows["track"] + np.repeat(tracks.offsets[:-1], np.diff(hits.offsets))
    assert np.array_equal(np.bincount(owner, np.isfinite(hits.rows["x"]), len(rows)), rows["n_rphi"])
    assert np.array_equal(np.bincount(owner, np.isfinite(hits.rows["z"]), len(rows)), rows["n_z"])


@pytest.mark.parametrize("offsets", [[0], [0, 0, 0]])
def test_no_particles(offsets):
    for result in detector(tails=False).simulate(Jagged(gun(0).rows, np.array(offsets)), 1, 0, True):
        assert len(result.rows) == 0 and list(result.offsets) == offsets


@pytest.mark.parametrize(
    "fault", [{"px": np.nan}, {"z": np.inf}, {"mass": 0.0}, {"n_daughters": 1, "first_daughter": 5}]
)
def test_a_faulty_particle_is_named(fault):
    particles = gun(5)
    for name, value in fault.items():
        particles.rows[name][3] = value
    with pytest.raises(InputError, match="Particle 0 of event 103"):
        detector().simulate(particles, 1, 100)


def test_faulty_arrays_are_refused():
    rows = gun(40_000).rows
    for particles, message in [
        (Jagged(rows, np.array([0, 50_000])), "offsets"),
        (Jagged(rows, np.array([0, 5, 3])), "offsets"),
        (Jagged(rows, np.array([0, 40_000])), "limit"),
        (Jagged(np.zeros(3), np.array([0, 3])), "PARTICLE"),
    ]:
        with pytest.raises(InputError, match=message):
            detector().simulate(particles, 1, 0)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("layers.2.radius", 2.5, r"layers.2.radius = 2.5 cm is not outside layers.1.radius = 3 cm"),
        ("layers.3.radius", 9.0, "chamber.inner_radius"),
        ("layers.1.resolution_z", 20, "less than or equal to 0.1"),
        ("layers.0.material", 0.9, "less than or equal to 0.1"),
        ("layers.0.efficiency", 0.9, "not permitted"),
        ("layers.1.kind", "wires", "pixels"),
        ("layers.1.acceptance_deg", [0.4, 2.4], "greater than or equal to 4"),
        ("layers.1.acceptance_deg", [139, 23], "ascending"),
        ("layers", [{"kind": "passive", "radius": 2, "material": 0.01}], "at least one layer"),
        ("layers.1.azimuth_deg", [330, 30], "across φ = 0"),
        ("silicon_alone", {"efficiency": 1, "min_hits": 4, "max_pt": 0.2}, "the 3 layers"),
        ("identification.time_of_flight.radius", 1.2, "outside the chamber"),
        ("identification.cherenkov.0.tail", 0.1, "angle_resolution"),
        ("chamber.efficiency", [1.0], "one value for each"),
    ],
)
def test_mistakes_in_a_detector_file(key, value, message):
    settings = parent = table()
    *path, last = key.split(".")
    for step in path:
        parent = parent[int(step) if step.isdigit() else step]
    parent[last] = value
    with pytest.raises(ValidationError, match=message):
        DetectorSettings.model_validate(settings)


@pytest.mark.parametrize(
    "change", [{"ip_size": (100, 5, 0.3)}, {"ip_size": (0.01, 0.0005, 3000)}, {"ip_position": (0, 2.5, 0)}]
)
def test_collisions_must_lie_inside_the_detector(change):
    settings = load_settings()
    settings.detector.check_beams(settings.beams)
    with pytest.raises(InputError, match="which are in cm"):
        settings.detector.check_beams(settings.beams.model_copy(update=change))


def test_a_part_is_removed_by_none_and_not_by_an_empty_table():
    assert load_settings(overrides={"detector.hadronic": "none"}).detector.hadronic is None
    with pytest.raises(InputError, match="set it to none"):
        parse_assignments(["detector.hadronic={}"])


def test_more_tracks_than_hits_can_name():
    curlers = Jagged(gun(30_000, 13, 0.15).rows, np.array([0, 30_000]))
    with pytest.raises(InputError, match="more than its hits can name"):
        detector(fake_tracks={"duplicate_rate": 1}).simulate(curlers, 1, 0, True)
