"""BTOXSGAMMA: the mass of the hadrons in b → s γ. The constants are in data/inclusive.toml."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.polynomial.polynomial import polyval

from y4s.core.constants import ALPHA_QED
from y4s.core.records import Floats
from y4s.gen.decays.curves import make_curve
from y4s.gen.decays.layout import NODES
from y4s.gen.decays.models.constants import constants

ALI_GREUB, KAGAN_NEUBERT, FIXED_MASS, FLAT_ENERGY = range(1, 5)  # the first argument
COUNTS = {ALI_GREUB: (1,), KAGAN_NEUBERT: (1, 10, 12), FIXED_MASS: (1, 2), FLAT_ENERGY: (1, 3)}


def _alpha_s(scale: float) -> float:
    """Two loops and five flavours, from 0.118 at the Z."""
    v = 1 - 23 / 3 * 0.118 / (2 * math.pi) * math.log(91.187 / scale)
    return 0.118 / v * (1 - 116 / 23 * 0.118 / (4 * math.pi) * math.log(v) / v)


def _shape_function(kind: float, x: Floats, variance: float) -> Floats:
    """Against the spectator's energy over its mean, x, whose variance is −λ₁/3Λ²."""
    from scipy import optimize, special  # slow to import

    if kind == 1:
        return x ** (1 / variance - 1) * np.exp(-x / variance)
    if kind == 2:  # Gaussian

        def width(a: float) -> float:
            return math.exp(math.lgamma(1 + a / 2) - math.lgamma((1 + a) / 2))

        a = optimize.brentq(lambda a: (1 + a) / (2 * width(a) ** 2) - 1 - variance, -0.9, 1e3)
        return np.asarray(x**a * np.exp(-((width(a) * x) ** 2)))
    if kind != 3:
        raise ValueError("the second argument, the shape function, must be 1, 2 or 3")
    rho = optimize.brentq(
        lambda r: math.pi * (2 + r) / (r * special.k1e(r / 2)) ** 2 - 1 - variance, 1e-9, 1e3
    )
    size = math.sqrt(math.pi) / (rho * special.k1e(rho / 2))
    return np.asarray(np.exp(-((size * rho / x - x / size) ** 2) / 4))


def _partons(y: Floats, rest: Floats, b: float, scale: float, z: float) -> Floats:
    """The photon's spectrum in y = 2E/m_b at next-to-leading order. `rest` is 1 − y, and z is (m_c/m_b)²."""
    given, alpha_s, log = constants("inclusive")["photon"], _alpha_s(scale), np.log(rest)
    eta = _alpha_s(given["w_mass"]) / alpha_s
    c2, c7, c8, c7_next, c7_qed = (
        sum(size * eta**power for size, power in given[name])
        for name in ("c2", "c7", "c8", "c7_next", "c7_qed")
    )
    loop, shift, run = alpha_s / (2 * math.pi), math.sqrt(z) - 0.29, math.log(b / scale)
    recoil = (1 - z) ** 4 / (1 - 8 * z + 8 * z**3 - z**4 - 12 * z * z * math.log(z)) - 1
    own = loop * (3.382 - 4.14 * shift - 26 / 3 - 8 / 9 * math.pi**2 + 32 / 3 * run)
    peak = c7 * (1 + own + 6 * given["lambda2"] / b**2 * recoil) + loop * c7_next
    peak += c2 * (loop * (12.78 * shift - 4.092 + 416 / 81 * run) - given["lambda2"] / (9 * z * b * b))
    peak += c8 * loop * (44 / 9 - 8 / 27 * math.pi**2 - 32 / 9 * run)
    peak += ALPHA_QED / alpha_s * (2 * c7_qed - 12 / 23 * (1 / eta - 1) * c7)
    sudakov = -8 / 3 * loop * (log + 7 / 4) / rest * np.exp(-4 / 3 * loop * log * (log + 7 / 2))

    x = (np.arange(400) + 0.5) / 400  # the charm loop, integrated up to each y
    g = -2 * np.arcsin(np.sqrt(x / (4 * z) + 0j)) ** 2 * z / x + 0.5
    s22, s27 = (np.interp(y, x + 1 / 800, np.cumsum(f) / 400) for f in ((1 - x) * np.abs(g) ** 2, x * g.real))
    s77 = (7 + y - 2 * y * y - 2 * (1 + y) * log) / 3
    s78 = 8 / 9 * (rest / y * log + 1 + y * y / 4)
    s88 = (2 * (1 + rest * rest) / y * (log + 2 * math.log(50)) - 2 * y * y - y - 8 * rest / y) / 27
    gluons = (
        c7 * (c7 * s77 + c8 * s78) + c8**2 * s88 + c2 * (16 / 27 * c2 * s22 - 8 / 9 * (c7 - c8 / 3) * s27)
    )
    return np.asarray(c7 * peak * sudakov + 2 * loop * gluons)


