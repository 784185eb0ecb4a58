"""The vertex fit through its public call, against SciPy's minimiser and against the truth."""

import awkward as ak
import numpy as np
import pytest
from scipy import stats
from vertexing.billoir import minimise
from vertexing.toy import ALPHA, as_awkward, bundles, measure

from y4s.core.errors import InputError
from y4s.core.maths.helix import HELIX_NAMES, helix_through
from y4s.vertexing.arrays import fit_vertices
from y4s.vertexing.status import FitStatus

IP, SIZE, TILTED = np.array([0.03, -0.02, 0.1]), np.array([0.0102, 0.0022, 0.3]), np.array([0.15, 0.02, 1.0])
CONSTRAINTS = {
    "none": {},
    "profile": {"ip": IP, "ip_size": SIZE},
    "tube": {"ip": IP, "ip_size": SIZE, "tube": TILTED},
}


def position(vertices):
    return np.stack([vertices[name].to_numpy() for name in "xyz"], axis=-1)


def check_against_scipy(tracks, points, constraint):
    vertices = fit_vertices(as_awkward(tracks), **CONSTRAINTS[constraint])
    for ours, xyz, group, point in zip(vertices, position(vertices), tracks, points, strict=True):
        best, cov, helices, helix_cov = minimise(group, point, **CONSTRAINTS[constraint])
        n, errors = len(group), np.sqrt(np.diag(cov))
        assert (ours.status, ours.n_tracks, ours.ndf) == (FitStatus.OK, n, len(best.fun) - len(best.x))
        assert np.abs((xyz - best.x[:3]) / errors).max() < 0.005
        assert np.abs((ours.cov.to_numpy() - cov) / np.outer(errors, errors)).max() < 0.005
        assert ours.chi2 == pytest.approx(best.fun @ best.fun, abs=1e-3)
        own_chi2 = (best.fun[: 5 * n].reshape(n, 5) ** 2).sum(axis=1)
        np.testing.assert_allclose(ours.tracks.chi2, own_chi2, atol=0.01)
        for i, name in enumerate(HELIX_NAMES):
            assert (
                np.abs((ours.tracks[name] - helices[:, i]) / np.sqrt(group["cov"][:, i, i])).to_numpy().max()
                < 0.005
            )
            for j in range(i + 1):
                scale = np.sqrt(group["cov"][:, i, i] * group["cov"][:, j, j])
                expected = np.diag(helix_cov[i::5, j::5])
                np.testing.assert_allclose(ours.tracks[f"cov{i}{j}"] / scale, expected / scale, atol=0.01)
        momenta = best.x[3 : 3 + 3 * n].reshape(n, 3)
        np.testing.assert_allclose(ours.tracks.phi, np.arctan2(momenta[:, 1], momenta[:, 0]), atol=2e-5)
        shifts = (helices[:, 3] - group["helix"][:, 3]) ** 2
        quality = [
            shifts @ np.linalg.inv(group["cov"])[:, 3, 3] / (2 * n),
            shifts @ (1 / group["cov"][:, 3, 3]) / (2 * n),
            own_chi2.sum() / max(2 * n - 2, 1),
        ]
        expected = quality if n > 1 else [np.nan] * 3
        np.testing.assert_allclose([ours.xi, ours.xi_marginal, ours.h], expected, rtol=0.01, atol=1e-3)


@pytest.mark.parametrize(
    ("constraint", "n"), [("none", 2), ("none", 5), ("profile", 1), ("profile", 4), ("tube", 1), ("tube", 3)]
)
def test_agrees_with_scipy(constraint, n):
    rng = np.random.default_rng(n)
    points = rng.normal(IP, SIZE, (6, 3))
    check_against_scipy(bundles(rng, points, n), points, constraint)


def test_finds_a_vertex_far_from_the_origin():
    rng = np.random.default_rng(2)
    points = np.array([[3.0, 4.0, 2.0], [-12.0, 9.0, -5.0], [0.5, -30.0, 40.0]])
    directions = points / np.linalg.norm(points, axis=1, keepdims=True)
    tracks = np.array(
        [
            [measure(rng, point, direction + rng.normal(0, 0.15, 3), charge) for charge in (1, -1)]
            for point, direction in zip(points, directions, strict=True)
        ]
    )
    check_against_scipy(tracks, points, "none")


def test_straight_tracks():
    rng = np.random.default_rng(3)
    tracks = bundles(rng, [[1.0, -2.0, 3.0]], 3, noise=0)
    for track, momentum in zip(tracks[0], rng.normal(size=(3, 3)), strict=True):
        track["helix"] = helix_through((1.0, -2.0, 3.0), momentum, 0, ALPHA)
    np.testing.assert_allclose(position(fit_vertices(as_awkward(tracks))), [[1, -2, 3]], atol=1e-7)


@pytest.mark.parametrize("noise", [1.0, 1.1])
def test_pulls_and_chi2_are_right_only_with_the_right_errors(noise):
    rng = np.random.default_rng(4)
    points = rng.normal(IP, SIZE, (2000, 3))
    vertices = fit_vertices(as_awkward(bundles(rng, points, 3, noise)), **CONSTRAINTS["profile"])
    misses = position(vertices) - points
    distances = np.einsum("ni,nij,nj->n", misses, np.linalg.inv(vertices.cov.to_numpy()), misses)
    for values, ndf in ((distances, 3), (vertices.chi2.to_numpy(), 6)):
        assert (stats.kstest(values, "chi2", (ndf,)).pvalue > 0.005) == (noise == 1.0)


