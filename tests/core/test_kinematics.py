import numpy as np
import pytest
import vector
from hypothesis import given, settings, strategies as st

from y4s.core.maths import fourvector as fv, helix

component = st.floats(-3, 3, allow_subnormal=False)
momenta = st.tuples(component, component, component)
masses = st.floats(0.1, 10)
ALPHA = helix.alpha_of(1.5)


def as_vector(p):
    return vector.obj(E=p[0], px=p[1], py=p[2], pz=p[3])


@settings(derandomize=True, deadline=None)
@given(momenta, masses, momenta, masses)
def test_boosts_agree_with_vector(k, m, frame_k, frame_m):
    p, frame = fv.on_shell(k, m), fv.on_shell(frame_k, frame_m)
    boosted = fv.boost_from(p, frame, frame_m)
    expected = as_vector(p).boost_p4(as_vector(frame))
    assert boosted == pytest.approx((expected.E, expected.px, expected.py, expected.pz), abs=1e-8)
    assert fv.boost_to(boosted, frame, frame_m) == pytest.approx(p, abs=1e-8)


@settings(derandomize=True)
@given(momenta.filter(lambda k: fv.norm(k) > 1e-3))
def test_perpendiculars_are_right_handed(k):
    axis = fv.unit(k)
    frame = np.array([*fv.perpendiculars(axis), axis])
    np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=1e-12)
    assert np.linalg.det(frame) == pytest.approx(1)


@settings(derandomize=True)
@given(momenta, momenta.filter(lambda k: np.hypot(k[0], k[1]) > 0.05), st.sampled_from([-1, 1]))
def test_helix_passes_through_its_point(point, momentum, charge):
    fitted = helix.helix_through(point, momentum, charge, ALPHA)
    arc = helix.wrapped(fitted[helix.PHI0] - np.arctan2(momentum[1], momentum[0])) / fitted[helix.OMEGA]
    assert helix.point_at(fitted, arc) == pytest.approx(point, abs=1e-8)
    assert helix.momentum_at(fitted, arc, ALPHA) == pytest.approx(momentum, abs=1e-9)


def test_positive_particle_bends_as_the_lorentz_force_says():
    assert pytest.approx(222.4, abs=0.05) == ALPHA
    half_circle = helix.point_at(helix.helix_through((0, 0, 0), (1, 0, 0), 1, ALPHA), np.pi * ALPHA)
    assert half_circle == pytest.approx((0, -2 * ALPHA, 0), abs=1e-9)
