"""The keys of a selection file. Energies, momenta and masses are in GeV, and lengths in cm."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, model_validator

from y4s.core.settings import Section

PID_SPECIES = ("e", "mu", "pi", "K", "p")  # in the order of a track's likelihoods
_HIGHEST = 20.0


def _in_gev(value: float) -> float:
    if abs(value) > _HIGHEST:
        raise ValueError(f"{value:g} is beyond the energy of the collision. The unit is GeV")
    return value


def _two(window: Any) -> Any:
    if not (isinstance(window, list | tuple) and len(window) == 2):
        raise ValueError(f"a window is [low, high], not {window!r}")
    return window


def _rising(window: tuple[float, float]) -> tuple[float, float]:
    if not window[0] < window[1]:
        raise ValueError(f"a window is [low, high], and {window[0]:g} is not below {window[1]:g}")
    return window


def _species(given: Any) -> tuple[str, ...]:
    """One name or several, in either case."""
    known = {name.lower(): name for name in PID_SPECIES}
    names = [str(each) for each in (given if isinstance(given, list | tuple) else [given])]
    if unknown := [name for name in names if name.lower() not in known]:
        raise ValueError(f"the species are {', '.join(map(repr, PID_SPECIES))}, and not '{unknown[0]}'")
    return tuple(known[name.lower()] for name in names)


GeV = Annotated[float, AfterValidator(_in_gev)]
Momentum = Annotated[float, Field(ge=0), AfterValidator(_in_gev)]
Window = Annotated[tuple[GeV, GeV], BeforeValidator(_two), AfterValidator(_rising)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class NoCuts(Section):
    """For a K_L or a neutrino, whose momentum is not measured."""


class MomentumCuts(NoCuts):
    """All that a photon has."""

    min_p: Momentum = 0.0
    min_p_cms: Momentum = 0.0
    max_p_cms: Momentum | None = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.max_p_cms is not None and self.min_p_cms >= self.max_p_cms:
            raise ValueError("min_p_cms is above max_p_cms, so nothing would pass")
        return self


class TrackCuts(MomentumCuts):
    min_pid: Fraction = 0.0  # its own likelihood, over the sum of that and those of `pid_against`
    pid_against: Annotated[tuple[str, ...], BeforeValidator(_species)] = PID_SPECIES
    max_dr: PositiveFloat | None = None  # of the perigee from the IP
    max_dz: PositiveFloat | None = None


class DecayCuts(MomentumCuts):
    """Those of one channel: its table's, with its own laid over them."""

    mass: Window | None = None
    mass_difference: Window | None = None  # to its heaviest daughter
    mass_constraint: bool | None = None  # by default, as truth assignment treats the species
    max_chi2: PositiveFloat | None = None  # χ²/ndf of its vertex
    # From the IP to the vertex in r-φ only, since the flight along z would know the B's decay time.
    min_flight: float | None = None
    min_flight_significance: float | None = None
    min_cos_pointing: float | None = Field(default=None, ge=-1, le=1)

    @property
    def needs_vertex(self) -> bool:
        cuts = self.max_chi2, self.min_flight, self.min_flight_significance, self.min_cos_pointing
        return any(cut is not None for cut in cuts)


class DecayTable(DecayCuts):
    decays: tuple[Any, ...] = Field(min_length=1)


class Region(Section):
    """Of the B's kinematics. Each window holds for the candidates that have that quantity."""

    mbc: Window = (5.2, 5.3)
    delta_e: Window = (-0.2, 0.2)
    cos_theta_by: Window = (-1.1, 1.1)


class SignalRegion(Region):
    mbc: Window = (5.27, 5.29)
    delta_e: Window = (-0.05, 0.05)


class ContinuumCuts(Section):
    max_r2: Fraction = 1.0
    max_cos_thrust: Fraction = 1.0
    suppression: str | None = None  # a file of trained trees
    min_score: Fraction = 0.0


class Options(Section):
    """All of a selection file but the particles' tables."""

    signal: str | tuple[str, ...]
    decay_file: str | None = None  # gives signal events, for training and calibration
    best: Literal["masses", "delta_e", "random"] = "masses"
    max_combinations: int = Field(default=100_000, ge=1, le=10**8)
    window: Region = Field(default_factory=Region)
    signal_region: SignalRegion = Field(default_factory=SignalRegion)
    continuum: ContinuumCuts = Field(default_factory=ContinuumCuts)
