"""Each rule of the tag vertex and of the selection, on hand-made events."""

import numpy as np
import pytest
from vertexing.toy import KEKB, P, decay_points, events, reconstruct, roles_of

from y4s.core.constants import C_LIGHT
from y4s.core.records import SIGNAL, TAG
from y4s.vertexing.status import Role, Status

PSI_K = [P(443, (P(13), P(-13))), P(321)]
PROMPT = [P(211, momentum=(1, 0, 0.2)), P(211, momentum=(0, -1, 0.1)), P(321, momentum=(-0.7, 0.7, 0))]
ALONG_X = (1.0, 0, 0)
POOR_Z = np.diag([1e-5, 1e-6, 1e-9, 0.051**2, 1e-6])


def run(tag, signal=PSI_K, **settings):
    """The event's columns, and the roles of the tag's tracks."""
    sample = events(signal, tag, noise=0)
    columns = {name: values[0] for name, values in reconstruct(sample, **settings).items()}
    roles = roles_of(sample, **settings)[sample[0].rows["side"][sample[1].rows["mc"]] == TAG]
    assert columns["tag_n_tracks"] == (roles == Role.TAG_VERTEX).sum()
    assert columns["tag_n_pruned"] == (roles == Role.PRUNED).sum()
    return columns, roles.tolist()


@pytest.mark.parametrize(
    ("change", "settings", "role"),
    [
        ({"track": {"n_3d": 1, "n_rphi": 1, "n_z": 2}}, {}, Role.TAG_VERTEX),
        ({"track": {"n_3d": 0, "n_rphi": 1, "n_z": 2}}, {}, Role.FEW_HITS),
        ({"track": {"n_3d": 1, "n_z": 1}}, {}, Role.FEW_HITS),
        ({"track": {"n_3d": 1, "n_z": 1}}, {"min_z_hits": 1}, Role.TAG_VERTEX),
        ({"track": {"first_layer": 1}}, {"max_first_layer": 1}, Role.TAG_VERTEX),
        ({"track": {"first_layer": 2}}, {"max_first_layer": 1}, Role.FEW_HITS),
        ({"track": {"cov": POOR_Z}}, {}, Role.POOR_Z),
        ({"track": {"cov": POOR_Z * 0.95}}, {}, Role.TAG_VERTEX),
        ({"offset": (0, 0.055, 0)}, {"max_reduced_chi2": 1e3}, Role.FAR),
        ({"offset": (0, 0.045, 0)}, {"max_reduced_chi2": 1e3}, Role.TAG_VERTEX),
        ({"offset": (0, 0, 0.03)}, {}, Role.TAG_VERTEX),
        ({"offset": (0, 0, 0.2)}, {}, Role.PRUNED),
    ],
)
def test_track_cuts(change, settings, role):
    columns, roles = run([*PROMPT, P(211, momentum=ALONG_X, **change)], **settings)
    assert roles == [Role.TAG_VERTEX] * 3 + [role]
    if role != Role.TAG_VERTEX:  # a track that is left out leaves no trace
        assert columns["tag_z"] == run(PROMPT, **settings)[0]["tag_z"]


def test_distance_is_to_the_signal_vertex_or_else_the_ip():
    shifted = [P(211, momentum=ALONG_X, offset=(0, 0.06, 0))]
    moved_signal = P(511, tuple(PSI_K), offset=(0, 0.06, 0))
    loose = {"max_reduced_chi2": 1e4, "flight_smear": 0.1}
    assert run(shifted, moved_signal, **loose)[1] == [Role.TAG_VERTEX]
    assert run(shifted, [P(14), P(-14)], **loose)[1] == [Role.FAR]


@pytest.mark.parametrize(
    ("code", "flight", "partner", "vetoed"),
    [(310, 0.2, {}, True), (310, 0.2, {"n_z": 0}, True), (310, 0.0, {}, False), (421, 0.2, {}, False)],
)
def test_kshort_veto_needs_its_mass_and_a_flight(code, flight, partner, vetoed):
    pair = P(code, (P(211), P(-211, track=partner)), flight, momentum=(1.0, 0.5, 0))
    assert (run([*PROMPT, pair], max_track_distance=1.0)[1][3] == Role.KSHORT) == vetoed
    assert Role.KSHORT not in run([*PROMPT, pair], max_track_distance=1.0, kshort_window=0.0)[1]


