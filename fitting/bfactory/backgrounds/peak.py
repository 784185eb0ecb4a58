"""Each event's signal fraction, from an unbinned fit in M_bc and ΔE.

The species are the signal with its tails; a combinatorial background; and, where the events show it, a broad
peak of B decays that were put together wrongly, which gather in M_bc but hardly in ΔE.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from y4s.core.columns import take
from y4s.core.constants import M_B0
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats
from y4s.fitting.engine.dual import Number, Values, chain, exp, value_of
from y4s.fitting.engine.events import each_or_none
from y4s.fitting.engine.likelihood import Likelihood
from y4s.fitting.engine.minimise import Settled, auxiliary, settle
from y4s.fitting.engine.sweights import SWeights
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
_BROAD = {
    "broad": (0.05, 0.0, 0.9),  # its share of both peaks
    "broad_sigma": (0.004, 0.0025, 0.008),
    "broad_tail": (0.003, 0.0005, 0.012),
    "broad_low": (0.4, 0.0, 1.0),  # shares of a parabola in ΔE
    "broad_high": (0.4, 0.0, 1.0),
}
_EVIDENT = 3.0  # standard deviations, for a broad peak to be fitted
TRAIT = "trait "  # starts the name of a column on which the purity depends, such as the tag's quality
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


def _signal(p: Values, mbc: Floats, delta_e: Floats, region: Region) -> Number:
    low, high = region.delta_e
    energy, mean, sigma = (delta_e, region.delta_e, p["de_mean"]), p["mbc_mean"], p["mbc_sigma"]
    core = _blend(_peak(*energy, p["de_sigma"]), _peak(*energy, p["de_scale"] * p["de_sigma"]), p["de_wide"])
    core = core * _peak(mbc, region.mbc, mean + p["mbc_shift"] * np.clip(delta_e, -0.03, 0.03), sigma)
    mass = _peak(mbc, region.mbc, mean, sigma)
    signal = _blend(core, mass * _low_tail(*energy, p["de_sigma"], p["de_tail"]), p["de_lossy"])
    stray = _blend(mass, _low_tail(mbc, region.mbc, mean, sigma, _MBC_TAIL), p["mbc_lossy"]) / (high - low)
    return _blend(signal, stray, p["de_flat"])


def _shapes(region: Region, p: Values, columns: Columns) -> list[Number]:
    """The densities of the signal, the combinatorial background and, if `p` has it, the broad peak."""
    mbc, delta_e, (low, high) = columns["sig_mbc"], columns["sig_delta_e"], region.delta_e
    x = (delta_e - low) / (high - low)
    line = (1.0 + p["de_slope"] * (2.0 * x - 1.0)) / (high - low)
    shapes = [_signal(p, mbc, delta_e, region), _argus(mbc, region.mbc, p["argus_slope"]) * line]
    if "broad" not in p:
        return shapes
    parabola = _blend(_blend(2.0 * x * (1.0 - x), x * x, p["broad_high"]), (1.0 - x) ** 2, p["broad_low"])
    mass = _low_tail(mbc, region.mbc, p["mbc_mean"], p["broad_sigma"], p["broad_tail"])
    return [*shapes, mass * parabola * (3.0 / (high - low))]


def _shares(p: Values, columns: Columns) -> list[Number]:
    """Those of the species among events with the same traits, which scale the odds of the peaks."""
    peaks = p["signal"] * exp(sum(p[name] * columns[name] for name in p if name.startswith(TRAIT)))
    peaks = peaks / (peaks + (1.0 - p["signal"]))
    if "broad" not in p:
        return [peaks, 1.0 - peaks]
    return [peaks * (1.0 - p["broad"]), 1.0 - peaks, peaks * p["broad"]]


def _parts(region: Region, p: Values, columns: Columns) -> list[Number]:
    return [a * b for a, b in zip(_shares(p, columns), _shapes(region, p, columns), strict=True)]


def _density(region: Region, p: Values, columns: Columns) -> Number:
    return sum(_parts(region, p, columns))


def _for_sweights(region: Region, size: float, p: Values, columns: Columns) -> tuple[list[Number], Number]:
    shapes = _shapes(region, p, columns)
    return shapes, size * sum(a * b for a, b in zip(_shares(p, columns), shapes, strict=True))


class PeakFit:
    """The fit to these rows. Its ranges are the events' own, as a user's file may have been cut.

    `broad` says whether to fit a broad peak; by default, if it is evident.
    """

    def __init__(
        self, rows: Columns, beam_energy: float, threads: int | None = 1, broad: bool | None = None
    ) -> None:
        mbc, delta_e = rows["sig_mbc"], rows["sig_delta_e"]
        for name in "sig_mbc", "sig_delta_e":
            if not np.ptp(rows[name]) > 0:
                raise InputError(f"{name} is the same in all events, so it cannot give a signal fraction")
        endpoint = float(np.clip(beam_energy, mbc.max() + 1e-7, mbc.max() + 1e-3))
        self.region = Region((mbc.min(), endpoint), (delta_e.min(), delta_e.max()))
        self._places = np.array_split(np.arange(len(mbc)), -(-len(mbc) // _BLOCK))
        self._size = float(rows["weight"].sum() if "weight" in rows else len(mbc))
        traits = [name for name in rows if name.startswith(TRAIT)]
        read = {name: rows[name] for name in ("sig_mbc", "sig_delta_e", "weight", *traits) if name in rows}
        blocks = [take(read, places) for places in self._places]
        options: dict[str, Any] = {"threads": threads, "weights": each_or_none(blocks, "weight")}
        options["constraints"] = dict.fromkeys(traits, (0.0, 1.0))

        def likelihood(shape: Mapping[str, Any], start: Mapping[str, float]) -> Likelihood:
            started = {name: (start.get(name, entry[0]), *entry[1:]) for name, entry in shape.items()}
            return auxiliary(partial(_density, self.region), blocks, {}, started, **options)

        shape = _PARAMETERS | dict.fromkeys(traits, (0.0, -10.0, 10.0))
        self.fit = settle(likelihood(shape, {}), "M_bc and ΔE")
        if broad is None:
            broad = _is_evident(likelihood(shape | _BROAD, self.fit.values | {"broad": 0.0}))
        if broad:
            self.fit = settle(likelihood(shape | _BROAD, self.fit.values), "M_bc and ΔE")
        self.has_broad = broad

    def fractions(self, columns: Columns, p: Values | None = None) -> dict[str, Number]:
        """f_sig of Eq. (3), which holds both peaks; and `f_broad`, the part of it that is the broad one."""
        signal, background, *broad = _parts(self.region, p or self.fit.values, columns)
        total = sum(broad, signal + background)
        return {"f_sig": sum(broad, signal) / total} | ({"f_broad": broad[0] / total} if broad else {})

    def sweights(self) -> SWeights:
        """For a fit without traits."""
        densities = partial(_for_sweights, self.region, self._size)
        return SWeights(self.fit, densities, self._places, sum(map(len, self._places)))


def _is_evident(with_broad: Likelihood) -> bool:
    """The score test, at the best point without a broad peak."""
    k, start = with_broad.names.index("broad"), with_broad.start
    return bool(
        -with_broad.gradient(start)[k] * Settled(with_broad, start).covariance[k, k] ** 0.5 > _EVIDENT
    )