def _kagan_neubert(masses: Floats, arguments: Sequence[float]) -> Floats:
    kind, mass, b, scale, lambda1, _, z = arguments
    if not (0 < b < mass and scale > 1 and lambda1 < 0 < z < 1):
        raise ValueError("Kagan and Neubert's model needs m_b < m_B, μ > 1 GeV, λ₁ < 0 and 0 < z < 1")
    share = (masses[:, None] / mass) ** 2  # the largest 1 − y
    steps = (np.arange(200) + 0.5) / 200
    rest = share * np.exp(-20 * steps**2)
    spectator = mass * (share - rest) / (1 - rest)
    shape = _shape_function(kind, spectator / (mass - b), -lambda1 / (3 * (mass - b) ** 2))
    return masses * ((shape * _partons(1 - rest, rest, b, scale, z) * rest / (1 - rest)) @ steps)


def _ali_greub(masses: Floats, strange: bool) -> Floats:
    """EvtGen's fit to their spectrum: two parabolas, a Gaussian and a polynomial."""
    fit = constants("inclusive")["photon"]["ali_greub"][strange]
    height, centre, width = fit["gaussian"]
    pieces = [polyval(masses, fit[name]) for name in ("first", "second")]
    pieces += [height * np.exp(-0.5 * ((masses - centre) / width) ** 2), polyval(masses, fit["last"])]
    return np.clip(np.choose(np.searchsorted(fit["joints"], masses), pieces), 0.0, height)


def mass_curve(parent: float, hadrons: int, arguments: Sequence[float], floor: float) -> Floats:
    """`hadrons` is the PDG code of X, and `floor` the least mass at which it can decay."""
    given, (model, *rest) = constants("inclusive")["photon"], arguments
    low, high = given["range"]
    if model == ALI_GREUB and abs(hadrons) == given["xss"]:
        low = given["xss_lightest"]
    elif model == KAGAN_NEUBERT:
        low, high = (
            max(rest[9], low) if rest[9:] else low if rest else given["lightest"],
            min([high, *rest[10:]]),
        )
        rest = rest[:7] or given["usual"]
        high = min(high, rest[1] * math.sqrt(rest[5]))
    elif model == FIXED_MASS:
        low = rest[0] if rest else given["fixed_mass"]
        high = low + 1e-9
    elif model == FLAT_ENERGY:
        high, low = np.sqrt(np.maximum(parent * (parent - 2 * np.array(rest or given["energies"])), 0.0))
    low, high = max(low, floor), min(high, parent - 1e-3)
    if low >= high:
        raise ValueError(f"the hadrons must weigh {low:.3f} GeV at least, and {high:.3f} at most")
    masses = np.linspace(low, high, NODES)
    if model == KAGAN_NEUBERT:
        return make_curve(masses, np.maximum(_kagan_neubert(masses, rest), 0.0))
    return make_curve(
        masses, _ali_greub(masses, abs(hadrons) == given["xss"]) if model == ALI_GREUB else masses
    )