@pytest.fixture(scope="module")
def pairs():
    return bundles(np.random.default_rng(5), np.zeros((4, 3)), 2)


def test_failures_are_named_and_spare_their_neighbours(pairs):
    tracks = pairs.copy()
    tracks["helix"][0, 1, 3] = np.nan
    tracks["cov"][1, 0, 1, 0] = 1.0
    tracks[2, 1] = tracks[2, 0]
    good = as_awkward(pairs)[3:]
    vertices = fit_vertices(ak.concatenate([as_awkward(tracks), good[:, :1], good[:, :0]]))
    bad, few = FitStatus.BAD_TRACK, FitStatus.TOO_FEW_TRACKS
    assert vertices.status.tolist() == [bad, bad, FitStatus.SINGULAR, FitStatus.OK, few, few]
    failed = vertices[vertices.status != FitStatus.OK.value]
    assert ak.all(np.isnan(failed.z)) and ak.all(np.isnan(failed.tracks.d0)) and ak.all(failed.n_tracks == 0)
    assert vertices[3].tolist() == fit_vertices(good)[0].tolist()


def test_takes_tracks_as_people_hold_them(pairs):
    tracks = as_awkward(pairs)
    expected = fit_vertices(tracks, ip_size=SIZE).z
    columns = {name: tracks[name] for name in tracks.fields}
    shuffled = tracks[::-1][[3, 2, 1, 0]][tracks.z0 < 1]
    padded = ak.pad_none(tracks, 3)
    regular = {name: values.to_numpy() for name, values in columns.items()}
    for same in (
        columns,
        ak.Array(columns),
        regular,
        tracks.tolist(),
        padded,
        ak.pad_none(tracks, 3, clip=True),
        {
            name: np.ma.masked_invalid(np.pad(v, (0, 1), constant_values=np.nan)[:-1])
            for name, v in regular.items()
        },
        ak.to_regular(tracks),
        shuffled,
    ):
        assert fit_vertices(same, ip_size=SIZE).z.tolist() == expected.tolist()
    np.testing.assert_allclose(
        fit_vertices(ak.values_astype(tracks, "f4"), ip_size=SIZE).z, expected, atol=1e-6
    )
    masked = fit_vertices(tracks.mask[[True, False, True, True]], ip_size=SIZE)
    assert masked.n_tracks.tolist() == [2, 0, 2, 2] and masked.z[2] == expected[2]
    assert len(fit_vertices(tracks[:0], ip_size=SIZE)) == 0
    assert len(fit_vertices([])) == 0
    assert fit_vertices([[], []]).status.tolist() == [FitStatus.TOO_FEW_TRACKS] * 2


def test_a_track_with_one_masked_field_is_left_out(pairs):
    tracks = as_awkward(pairs)
    masked = ak.with_field(tracks, ak.mask(tracks.z0, ak.local_index(tracks) == 1), "z0")
    assert (
        fit_vertices(masked, ip_size=SIZE).z.tolist() == fit_vertices(tracks[:, 1:], ip_size=SIZE).z.tolist()
    )


def test_a_correlated_constraint_turns_with_the_tracks(pairs):
    angle, turned = 0.7, pairs.copy()
    turned["helix"][..., 1] += angle
    rotation = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    before = fit_vertices(as_awkward(pairs), ip=IP, ip_size=SIZE, tube=TILTED)
    cov = rotation @ np.diag(SIZE**2) @ rotation.T
    after = fit_vertices(as_awkward(turned), ip=rotation @ IP, ip_cov=cov, tube=rotation @ TILTED)
    np.testing.assert_allclose(position(after), position(before) @ rotation.T, atol=1e-9)


def test_a_constraint_for_each_vertex(pairs):
    tracks, rng = as_awkward(pairs), np.random.default_rng(6)
    each = {"ip": rng.normal(0, 0.003, (4, 3)), "ip_size": rng.uniform(0.001, 0.01, (4, 3))}
    each["tube"] = rng.normal(size=(4, 3))
    together = fit_vertices(tracks, **each)
    for i in range(4):
        assert fit_vertices(tracks[i : i + 1], **{key: each[key][i] for key in each}).z[0] == together.z[i]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: ak.without_field(t, "cov43"), {}, "no field 'cov43'"),
        (lambda t: ak.zip({"tracks": t}, depth_limit=1), {}, "events.tracks"),
        (lambda t: t[0], {}, "a list for each vertex"),
        (lambda t: 3, {}, "awkward array"),
        (lambda t: ak.with_field(t, ak.Array([["a", "b"]] * 4), "d0"), {}, "lists of numbers"),
        (lambda t: {name: t[name] for name in t.fields} | {"d0": t.d0[:, :1]}, {}, "equal lengths"),
        (lambda t: ak.with_field(t, t.d0 + 1j, "d0"), {}, "complex"),
        (lambda t: t, {"ip": IP}, "needs a width"),
        (lambda t: t, {"ip_size": SIZE, "ip_cov": np.eye(3)}, "not both"),
        (lambda t: t, {"ip_size": [0.01, 0, 1]}, "positive"),
        (lambda t: t, {"ip_size": [1, 1]}, "shape"),
        (lambda t: t, {"ip_size": SIZE, "ip": [0, np.nan, 0]}, "not finite"),
        (lambda t: t, {"ip_cov": np.ones((3, 3)) - np.eye(3)}, "positive definite"),
        (lambda t: t, {"ip_size": SIZE, "tube": (0, 0, 0)}, "direction"),
    ],
)
def test_mistakes_are_named(pairs, change, options, message):
    with pytest.raises(InputError, match=message):
        fit_vertices(change(as_awkward(pairs)), **options)
