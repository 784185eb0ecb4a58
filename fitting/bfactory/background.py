"""Combinatorial background: its settings, its Δt density (Eqs. 27–29), and mixing it into a sample."""

import functools
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from y4s.core import random
from y4s.core.constants import M_B0
from y4s.core.errors import InputError, did_you_mean
from y4s.core.jit import kernel
from y4s.core.records import Columns, Floats, Integers, Records
from y4s.core.settings import Section, read_toml
from y4s.fitting.bfactory.wrong_tags import quality
from y4s.fitting.engine.dual import Number, Values, clip
from y4s.fitting.engine.events import ALONG_AXIS, columns_of
from y4s.fitting.engine.likelihood import UNLIMITED
from y4s.fitting.resolution.components import WINDOW, two_gaussians
from y4s.fitting.resolution.convolution import Window, ends_of
from y4s.fitting.resolution.parameters import BACKGROUNDS, Kinematics
from y4s.fitting.resolution.special import gauss, gauss_cdf, tail_gauss, tail_gauss_cdf

# GeV. Background fills M_bc > MBC_LOW and |ΔE| < DELTA_E_RANGE; the fits ignore events outside.
MBC_LOW, DELTA_E_RANGE = 5.2, 0.1
SIGNAL_REGION = M_B0 - 0.009, M_B0 + 0.009  # in M_bc: 3σ of a 3 MeV peak
SIDEBAND_HIGH = 5.26

_BY_VERTICES = {"s_main": (0.01, 100.0), "s_tail": (0.01, 100.0), "f_tail": (0.0, 1.0), "f_delta": (0.0, 1.0)}
SHAPE_LIMITS = {f"{name}_{kind}": _BY_VERTICES[name] for name in _BY_VERTICES for kind in ("multi", "single")}
SHAPE_LIMITS |= {"tau_decay": (0.01, 100.0), "mu_delta": UNLIMITED, "mu_tau": UNLIMITED}
TAG_ASYMMETRIES = "asymmetry", "asymmetry_r", "asymmetry_wave"
SHAPE_LIMITS |= dict.fromkeys(TAG_ASYMMETRIES, (-1.0, 1.0))
_WAVE, _WAVE_REACH = 0.5, 8.0  # /ps and ps: B0 mixing, which far out gives way to badly measured events

_TRIES = 200  # to draw a Δt inside the window


@functools.cache
def _published() -> dict[str, dict[str, float]]:
    return read_toml(BACKGROUNDS)


def background_modes() -> list[str]:
    return list(_published())


def published_shape(mode: str) -> dict[str, float]:
    """One column of the paper's Table 4."""
    return {name: value for name, value in _published()[mode].items() if name != "purity"}


class BackgroundSettings(Section):
    """The `[background]` table. There is no background unless `mode` names a column of Table 4."""

    mode: str | None = None
    purity: float | None = Field(default=None, ge=0.05, le=1)  # in the signal region; by default Table 2's
    # The share of the selected signal that lies in that region: 0.90 for the built-in decays with M_bc.
    signal_in_region: float = Field(default=0.9, ge=0.05, le=1)
    shape: dict[str, float] = Field(default_factory=dict)  # entries that replace Table 4's
    argus_slope: float = Field(default=-20.0, ge=-200, le=50)  # typical of a continuum; unverified
    delta_e_slope: float = Field(default=-1.0, ge=-10, le=10)  # /GeV, in 1 + slope ΔE; unverified

    @model_validator(mode="after")
    def _known(self) -> Self:
        modes = background_modes()
        if self.mode is None:
            if self != type(self).model_construct():
                raise ValueError(f"these settings need background.mode, one of {', '.join(modes)}")
            return self
        if self.mode not in modes:
            raise ValueError(f"the mode '{self.mode}' is not one of {', '.join(modes)}")
        known = published_shape(self.mode)
        for name, value in self.shape.items():
            if name not in known:
                raise ValueError(f"the shape has no parameter '{name}'.{did_you_mean(name, known)}")
            low, high = SHAPE_LIMITS[name]
            if not low <= value <= high:
                raise ValueError(f"{name} = {value} is outside [{low}, {high}]")
        return self

    @property
    def values(self) -> dict[str, float]:
        assert self.mode is not None
        return published_shape(self.mode) | self.shape

    def mbc_distribution(self, kinematics: Kinematics) -> tuple[Floats, Floats]:
        """A table of M_bc, and the share of the background below each: the ARGUS function, integrated."""
        beam = kinematics.sqrt_s / 2
        momentum = np.linspace(np.sqrt(1.0 - (MBC_LOW / beam) ** 2), 0.0, 2001)  # over the beam energy
        middle = 0.5 * (momentum[1:] + momentum[:-1])
        below = np.append(0.0, np.cumsum(middle**2 * np.exp(self.argus_slope * middle**2)))
        return beam * np.sqrt(1.0 - momentum**2), below / below[-1]

    def shares(self, kinematics: Kinematics) -> tuple[float, float]:
        """Of all selected events, the share that is background, and the share in the signal region."""
        if self.mode is None:
            return 0.0, 1.0
        purity = _published()[self.mode]["purity"] if self.purity is None else self.purity
        low, high = np.interp(SIGNAL_REGION, *self.mbc_distribution(kinematics))
        signal, background = purity / self.signal_in_region, (1.0 - purity) / (high - low)
        return background / (signal + background), 1.0 / (signal + background)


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


