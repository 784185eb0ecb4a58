"""Each event's signal fraction, from an unbinned fit in M_bc and ΔE."""

from typing import NamedTuple

import numpy as np

from y4s.core.errors import InputError
from y4s.core.records import Floats
from y4s.fitting.engine.dual import Number, Values, chain, exp, value_of
from y4s.fitting.engine.minimise import settle
from y4s.fitting.resolution.parameters import M_B0
from y4s.fitting.resolution.special import gauss, gauss_cdf, tail_gauss, tail_gauss_cdf

# name: (start, low, high), in GeV. The limits keep the signal's tails from imitating the background.
_PARAMETERS = {
    "signal": (0.5, 0.0, 1.0),
    "mbc_mean": (M_B0, M_B0 - 0.004, M_B0 + 0.004),
    "mbc_sigma": (0.0028, 0.0003, 0.006),
    "de_mean": (0.0, -0.03, 0.03),
    "de_sigma": (0.012, 0.001, 0.05),
    "mbc_shift": (0.0, -0.3, 0.3),  # of the peak in M_bc with ΔE: both depend on the beam energy
    "de_wide": (0.1, 0.0, 0.5),
    "de_scale": (2.0, 1.5, 4.0),
    "de_lossy": (0.1, 0.0, 0.7),  # the share that lost energy, mostly to radiation
    "de_tail": (0.1, 0.01, 2.0),
    "de_flat": (0.01, 0.0, 0.05),  # the share with a badly measured track
    "mbc_lossy": (0.3, 0.0, 1.0),  # of those, the share in a tail of M_bc
    "argus_slope": (-20.0, -200.0, 50.0),
    "de_slope": (0.0, -0.99, 0.99),
}
_MBC_TAIL = 0.006  # GeV; it holds under 1% of the signal, too little to fit its length
_BLOCK = 6000


class Region(NamedTuple):
    """The ranges that the events fill. M_bc ends at the beam energy."""

    mbc: tuple[float, float]
    delta_e: tuple[float, float]


def _peak(x: Floats, edges: tuple[float, float], mean: Number, sigma: Number) -> Number:
    return gauss(x - mean, sigma) / (gauss_cdf(edges[1] - mean, sigma) - gauss_cdf(edges[0] - mean, sigma))


def _low_tail(x: Floats, edges: tuple[float, float], mean: Number, sigma: Number, tau: Number) -> Number:
    inside = tail_gauss_cdf(mean - edges[0], tau, sigma) - tail_gauss_cdf(mean - edges[1], tau, sigma)
    return tail_gauss(mean - x, tau, sigma) / inside


def _argus(mbc: Floats, edges: tuple[float, float], slope: Number) -> Number:
    low, beam = edges
    reach = np.sqrt(1.0 - (low / beam) ** 2)
    nodes, weights = np.polynomial.legendre.leggauss(16)
    squares = (0.5 * reach * (nodes + 1.0)) ** 2
    pieces = 0.5 * reach * weights * squares * np.exp(value_of(slope) * squares)
    area = chain(pieces.sum(), (slope, pieces @ squares))
    u = 1.0 - (mbc / beam) ** 2
    return mbc * np.sqrt(u) / beam**2 * exp(slope * u) / area


def _blend(main: Number, other: Number, share: Number) -> Number:
    return main + share * (other - main)


def _parts(p: Values, mbc: Floats, delta_e: Floats, region: Region) -> tuple[Number, Number]:
    """The signal's and the background's contributions to the density in (M_bc, ΔE)."""
    low, high = region.delta_e
    energy, mean, sigma = (delta_e, region.delta_e, p["de_mean"]), p["mbc_mean"], p["mbc_sigma"]
    core = _blend(_peak(*energy, p["de_sigma"]), _peak(*energy, p["de_scale"] * p["de_sigma"]), p["de_wide"])
    core = core * _peak(mbc, region.mbc, mean + p["mbc_shift"] * np.clip(delta_e, -0.03, 0.03), sigma)
    mass = _peak(mbc, region.mbc, mean, sigma)
    signal = _blend(core, mass * _low_tail(*energy, p["de_sigma"], p["de_tail"]), p["de_lossy"])
    stray = _blend(mass, _low_tail(mbc, region.mbc, mean, sigma, _MBC_TAIL), p["mbc_lossy"]) / (high - low)
    signal = _blend(signal, stray, p["de_flat"])
    line = (1.0 + p["de_slope"] * ((2.0 * delta_e - low - high) / (high - low))) / (high - low)
    return p["signal"] * signal, (1.0 - p["signal"]) * _argus(mbc, region.mbc, p["argus_slope"]) * line


def signal_fractions(
    mbc: Floats, delta_e: Floats, beam_energy: float, threads: int | None = 1, weights: Floats | None = None
) -> Floats:
    """f_sig of Eq. (3). The fit's ranges are the events' own, as a user's file may have been cut."""
    if not np.ptp(delta_e) > 0:
        raise InputError("sig_delta_e is the same in all events, so it cannot give a signal fraction")
    endpoint = float(np.clip(beam_energy, mbc.max() + 1e-7, mbc.max() + 1e-3))
    region = Region((mbc.min(), endpoint), (delta_e.min(), delta_e.max()))
    parts = [slice(start, start + _BLOCK) for start in range(0, len(mbc), _BLOCK)]
    blocks = [(mbc[rows], delta_e[rows], region) for rows in parts]
    options = {"threads": threads, "weights": None if weights is None else [weights[rows] for rows in parts]}
    best = settle(lambda p, block: sum(_parts(p, *block)), blocks, {}, _PARAMETERS, "M_bc and ΔE", **options)
    signal, background = _parts(best, mbc, delta_e, region)
    return signal / (signal + background)
