"""A kind of fit that y4s does not know, added from outside in one class."""

import pytest

import y4s
from y4s.fitting.registry import KINDS


class DampedMixing(y4s.TaggedFit):
    name = "damped"
    required = ("q", "sig_flavour")
    parameters = {"damping": y4s.Parameter(0.4, limits=(-1, 1), floats=True, measured=True)}  # noqa: RUF012

    def coefficients(self, p, columns):
        return y4s.Coefficients(cos=(p["damping"] - 1.0) * columns["sig_flavour"])

    def tag_sign(self, columns):
        return -columns["q"] * columns["sig_flavour"]


@pytest.fixture(scope="module")
def events():
    y4s.register_fit(DampedMixing)
    yield y4s.generate("d-pi", 8000, seed=1)
    del KINDS["damped"]


def test_it_fits_and_plots(events, run_y4s, tmp_path):
    result = y4s.fit("damped", events)
    assert list(result.errors) == ["damping"] and y4s.likelihood("damped", events).limits == [(-1, 1)]
    assert abs(result.values["damping"]) < 3 * result.errors["damping"] < 0.15
    assert "damping" in result.plot().get_suptitle()
    y4s.write(events, tmp_path / "a.root")
    assert result.quoted("damping") in run_y4s("fit", "damped", tmp_path / "a.root")[1]


def test_its_toys_follow_its_own_density(events):
    row = y4s.toys("damped", 30, 1000, seed=1, like=events).ensemble.summary()["damping"]
    assert row["true"] == pytest.approx(0.4) and abs(row["bias"]) < 3 * row["bias_error"] < 0.05
    assert row["pull_width"] == pytest.approx(1, abs=0.35)
