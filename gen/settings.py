"""The `[gen]` table of the settings."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from y4s.core.settings import Section

_Asymmetry = Annotated[float, Field(ge=-1, le=1)]
_Lifetime = Annotated[float, Field(ge=0.01, le=100)]
ROUNDING = 1e-12  # lets S = 0.6, A = 0.8 stand on the physical boundary


class GenSettings(Section):
    """What may be changed without editing a decay file. None keeps the file's value."""

    S: _Asymmetry | None = None  # of the signal's decays to CP eigenstates
    A: _Asymmetry | None = None
    delta_m: Annotated[float, Field(ge=0, le=100)] | None = None  # 1/ps, in every model
    tau_b0: _Lifetime | None = None  # ps
    tau_bplus: _Lifetime | None = None
    secondary_lifetimes: bool = True
    fsr: bool = True
    master_table: str | None = None  # a file to read in place of Belle II's table
    allow_approximation: bool = False  # run although the signal B's own model is only approximated

    @model_validator(mode="after")
    def _physical(self) -> Self:
        if (size := (self.S or 0.0) ** 2 + (self.A or 0.0) ** 2) > 1 + ROUNDING:
            raise ValueError(f"S² + A² = {size:.4g} would make the rate negative; it must not exceed 1")
        return self
