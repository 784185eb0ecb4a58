"""Runs the cascade on small decay chains, and tests its samples against densities."""

from dataclasses import replace
from functools import cache

import numpy as np
import vector
from particle import PDGID
from scipy import stats

from y4s.core.records import PARTICLE
from y4s.gen.decay_table import Channel
from y4s.gen.decays.cascade import Cascade
from y4s.gen.decays.compiler import compile_table
from y4s.gen.decays.layout import B_DECAY
from y4s.gen.decays.models.catalogue import MODELS, review
from y4s.gen.files.reader import decay_table


@cache
def master():
    return decay_table("generic")


def parse(text):
    """From "parent > daughters MODEL arguments"."""
    parent, _, *words = text.split()
    at = next(i for i, word in enumerate(words) if word in MODELS or word in ("NO_SUCH", "SVS_CP_ISO"))
    return parent, Channel(
        1.0, tuple(words[:at]), words[at], tuple(map(float, words[at + 1 :])), False, "f:1"
    )


def table_of(*lines):
    """The master table's particles, of which only those that get a line decay."""
    table = {name: replace(species, channels=[]) for name, species in master().items()}
    for parent, channel in map(parse, lines):
        table[parent].channels.append(channel)
        assert review(table, table[parent], channel).error is None
    return table


def heads_of(table, names, n):
    """Two particles in flight under a dummy mother, and their first channels."""
    heads, b_decays = np.zeros((n, 3), PARTICLE), np.zeros((n, 2), B_DECAY)
    for head, name, p in zip(heads.T[1:], names, [(0.3, -0.4, 2.0), (-0.3, 0.4, 2.4)], strict=True):
        species = table[name]
        head["px"], head["py"], head["pz"], head["e"] = *p, np.hypot(species.mass, np.linalg.norm(p))
        head["mass"], head["pdg"], head["charge"] = species.mass, species.pdg, species.three_charge // 3
        head["species"] = list(table).index(name)
    heads["mother"][:, 0], heads["side"] = -1, (0, 1, 2)
    heads["first_daughter"][:, 0], heads["n_daughters"][:, 0] = 1, 2
    b_decays["proper_time"] = 1.5
    return heads, b_decays


@cache
def _baryon_number(pdg):
    return np.sign(pdg) * PDGID(pdg).is_baryon


def check_events(particles):
    """Links, masses, and four-momentum, charge and baryon number at every vertex below the first."""
    rows, starts = particles.rows, np.repeat(particles.offsets[:-1], np.diff(particles.offsets))
    place = np.arange(len(rows)) - starts
    daughters, decayed = rows["mother"] > 0, (rows["n_daughters"] > 0) & (place > 0)
    mothers = (starts + rows["mother"])[daughters]
    assert np.isfinite([rows[name] for name in ("e", "px", "py", "pz", "mass", "x", "y", "z", "t")]).all()
    assert (np.bincount(mothers, minlength=len(rows)) == rows["n_daughters"])[place > 0].all()
    rank = place[daughters] - rows["first_daughter"][mothers]
    assert ((rank >= 0) & (rank < rows["n_daughters"][mothers]) & (mothers < np.flatnonzero(daughters))).all()
    assert (rows["side"][daughters] == rows["side"][mothers]).all()
    codes, which = np.unique(rows["pdg"], return_inverse=True)
    baryons = np.array([_baryon_number(code) for code in codes.tolist()])[which]
    for values in (rows["e"], rows["px"], rows["py"], rows["pz"], rows["charge"], baryons):
        sums = np.bincount(mothers, values[daughters], len(rows))
        np.testing.assert_allclose(sums[decayed], values[decayed], atol=1e-7)
    squared = rows["e"] ** 2 - rows["px"] ** 2 - rows["py"] ** 2 - rows["pz"] ** 2
    np.testing.assert_allclose(squared[place > 0], rows["mass"][place > 0] ** 2, atol=1e-7)


class Sample:
    """Checked events of one chain. `sample["K+"]` is that particle's four-momentum in each of them."""

    def __init__(self, *lines, n=40_000, amplitudes=0, table=None):
        table, top = table or table_of(*lines), lines[0].split()[0]
        cascade = Cascade(compile_table(table, [top]), secondary_lifetimes=True, fsr=False)
        heads, b_decays = heads_of(table, [top, "gamma"], n)
        b_decays["channel"][:, 1], b_decays["amplitudes"] = -1, amplitudes
        particles, status = cascade.run(heads, b_decays, 1, 0)
        check_events(particles)
        assert not status.any() and cascade.violations == 0
        self.rows = particles.rows.reshape(n, -1)

    def find(self, name, which=0):
        places = [i for i, code in enumerate(self.rows["pdg"][0]) if code == master()[name].pdg and i != 2]
        return self.rows[:, places[which]]

    def __getitem__(self, key):
        rows = self.find(*key) if isinstance(key, tuple) else self.find(key)
        return vector.array({"E": rows["e"], "px": rows["px"], "py": rows["py"], "pz": rows["pz"]})


def seen_from(*chain):
    """The direction of the last four-vector, after boosts into the rest frames of the others in turn."""
    frame, *rest = chain
    rest = [p.boostCM_of_p4(frame) for p in rest]
    return seen_from(*rest) if len(rest) > 1 else rest[0].to_Vector3D().unit()


def helicity_angles(b, first, its_daughter, second, its_second_daughter):
    """cos θ₁, cos θ₂, and the azimuth of the first daughter from the second about `first`'s direction."""
    z, one, two = (
        seen_from(b, first),
        seen_from(b, first, its_daughter),
        seen_from(b, second, its_second_daughter),
    )
    return one.dot(z), -two.dot(z), np.arctan2(two.cross(one).dot(z), one.dot(two) - one.dot(z) * two.dot(z))


def p_value(values, ranges, density, bins=20, order=4):
    """Of χ² against a density, which Gauss–Legendre quadrature integrates over each bin."""
    observed, edges = np.histogramdd(np.column_stack(values), bins, ranges)
    assert observed.sum() == len(values[0])
    nodes, weights = np.polynomial.legendre.leggauss(order)
    axes = [(e[:-1, None] + np.diff(e)[:, None] * (nodes + 1) / 2).ravel() for e in edges]
    expected = density(*np.meshgrid(*axes, indexing="ij", sparse=True)) + np.zeros([len(a) for a in axes])
    for _ in edges:
        expected = np.moveaxis(
            np.tensordot(weights, expected.reshape(-1, order, *expected.shape[1:]), (0, 1)), 0, -1
        )
    expected *= observed.sum() / expected.sum()
    full = expected > 10
    excess = observed[~full].sum() - expected[~full].sum()
    chi2 = ((observed - expected)[full] ** 2 / expected[full]).sum() + excess**2 / (expected[~full].sum() + 1)
    return stats.chi2.sf(chi2, full.sum() - 1)