@pytest.mark.parametrize(
    ("pdg", "p", "protected"), [(13, 1.3, True), (11, 1.3, True), (13, 0.9, False), (211, 1.3, False)]
)
def test_a_fast_lepton_is_never_pruned(pdg, p, protected):
    columns, roles = run([*PROMPT, P(pdg, momentum=(p, 0, 0), offset=(0, 0, 0.2))])
    assert columns["tag_has_lepton"] == protected
    kept, pruned = [Role.TAG_VERTEX], [Role.PRUNED]
    assert roles == (pruned * 3 + kept if protected else kept * 3 + pruned)


def test_only_the_fastest_lepton_is_protected():
    leptons = [P(13, momentum=(1.3, 0, 0)), P(11, momentum=(0, 1.6, 0), offset=(0, 0, 0.2))]
    assert run(leptons)[1] == [Role.PRUNED, Role.TAG_VERTEX]


def test_the_last_track_must_pass_too():
    columns, roles = run([P(13, momentum=(2.0, 0, 0), offset=(0, 0.04, 0))])
    assert roles == [Role.NO_VERTEX] and columns["status"] == Status.TAG_FIT_FAILED
    assert np.isnan([columns["tag_z"], columns["dt"]]).all() and not columns["tag_has_lepton"]
    assert run([P(211, lost=True), P(22)])[0]["status"] == Status.NO_TAG_TRACK


@pytest.mark.parametrize(
    ("constraint", "ndf"), [("ip-profile", 6), ("ip-tube", 5), ("b-tube", 5), ("none", 3)]
)
def test_degrees_of_freedom(constraint, ndf):
    columns, _ = run(PROMPT, constraint=constraint)
    assert (columns["tag_ndf"], columns["sig_ndf"]) == (ndf, ndf - 2)


@pytest.mark.parametrize("dt_axis", ["z", "boost"])
def test_dt_is_the_separation_along_the_axis(dt_axis):
    sample = events(P(511, tuple(PSI_K), 0.05), P(511, tuple(PROMPT), 0.01), 10, noise=0)
    columns = reconstruct(sample, constraint="none", dt_axis=dt_axis)
    axis = (
        np.array(KEKB.momentum[1:]) / np.linalg.norm(KEKB.momentum[1:]) if dt_axis == "boost" else [0, 0, 1]
    )
    separation = (decay_points(sample[0], SIGNAL) - decay_points(sample[0], TAG)) @ axis
    np.testing.assert_allclose(columns["dt"], separation / (KEKB.beta_gamma * C_LIGHT), atol=1e-5)
    error = "l_err" if dt_axis == "boost" else "z_err"
    total = np.hypot(columns[f"sig_{error}"], columns[f"tag_{error}"])
    np.testing.assert_allclose(columns["dt_err"], total / (KEKB.beta_gamma * C_LIGHT))


def test_the_b_tubes_hold_however_far_the_b_mesons_fly():
    sample = events(P(511, tuple(PSI_K), 0.3), P(511, (P(211), P(-211)), 0.3), 10, noise=0)
    options = {"max_track_distance": 1.0, "max_reduced_chi2": 1e9}
    tubes, profile = (reconstruct(sample, constraint=name, **options) for name in ("b-tube", "ip-profile"))
    for side in ("sig", "tag"):
        assert tubes[f"{side}_chi2"].mean() < 2 and profile[f"{side}_chi2"].mean() > 10


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({}, Status.SELECTED),
        ({"max_xi": 1.0}, Status.POOR_TAG_VERTEX),
        ({"max_h": 1.0}, Status.POOR_TAG_VERTEX),
        ({"max_single_track_error": 1e-4}, Status.POOR_SIGNAL_VERTEX),
        ({"max_multi_track_error": 1e-4}, Status.POOR_TAG_VERTEX),
        ({"max_dt": 1e-6}, Status.DT_OUT_OF_RANGE),
        ({"max_dt": 1e-6, "max_xi": 1.0}, Status.POOR_TAG_VERTEX),
    ],
)
def test_status_is_the_first_cut_that_fails(settings, status):
    columns, _ = run([*PROMPT, P(211, momentum=ALONG_X, offset=(0, 0, 0.03))], [P(211), P(22)], **settings)
    assert (columns["status"], columns["selected"]) == (status, status == Status.SELECTED)
    assert np.isfinite(columns["dt"])
