"""The regions in M_bc and ΔE, Belle's shapes in Δt (Table 4), and the `[background]` table."""

import functools
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from y4s.core.constants import M_B0
from y4s.core.errors import did_you_mean
from y4s.core.records import Floats
from y4s.core.settings import Section, read_toml
from y4s.fitting.resolution.parameters import BACKGROUNDS, Kinematics

# GeV. Background fills M_bc > MBC_LOW and |ΔE| < DELTA_E_RANGE; the fits ignore events outside.
MBC_LOW, DELTA_E_RANGE = 5.2, 0.1
SIGNAL_REGION = M_B0 - 0.009, M_B0 + 0.009  # in M_bc: 3σ of a 3 MeV peak
SIDEBAND_HIGH = 5.26

_BY_VERTICES = {"s_main": (0.01, 100.0), "s_tail": (0.01, 100.0), "f_tail": (0.0, 1.0), "f_delta": (0.0, 1.0)}
SHAPE_LIMITS = {f"{name}_{kind}": _BY_VERTICES[name] for name in _BY_VERTICES for kind in ("multi", "single")}
SHAPE_LIMITS |= {"tau_decay": (0.01, 100.0), "mu_delta": (-np.inf, np.inf), "mu_tau": (-np.inf, np.inf)}
TAG_ASYMMETRIES = "asymmetry", "asymmetry_r", "asymmetry_wave"
SHAPE_LIMITS |= dict.fromkeys(TAG_ASYMMETRIES, (-1.0, 1.0))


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
