"""Each part of the density is normalised within any window of Δt."""

import numpy as np
import pytest
from fitting.made_up import KNOWN, template, toys

from y4s.core.columns import take
from y4s.fitting.bfactory.combinatorial.density import background_density
from y4s.fitting.bfactory.combinatorial.settings import published_shape
from y4s.fitting.bfactory.kinds import fit_samples
from y4s.fitting.resolution.function import Resolution


@pytest.mark.parametrize("window", [(-3.0, 3.0), (-2.0, 30.0), (0.0, 9.0), (1.0, 4.0), (-8.0, -0.5)])
def test_the_density_integrates_to_one(window):
    dt, model = np.linspace(*window, 4001), Resolution("belle-29fb", window=window)
    signal = model.pdf(dt[:, None], take(template("cp"), slice(12)), 1.5)
    np.testing.assert_allclose(np.trapezoid(signal, dt, axis=0), 1, atol=1e-5)
    background = background_density(published_shape("d-pi") | {"mu_tau": 0.4}, dt, 0.7, "multi", window)
    assert np.trapezoid(background, dt) == pytest.approx(1, abs=1e-5)


def test_a_narrow_window_holds_fewer_outliers():
    many = {"f_ol_multi": 0.08, "f_ol_single": 0.08}
    events = toys("lifetime", 30_000, model=Resolution("belle-29fb", many))(1, 0)
    result = fit_samples("lifetime", [events], Resolution("belle-29fb", many, window=5), fix=["s*", "f_*"])
    assert result.values["tau_b0"] == pytest.approx(KNOWN["tau_b0"], abs=3 * result.errors["tau_b0"])
