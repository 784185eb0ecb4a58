import numpy as np
import pytest
from scipy import integrate, stats

from y4s.core import random
from y4s.core.constants import ALPHA_QED, M_ELECTRON, M_KAON, M_MUON, M_PION
from y4s.core.jit import kernel
from y4s.core.records import PARTICLE
from y4s.gen.decays.layout import MAX_PRODUCTS
from y4s.gen.decays.radiation import SOFTEST_PHOTON, radiate

M_JPSI = 3.0969
KEPT = 10  # products of each decay


@kernel
def _radiate_many(streams, mass, born, products, out, counts):
    random.start(streams[0], 1, 0, random.RADIATION, 0)
    for event in range(len(counts)):
        for i in range(len(born)):
            products[i] = born[i]
        counts[event] = radiate(streams[0], mass, products, len(born))
        for i in range(min(counts[event], KEPT)):
            out[event, i, 0], out[event, i, 1] = products[i].e, products[i].px
            out[event, i, 2], out[event, i, 3] = products[i].py, products[i].pz


def decay(*particles):
    """From (pdg, charge, mass, momentum); the last particle balances the others."""
    born = np.zeros(len(particles), PARTICLE)
    for row, (row.pdg, row.charge, row.mass, *momentum) in zip(born, particles, strict=True):
        row.px, row.py, row.pz = momentum or [-born[axis].sum() for axis in ("px", "py", "pz")]
        row.e = np.linalg.norm([row.mass, row.px, row.py, row.pz])
    return born


def pair(pdg, mass):
    return decay((pdg, -1, mass, 0, 0, np.sqrt(M_JPSI**2 / 4 - mass**2)), (-pdg, 1, mass))


def radiated(born, n):
    """Four-momenta by event and product, padded with zeros."""
    out, counts = np.zeros((n, KEPT, 4)), np.zeros(n, int)
    _radiate_many(random.new_streams(), born["e"].sum(), born, np.zeros(MAX_PRODUCTS, PARTICLE), out, counts)
    assert counts.max() <= KEPT
    return out


K_PI_PI = decay((-321, -1, M_KAON, 0, 0, 0.6), (211, 1, M_PION, 0.4, 0, -0.2), (211, 1, M_PION))
DECAYS = {
    "ee": pair(11, M_ELECTRON),
    "massless recoil": decay((11, -1, M_ELECTRON, 1.0, 2.0, -1.0), (-12, 0, 0.0)),
    "K pi pi": K_PI_PI,
    "at rest": decay((2224, 2, 1.232, 0, 0, 0), (11, -1, M_ELECTRON, 0.3, 0, 0), (22, 0, 0.0)),
    "conversion": decay((11, -1, M_ELECTRON, 0, 0, 0.03), (-11, 1, M_ELECTRON, 0.001, 0, 0.04), (22, 0, 0.0)),
}


@pytest.mark.parametrize("name", DECAYS)
def test_four_momentum_and_masses_are_kept(name):
    born = DECAYS[name]
    p = radiated(born, 30_000)
    assert p[:, len(born), 0].any()
    assert np.abs(p.sum(axis=1) - [born["e"].sum(), 0, 0, 0]).max() < 1e-10
    masses = np.pad(born["mass"], (0, KEPT - len(born)))
    assert np.abs(p[..., 0] ** 2 - (p[..., 1:] ** 2).sum(axis=-1) - masses**2).max() < 1e-10


def test_neutral_products_do_not_radiate():
    assert not radiated(decay((111, 0, 0.135, 0, 0, 1.0), (22, 0, 0.0)), 1000)[:, 2:].any()


@pytest.mark.parametrize(("pdg", "mass"), [(11, M_ELECTRON), (13, M_MUON)])
def test_hardest_photon_follows_the_first_order_spectrum_exponentiated(pdg, mass):
    n, edges = 200_000, np.array([0.003, 0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9])
    x = 2 * radiated(pair(pdg, mass), n)[:, 2:, 0].max(axis=1) / M_JPSI
    seen = np.histogram(x, edges)[0]

    def p_value(splitting):
        def spectrum(x):
            return ALPHA_QED / np.pi * splitting(x) / x * (np.log(M_JPSI**2 * (1 - x) / mass**2) - 1)

        expected = n * np.diff([np.exp(-integrate.quad(spectrum, edge, 0.98)[0]) for edge in edges])
        return stats.chi2.sf(((seen - expected) ** 2 / expected).sum(), len(seen))

    assert p_value(lambda x: 1 + (1 - x) ** 2) > 1e-3
    assert p_value(lambda x: 2 * (1 - x)) < 1e-6  # a scalar's


def test_soft_photons_follow_the_coherent_current():
    """The covariant current includes the charged parent, which the generator never looks at."""
    n, low, high = 300_000, 1.2 * SOFTEST_PHOTON, 0.01
    photons = radiated(K_PI_PI, n)[:, 3:].reshape(-1, 4)
    photons = photons[(photons[:, 0] > low) & (photons[:, 0] < high)]
    cosine, phi = photons[:, 3] / photons[:, 0], np.arctan2(photons[:, 2], photons[:, 1])
    seen = np.histogram2d(cosine, phi, (5, 5), [(-1, 1), (-np.pi, np.pi)])[0]

    steps = (np.arange(500) + 0.5) / 250 - 1
    cosine, phi = np.meshgrid(steps, np.pi * steps, indexing="ij")
    sine, metric = np.sqrt(1 - cosine**2), np.array([1, -1, -1, -1])
    k = np.stack([np.ones_like(phi), sine * np.cos(phi), sine * np.sin(phi), cosine], axis=-1)
    legs = [(row.charge, np.array([row.e, row.px, row.py, row.pz])) for row in K_PI_PI]
    legs.append((-1, np.array([1.0, 0, 0, 0])))
    currents = [p / (k @ (metric * p))[..., None] for _, p in legs]

    def p_value(intensity):
        cells = intensity.reshape(5, 100, 5, 100).mean(axis=(1, 3)) / 25
        expected = n * ALPHA_QED / np.pi * np.log(high / low) * cells
        return stats.chi2.sf(((seen - expected) ** 2 / expected).sum(), 25)

    coherent = sum(charge * current for (charge, _), current in zip(legs, currents, strict=True))
    assert p_value(-(coherent**2) @ metric) > 1e-3
    assert p_value(sum(-((current - currents[-1]) ** 2) @ metric for current in currents[:-1])) < 1e-6


def test_a_collinear_photon_takes_its_energy_from_its_electron():
    born = decay((11, -1, M_ELECTRON, 0, 0, 0.5), (-12, 0, 0.0, 1.0, 0, 0), (421, 0, 1.865))
    p = radiated(born, 50_000)
    p = p[(p[:, 4, 0] == 0) & (p[:, 3, 0] > 0.1)]
    p = p[p[:, 3, 3] / p[:, 3, 0] > np.cos(0.01)]
    assert len(p) > 100
    assert p[:, 0, 0] + p[:, 3, 0] == pytest.approx(0.5, abs=1e-3)
