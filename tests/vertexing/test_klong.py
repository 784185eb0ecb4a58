"""A K_L in the signal: its cluster is needed, and the B's mass gives its momentum."""

import numpy as np
import pytest
import vector

import y4s
from y4s.core.measured import KLONG
from y4s.vertexing.klong import klong_momentum

TABLE = {"tagging.tagger": "table"}


def cluster_towards(theta, phi):
    return np.array([(theta, phi, 0.0, 0)], KLONG)[0]


@pytest.mark.parametrize(("charge", "mass"), [(0, 5.27972), (-1, 5.27941)])
def test_the_solution_has_the_direction_and_both_masses(charge, mass):
    others = vector.obj(px=0.5, py=-1.2, pz=2.0, mass=3.0969)
    e, px, py, pz = klong_momentum(cluster_towards(1.9, 2.0), (others.E, 0.5, -1.2, 2.0), charge)
    klong = vector.obj(px=px, py=py, pz=pz, E=e)
    assert [klong.theta, klong.phi, klong.mass, (klong + others).mass] == pytest.approx(
        [1.9, 2.0, 0.497611, mass]
    )


@pytest.mark.parametrize("others", [(5.0, 0.0, 0.0, 0.0), (6.0, 0.0, 0.0, 1.0), (np.nan,) * 4])
def test_others_that_are_too_heavy_leave_none(others):
    assert np.isnan(klong_momentum(cluster_towards(1.9, 2.0), others, 0)).all()


def test_jpsi_klong():
    events = y4s.generate("jpsi-kl", 4000, seed=1, keep="mc", settings=TABLE)
    assert (
        events.selected.to_numpy().mean()
        < y4s.generate("jpsi-ks", 4000, seed=1, settings=TABLE).selected.to_numpy().mean()
    )
    events = events[events.selected]
    assert np.isnan(events.sig.mbc.to_numpy()).all()
    assert np.quantile(abs(events.sig.delta_e.to_numpy()), 0.68) < 0.005
    true = np.cos(events.mc.p4[:, 1].boostCM_of(events.mc.p4[:, 0]).theta)
    assert np.quantile(abs(events.sig.cos_theta - true).to_numpy(), 0.68) < 0.15


@pytest.mark.parametrize(("daughters", "solved"), [("phi", True), ("K_L0 K_L0", False)])
def test_a_klong_from_a_resonance_counts_but_two_leave_no_momentum(tmp_path, daughters, solved):
    decays = {"Upsilon(4S)": "B+sig B- VSS", "B+sig": f"pi+ {daughters} PHSP", "phi": "K_L0 K_S0 PHSP"}
    blocks = (f"Decay {name}\n1 {line};\nEnddecay\n" for name, line in decays.items())
    (tmp_path / "a.dec").write_text("Alias B+sig B+\n" + "".join(blocks))
    events = y4s.generate(tmp_path / "a.dec", 500, seed=1, settings=TABLE)
    energies = events.sig.delta_e[events.sig.found].to_numpy()
    assert len(energies) > 10
    # A badly measured event may have no solution.
    assert np.mean(abs(energies) < 0.01) > 0.5 if solved else np.isnan(energies).all()
