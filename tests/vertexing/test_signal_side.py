"""The signal vertex and the signal's kinematics, on hand-made decay trees."""

import numpy as np
import pytest
from scipy import optimize
from vertexing.toy import ALPHA, KEKB, MASS, P, decay_points, events, reconstruct, roles_of

from y4s.core.maths import fourvector as fv
from y4s.core.maths.helix import helix_through
from y4s.core.records import SIGNAL, Jagged
from y4s.vertexing.status import Role, Status

TAG = [P(211), P(-211), P(321)]
NO_HITS = {"n_3d": 0, "n_rphi": 0, "n_z": 0, "first_layer": -1}
PI0 = P(111, (P(22), P(22)))


def psi(*extra, **first):
    return P(443, (P(13, **first), P(-13), *extra))


def kshort(flight=3.0, **first):
    return P(310, (P(211, **first), P(-211)), flight)


def d0(*extra, flight=0.03, **first):
    return P(421, (P(-321, **first), P(211), *extra), flight)


@pytest.mark.parametrize(
    ("decay", "n_legs", "n_used", "found", "complete"),
    [
        ([psi(), kshort()], 2, 2, True, True),
        ([psi(), P(321)], 2, 2, True, True),
        ([psi(track={"n_z": 1}), P(321)], 1, 1, True, True),
        ([psi(), P(130, (P(211), P(-211), PI0), 20.0)], 2, 2, True, False),
        ([psi(), kshort(lost=True)], 2, 2, False, False),
        ([psi(P(22, lost=True, radiated=True)), P(321)], 2, 2, True, True),
        ([d0(), P(211)], 2, 3, True, True),
        ([d0(flight=0.0), P(211)], 2, 3, True, True),
        ([d0(track=NO_HITS), P(211)], 1, 1, True, True),
        ([d0(offset=(0.1, 0.1, 0.3)), P(211)], 1, 1, True, True),  # a bad D vertex
        ([d0(PI0), P(211)], 2, 3, True, True),
        ([d0(P(22, lost=True)), P(211)], 1, 1, False, False),
        ([P(413, (d0(), P(211))), P(-211)], 2, 3, True, True),  # without the slow pion
        ([P(413, (d0(), P(211))), P(13), P(14)], 2, 3, True, False),
        ([P(421, (P(-321), P(-13), P(14)), 0.03), P(211)], 1, 1, True, False),  # this D has no direction
        ([kshort(), PI0], 1, 2, True, True),
        ([kshort(track=NO_HITS), PI0], 0, 0, True, True),
        ([P(411, (kshort(), P(211)), 0.05), P(-211)], 2, 4, True, True),
        ([P(421, (kshort(), PI0), 0.03), P(211)], 1, 1, True, True),  # nor this one a vertex
        ([P(14), P(-14)], 0, 0, True, False),
    ],
)
def test_which_tracks_make_the_vertex(decay, n_legs, n_used, found, complete):
    sample = events(decay, TAG, noise=0)
    columns = {name: values[0] for name, values in reconstruct(sample).items()}
    roles = roles_of(sample)[sample[0].rows["side"][sample[1].rows["mc"]] == SIGNAL]
    assert (columns["sig_n_tracks"], columns["sig_ndf"], columns["sig_found"]) == (n_legs, 2 * n_legs, found)
    assert (roles == Role.SIGNAL_VERTEX).sum() == n_used
    n_debris = 2 * any(each.pdg == 130 for each in decay)  # no candidate uses a K_L's daughters
    assert (roles >= Role.TAG_VERTEX).sum() == n_debris and columns["tag_n_tracks"] == 3
    assert np.isfinite([columns[f"sig_{name}"] for name in ("mbc", "delta_e", "cos_theta")]).all() == complete
    assert np.isfinite(columns["sig_xi"]) == (n_legs > 1)
    assert columns["status"] == (
        Status.SIGNAL_NOT_FOUND if not found else Status.SELECTED if n_legs else Status.NO_SIGNAL_TRACK
    )


@pytest.mark.parametrize(("make", "n_legs"), [(kshort, 1), (d0, 0)])
def test_only_a_kshorts_daughters_may_start_behind_the_first_layers(make, n_legs):
    sample = events([make(track={"first_layer": 2}), PI0], TAG)
    assert reconstruct(sample, max_first_layer=1)["sig_n_tracks"] == n_legs


def test_all_prompt_tracks_on_request():
    assert reconstruct(events([psi(), P(321)], TAG), leptons_only=False)["sig_n_tracks"] == 3


@pytest.mark.parametrize(
    "decay",
    [
        [psi(), kshort(flight=15.0)],
        [psi(), P(310, (PI0, PI0), 3.0)],
        [P(411, (kshort(), P(211), PI0), 0.05), P(-211, track={"identity": 321, "mass": MASS[321]})],
    ],
)
def test_exact_measurements_give_the_exact_b(decay):
    sample = events(decay, TAG, 20, noise=0)
    columns, b = reconstruct(sample), sample[0].rows[sample[0].offsets[:-1] + SIGNAL]
    cms = np.array([fv.boost_to(fv.momentum_of(row), KEKB.momentum, KEKB.sqrt_s) for row in b])
    # Prompt momenta are taken at the IP, which is 20 µm of bending, or 0.03 MeV, from these B vertices.
    np.testing.assert_allclose(columns["sig_mbc"], MASS[511], atol=5e-5)
    np.testing.assert_allclose(columns["sig_delta_e"], 0, atol=5e-5)
    np.testing.assert_allclose(
        columns["sig_cos_theta"], cms[:, 3] / np.linalg.norm(cms[:, 1:], axis=1), atol=3e-4
    )


