"""The `[gen]` table of the settings."""

import math
from typing import Annotated, Self

from pydantic import Field, model_validator

from y4s.core.settings import Section

_Asymmetry = Annotated[float, Field(ge=-1, le=1)]
_Lifetime = Annotated[float, Field(ge=0.01, le=100)]
_Apex = Annotated[float, Field(ge=-2, le=2)]
ROUNDING = 1e-12  # lets S = 0.6, A = 0.8 stand on the physical boundary


class GenSettings(Section):
    """What may be changed without editing a decay file. None keeps the file's value."""

    S: _Asymmetry | None = None  # of the signal's decays to CP eigenstates
    A: _Asymmetry | None = None
    rho_bar: _Apex | None = None  # the unitarity triangle's apex, which sets the decay files' CKM angles
    eta_bar: _Apex | None = None
    delta_m: Annotated[float, Field(ge=0, le=100)] | None = None  # 1/ps, in every model
    dgamma_over_gamma: Annotated[float, Field(ge=-1.9, le=1.9)] | None = None  # likewise
    re_z: Annotated[float, Field(ge=-0.6, le=0.6)] | None = (
        None  # likewise; CPT violation, with the PDG's sign
    )
    im_z: Annotated[float, Field(ge=-0.6, le=0.6)] | None = None
    tag_interference: Annotated[float, Field(ge=0, le=1)] = 0.0  # r′, a hadronic tag's suppressed amplitude
    tag_strong_phase: Annotated[float, Field(ge=-7, le=7)] = 0.0  # δ′, of that amplitude
    tau_b0: _Lifetime | None = None  # ps
    tau_bplus: _Lifetime | None = None
    secondary_lifetimes: bool = True
    fsr: bool = True
    isr: bool = True  # of the continuum
    master_table: str | None = None  # a file to read in place of Belle II's table
    allow_approximation: bool = False  # run although the signal B's own model is only approximated

    @model_validator(mode="after")
    def _physical(self) -> Self:
        if (size := (self.S or 0.0) ** 2 + (self.A or 0.0) ** 2) > 1 + ROUNDING:
            raise ValueError(f"S² + A² = {size:.4g} would make the rate negative; it must not exceed 1")
        if self.tag_strong_phase and not self.tag_interference:
            raise ValueError("tag_strong_phase has no effect unless tag_interference is above 0")
        if (self.rho_bar is None) != (self.eta_bar is None):
            raise ValueError("rho_bar and eta_bar set the CKM angles together; give both")
        if self.eta_bar == 0 and self.rho_bar in (0, 1):
            raise ValueError("with rho_bar and eta_bar on a corner of its base, the triangle has no angles")
        return self

    @property
    def ckm_angles(self) -> dict[str, float]:
        """The master table's symbols for the angles, in radians. Empty if the table's values stand."""
        if self.rho_bar is None or self.eta_bar is None:
            return {}
        beta, gamma = math.atan2(self.eta_bar, 1 - self.rho_bar), math.atan2(self.eta_bar, self.rho_bar)
        return {
            "alpha": math.remainder(math.pi - beta - gamma, math.tau),
            "beta": beta,
            "gamma": gamma,
            "twoBetaPlusGamma": 2 * beta + gamma,
            "betaPlusHalfGamma": beta + gamma / 2,
            "minusGamma": -gamma,
            "minusTwoBeta": -2 * beta,
        }
