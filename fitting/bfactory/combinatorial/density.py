"""The density of a combinatorial background in Δt (Eqs. 27–29) and in the tag."""

import numpy as np

from y4s.core.records import Columns, Floats
from y4s.fitting.bfactory.wrong_tags import quality
from y4s.fitting.engine.dual import Number, Values, clip
from y4s.fitting.resolution.components import two_gaussians
from y4s.fitting.resolution.convolution import Window, ends_of
from y4s.fitting.resolution.special import gauss, gauss_cdf, tail_gauss, tail_gauss_cdf

_WAVE, _WAVE_REACH = 0.5, 8.0  # /ps and ps: B0 mixing, which far out gives way to badly measured events


def background_density(shape: Values, dt: Floats, error: Floats, kind: str, window: Window) -> Number:
    """P_bkg within the window, for Δt errors `error` and vertices of the `kind` "multi" or "single"."""
    f_delta, tau = shape[f"f_delta_{kind}"], shape["tau_decay"]
    widths = shape[f"s_main_{kind}"] * error, shape[f"s_tail_{kind}"] * error
    density, inside = 0.0, 0.0
    for weight, sigma in two_gaussians(shape[f"f_tail_{kind}"], *widths):
        prompt, late = weight * f_delta, weight * 0.5 * (1.0 - f_delta)
        density = density + prompt * gauss(dt - shape["mu_delta"], sigma)
        x = dt - shape["mu_tau"]
        density = density + late * (tail_gauss(x, tau, sigma) + tail_gauss(-x, tau, sigma))
        for side, end in zip((-1.0, 1.0), ends_of(window), strict=True):  # each part is even about its mean
            edge = side * (end - shape["mu_tau"])
            inside = inside + prompt * (gauss_cdf(side * (end - shape["mu_delta"]), sigma) - 0.5)
            inside = inside + late * (tail_gauss_cdf(edge, tau, sigma) - tail_gauss_cdf(-edge, tau, sigma))
    return density / inside


def background_tags(shape: Values, columns: Columns, signs: Floats) -> Number:
    """Twice the chance of each event's sign of the tag, such as +1 for opposite flavours.

    A background made of true B decays shows their flavour as far as r allows, and it mixes.
    """
    dt = columns["dt"]
    wave = np.nan_to_num(np.cos(_WAVE * dt) * np.exp(-0.5 * (dt / _WAVE_REACH) ** 2))
    by_r = quality(columns) * (shape["asymmetry_r"] + shape["asymmetry_wave"] * wave)
    return 1.0 + clip(shape["asymmetry"] + by_r, -0.98, 0.98) * signs