@pytest.mark.parametrize(("angle", "pdg", "added"), [(0.04, 11, True), (0.06, 11, False), (0.04, 13, False)])
def test_photons_near_an_electron_are_added_back(angle, pdg, added):
    photon = P(22, radiated=True, momentum=(0.3 * np.cos(angle), 0.3 * np.sin(angle), 0))
    sample = events([P(pdg, momentum=(2.0, 0, 0)), P(-pdg), photon], TAG, noise=0)
    change = reconstruct(sample)["sig_delta_e"] - reconstruct(sample, photon_cone=0.0)["sig_delta_e"]
    assert change == pytest.approx(0.32 if added else 0.0, abs=0.01)


def test_mass_constraints_sharpen_delta_e_but_hide_no_loss():
    sample = events([psi(), kshort()], TAG, 300)
    widths = [reconstruct(sample, mass_constraints=on)["sig_delta_e"].std() for on in (True, False)]
    assert widths[0] < 0.8 * widths[1]
    lossy = events([P(443, (P(22, lost=True, radiated=True), P(13), P(-13))), P(321)], TAG, 20)
    assert (reconstruct(lossy)["sig_delta_e"] < -0.3).all()


@pytest.mark.parametrize("code", [421, 411, 310])
def test_a_pseudo_track_equals_a_fit_of_the_whole_chain(code):
    """SciPy fits the B vertex, the daughter's flight and every momentum at once, with the daughter's mass."""
    daughters = {421: (-321, 211), 411: (-321, 211, 211), 310: (-211, 211)}[code]
    flight, charge = 2.0 if code == 310 else 0.3, float(code == 411)
    sample = events([P(code, tuple(map(P, daughters)), flight), P(-211)], [P(14), P(-14)], 5, seed=code)
    columns = reconstruct(sample)
    size = np.hypot(KEKB.ip_size, [0.0021, 0.0021, 0])
    for event, tracks in enumerate(sample[1].rows.reshape(5, -1)):  # the prompt pion comes first
        roots = np.linalg.cholesky(tracks["cov"])

        def residuals(x, tracks=tracks, roots=roots):
            momenta, decay = x[6:].reshape(-1, 3), x[3:6]
            total = np.sum(
                [fv.on_shell(p, MASS[abs(d)]) for p, d in zip(momenta[1:], daughters, strict=True)], 0
            )
            points = [x[:3]] + [decay] * len(daughters)
            helices = [
                helix_through(*each, ALPHA) for each in zip(points, momenta, tracks["charge"], strict=True)
            ]
            whitened = np.linalg.solve(roots, (tracks["helix"] - helices)[..., None]).ravel()
            d0, _, _, z0, _ = helix_through(decay - x[:3], total[1:], charge, ALPHA)
            exact = np.array([d0, z0, 10 * (fv.invariant_mass(total) - MASS[code])]) / 1e-5
            return np.concatenate([whitened, x[:3] / size, exact])

        truth = sample[0].rows[sample[0].offsets[event] + tracks["mc"]]
        start = [truth[name][i] for i in (0, 1) for name in "xyz"]
        start += [row[name] for row in truth for name in ("px", "py", "pz")]
        best = optimize.least_squares(residuals, start, "3-point", x_scale="jac", xtol=1e-13, ftol=1e-13)
        errors = np.sqrt(np.diag(np.linalg.inv(best.jac.T @ best.jac)))
        for i, name in enumerate("xyz"):
            assert columns[f"sig_{name}"][event] == pytest.approx(best.x[i], abs=0.02 * errors[i])
            assert columns[f"sig_{name}_err"][event] == pytest.approx(errors[i], rel=0.02)


@pytest.mark.parametrize("noise", [1.0, 1.25])
@pytest.mark.parametrize("daughter", [d0(PI0, flight=0.3), P(411, (kshort(), P(211)), 0.3)])
def test_pulls_of_a_lone_pseudo_track(daughter, noise):
    sample = events([daughter, PI0], [P(14), P(-14)], 600, noise=noise)
    columns = reconstruct(sample)
    pulls = (columns["sig_z"] - decay_points(sample[0], SIGNAL)[:, 2]) / columns["sig_z_err"]
    assert (abs(np.nanstd(pulls) - 1) < 0.1) == (noise == 1.0)


def test_an_event_without_particles():
    empty = [Jagged(lists.rows[:0], np.zeros(2, np.int64)) for lists in events([psi(), P(321)], TAG)]
    columns = reconstruct(empty)
    assert columns["status"] == Status.SIGNAL_NOT_FOUND and np.isnan(columns["dt"])