@kernel
def _draw(
    streams: Records, seed: int, events: Integers, attempt: int, flat: Floats, normal: Floats, length: Floats
) -> None:
    rng = streams[0]
    for i in range(len(events)):
        random.start(rng, seed, events[i], random.BACKGROUND, attempt)
        for k in range(len(flat)):
            flat[k, i] = random.uniform(rng)
        normal[i] = random.normal(rng)
        length[i] = random.exponential(rng)


def _numbers(seed: int, events: Integers, attempt: int) -> tuple[Floats, Floats, Floats]:
    """Five flat numbers for each event, a Gaussian and an exponential one."""
    drawn = np.empty((5, len(events))), np.empty(len(events)), np.empty(len(events))
    _draw(random.new_streams(), seed, events, attempt, *drawn)
    return drawn


def _draw_dt(
    shape: Values, error: Floats, single: Floats, seed: int, events: Integers, window: float
) -> Floats:
    f_delta, f_tail, s_main, s_tail = (
        np.where(single, shape[f"{name}_single"], shape[f"{name}_multi"])
        for name in ("f_delta", "f_tail", "s_main", "s_tail")
    )
    dt = np.full(len(events), np.inf)
    for attempt in range(1, _TRIES):
        outside = abs(dt) >= window
        if not outside.any():
            return dt
        (prompt, tail, side, _, _), normal, length = _numbers(seed, events, attempt)
        late = shape["mu_tau"] + np.copysign(shape["tau_decay"] * length, side - 0.5)
        true = np.where(prompt < f_delta, shape["mu_delta"], late)
        dt = np.where(outside, true + np.where(tail < f_tail, s_tail, s_main) * error * normal, dt)
    raise InputError(f"the background's shape is too wide for |Δt| < {window:g} ps")


def mix_background(
    columns: Columns,
    settings: BackgroundSettings,
    kinematics: Kinematics,
    seed: int,
    first_event: int,
    window: float = WINDOW,
) -> Columns:
    """Turn a share of the selected rows into background, and add the truth flag `is_background`.

    Such a row keeps its vertex errors and tag quality. It gets a new Δt, M_bc, ΔE, cos θ and tag sign, and
    loses its truth. Its fate depends on the seed and its event number alone.
    """
    if settings.mode is None:
        return columns
    selected = columns.get("selected", np.ones(len(columns["dt"]), bool))
    if np.isnan(columns["sig_mbc"][selected]).any():
        raise InputError("background needs M_bc, which a signal decay with a K_L or a neutrino lacks")
    events = first_event + np.arange(len(selected))
    numbers, _, _ = _numbers(seed, events, 0)
    chosen = selected & (numbers[0] < settings.shares(kinematics)[0])
    _, mass, energy, angle, flip = numbers[:, chosen]

    if "sig_z_err" in columns:
        errors = columns_of(columns, ALONG_AXIS).values()
        error = np.sqrt(sum(each[chosen] ** 2 for each in errors)) / kinematics.cm_per_ps
        single = (columns["sig_n_tracks"][chosen] == 1) | (columns["tag_n_tracks"][chosen] == 1)
    else:  # a toy of the reduced model
        error, single = columns["dt_err"][chosen], np.zeros(chosen.sum(), bool)
    dt = _draw_dt(settings.values, error, single, seed, events[chosen], window)
    tilt = settings.delta_e_slope * DELTA_E_RANGE
    new = {
        "dt": dt,
        "sig_mbc": np.interp(mass, *settings.mbc_distribution(kinematics)[::-1]),
        # The inverse of the cumulative distribution of 1 + tilt·x on |x| < 1.
        "sig_delta_e": DELTA_E_RANGE
        * (tilt + 4 * energy - 2)
        / (1 + np.sqrt((1 - tilt) ** 2 + 4 * tilt * energy)),
    }
    if "sig_cos_theta" in columns:
        new["sig_cos_theta"] = 2.0 * angle - 1.0
    if "q" in columns:
        new["q"] = np.where(flip < 0.5, -1, 1) * columns["q"][chosen]
    shift = (columns["dt"][chosen] - dt) * kinematics.cm_per_ps
    new |= {name: columns[name][chosen] + shift for name in ("tag_z", "tag_l") if name in columns}
    new |= {name: np.full(len(dt), np.nan) for name in columns if name.endswith("_true")}
    new |= {name: np.zeros(len(dt)) for name in ("sig_pdg", "tag_pdg") if name in columns}
    mixed = columns | {name: columns[name].copy() for name in new} | {"is_background": chosen}
    for name, values in new.items():
        mixed[name][chosen] = values
    return mixed
