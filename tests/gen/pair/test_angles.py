"""gen.rho_bar and gen.eta_bar."""

import cmath

import pytest

from y4s.core.errors import InputError
from y4s.gen.files.opening import Source, decay_source, master_source
from y4s.gen.pair.plan import Plan
from y4s.gen.settings import GenSettings

APEX = 0.3 + 0.2j
BETA, GAMMA, ALPHA = -cmath.phase(1 - APEX), cmath.phase(APEX), cmath.phase((APEX - 1) / APEX)
SETTINGS = {"rho_bar": APEX.real, "eta_bar": APEX.imag}


def plan(old="", new="", **settings):
    text = decay_source("jpsi-ks").text.replace(old, new)
    return Plan(master_source(None), Source("my.dec", text), GenSettings(**SETTINGS | settings))


def test_signal_and_generic_decays_follow_the_apex():
    made = plan()
    assert made.summary["S"] == pytest.approx(cmath.exp(2j * BETA).imag)
    states = {state.channel.daughters: state for state in made.channels.states["B0"]}
    assert states["pi+", "pi-"].timing.asymmetries[0] == pytest.approx(cmath.exp(2j * ALPHA).imag)
    assert states["J/psi", "K*S"].channel.arguments[0] == pytest.approx(BETA)
    assert states["rho0", "rho0"].channel.arguments[0] == pytest.approx(ALPHA)


def test_every_angle_of_the_master_table_is_set():
    lines = [line.split() for line in master_source(None).text.splitlines() if line.startswith("Define")]
    table = {w[1]: float(w[2]) for w in lines if any(a in w[1].lower() for a in ("alpha", "beta", "gamma"))}
    apex = cmath.rect(cmath.sin(table["beta"]).real / cmath.sin(table["alpha"]).real, table["gamma"])
    assert GenSettings(rho_bar=apex.real, eta_bar=apex.imag).ckm_angles == pytest.approx(table, abs=1e-3)


def test_a_phase_that_cannot_follow_is_refused():
    with pytest.raises(InputError, match="cannot reach this SSD_CP"):
        plan("minusTwoBeta", "-0.78")
    with pytest.raises(InputError, match="set gamma too"):
        plan("Alias B0sig B0", "Define gamma 1.2\nAlias B0sig B0")
    assert plan("minusTwoBeta", "-0.78", S=0.1).summary["S"] == pytest.approx(0.1)


@pytest.mark.parametrize("given", [{"rho_bar": 0.1}, {"rho_bar": 1, "eta_bar": 0}])
def test_half_an_apex_or_a_corner_is_refused(given):
    with pytest.raises(ValueError, match="rho_bar"):
        GenSettings(**given)
