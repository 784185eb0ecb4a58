"""The `[gen]` table of the settings."""

import math
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from y4s.core.settings import Section

_Asymmetry = Annotated[float, Field(ge=-1, le=1)]
_Lifetime = Annotated[float, Field(ge=0.01, le=100)]
_Apex = Annotated[float, Field(ge=-2, le=2)]
_Name = Annotated[str, Field(pattern=r"^[A-Za-z][^\s;#,]{0,62}$")]
ROUNDING = 1e-12  # lets S = 0.6, A = 0.8 stand on the physical boundary


class DeclaredParticle(Section):
    """A particle that the tables lack. With neither a width nor a lifetime, it decays where it is made."""

    name: _Name
    mass: Annotated[float, Field(ge=0, le=1000)]  # GeV
    width: Annotated[float, Field(gt=0, le=100)] | None = None  # GeV
    lifetime: Annotated[float, Field(gt=0, le=1e18)] | None = None  # ps
    spin: Annotated[float, Field(ge=0, le=4, multiple_of=0.5)] = 0
    charge: Annotated[int, Field(ge=-2, le=2)] = 0
    antiparticle: _Name | None = None  # its name; without one, the particle is its own antiparticle
    pdg: Annotated[int, Field(gt=-(2**31), lt=2**31)] | None = None  # by default from 9,900,001 on

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.width and self.lifetime:
            raise ValueError(f"give {self.name} a width or a lifetime, not both")
        if self.antiparticle in (None, self.name) and (self.charge or (self.pdg or 1) < 0):
            raise ValueError(f"{self.name} is not its own antiparticle; name that with `antiparticle`")
        if self.charge and not self.mass:
            raise ValueError(f"{self.name} is charged, so it needs a mass")
        return self


def _listed(tables: object) -> object:
    """[gen.particles] may stand for a single [[gen.particles]]."""
    return [tables] if isinstance(tables, dict) else tables


class ModelDescription(Section):
    """What a sample records of a user's model; see `decay_model`. It holds no code that y4s would run."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,62}$")]
    daughters: Annotated[int, Field(ge=2)] | None = None
    arguments: Annotated[int, Field(ge=0)] | None = None
    amplitudes: bool = False
    time_dependent: bool = False
    search_points: Annotated[int, Field(ge=1, le=10**8)] = 100_000
    source: str = ""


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
    particles: Annotated[tuple[DeclaredParticle, ...], BeforeValidator(_listed), Field(max_length=100)] = ()
    models: tuple[ModelDescription, ...] = ()  # filled by `--models`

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

    def only_additions(self) -> "GenSettings":
        """The defaults, with what the decay file needs to be read."""
        return GenSettings(particles=self.particles, models=self.models)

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
