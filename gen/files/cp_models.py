"""What EvtGen's mixing and CP models say about a neutral B's decay time, in one common form.

A final state has the amplitudes `from_b0` and `from_anti_b0`; the second includes the phase of q/p, so that
λ = |q/p| from_anti_b0 / from_b0.
"""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from y4s.core.errors import InputError
from y4s.gen.decay_table import Channel, DecayTable, Species
from y4s.gen.decays.models import three_pions
from y4s.gen.decays.models.helicity import from_polar
from y4s.gen.decays.models.own.tabulating import parts_of
from y4s.gen.decays.models.partial_waves import waves_of
from y4s.gen.files.syntax import mistake
from y4s.gen.settings import ROUNDING, GenSettings

CP_MODELS = ("SSD_CP", "SVS_CP", "SSS_CP", "PHSP_CP", "SVS_CPLH", "SVS_NONCPEIGEN", "SVV_CP", "SVP_CP")
PER_SECOND = 1e-12  # in 1/ps


@dataclass(frozen=True)
class Oscillation:
    delta_m: float  # 1/ps
    delta_gamma: float = 0.0  # (Γ_light − Γ_heavy) / Γ
    q_over_p: float = 1.0  # its magnitude
    z: complex = 0j  # CPT violation, with the sign of SSD_CP

    @property
    def bound(self) -> float:
        """The largest rate of two normalised states: the squared condition number of the eigenvectors."""
        root = cmath.sqrt(1 - self.z**2)
        _, vectors = np.linalg.eig([[self.z, root / self.q_over_p], [root * self.q_over_p, -self.z]])
        return float(np.linalg.cond(vectors)) ** 2

    def with_settings(self, settings: GenSettings) -> "Oscillation":
        own = self.delta_m, self.delta_gamma, -self.z.real, -self.z.imag
        given = settings.delta_m, settings.dgamma_over_gamma, settings.re_z, settings.im_z
        delta_m, delta_gamma, *z = (old if new is None else new for old, new in zip(own, given, strict=True))
        return Oscillation(delta_m, delta_gamma, self.q_over_p, -complex(*z))


@dataclass(frozen=True)
class Timing:
    """One amplitude; or those of helicity +, 0 and −; or those of two orthonormal Dalitz distributions."""

    oscillation: Oscillation
    from_b0: tuple[complex, ...]
    from_anti_b0: tuple[complex, ...]
    interferes: bool = True  # whether these can be told apart by angles; a photon's helicities cannot

    @property
    def strength(self) -> float:
        return sum(abs(amplitude) ** 2 for amplitude in self.from_b0 + self.from_anti_b0)

    @property
    def coefficients(self) -> tuple[float, float, float]:
        """S, A and A_ΔΓ, those of sin, cos and sinh in the rate, summed over helicities."""
        a, b = np.array(self.from_b0), self.oscillation.q_over_p * np.array(self.from_anti_b0)
        direct, mixed, both = float(np.vdot(a, a).real), float(np.vdot(b, b).real), complex(np.vdot(a, b))
        total = direct + mixed
        return 2 * both.imag / total, (mixed - direct) / total, -2 * both.real / total

    @property
    def asymmetries(self) -> tuple[float, float]:
        """S and A."""
        return self.coefficients[:2]

    @property
    def varies(self) -> bool:
        """Whether S and A depend on the decay's angles."""
        return self.interferes and bool(
            np.linalg.matrix_rank([self.from_b0, self.from_anti_b0], rtol=1e-6) > 1
        )

    def integral(self, other: int, lifetime: float) -> float:
        """The rate beside a B⁰ (`other` = 1) or a B̄⁰ (−1), integrated over both times, up to a constant."""
        mixing, total = self.oscillation, 0.0
        x, y = mixing.delta_m * lifetime, mixing.delta_gamma / 2
        turning = cmath.sqrt(1 - mixing.z**2) * mixing.q_over_p**-other
        for a, b in zip(self.from_b0, self.from_anti_b0, strict=True):
            direct, mixed = (b, a) if other > 0 else (a, b)
            turned = turning * mixed - other * mixing.z * direct
            total += (2 + x * x - y * y) * abs(direct) ** 2 + (x * x + y * y) * abs(turned) ** 2
        return total


def flavour_timing(oscillation: Oscillation, sign: int, amplitudes: tuple[complex, complex] | None) -> Timing:
    """A decay without a CP model, of a B⁰ (`sign` = 1) or a B̄⁰. VSS_BMIX may give it `amplitudes`."""
    from_b0, from_anti_b0 = amplitudes or (float(sign > 0), float(sign < 0))
    return Timing(oscillation, (from_b0,), (from_anti_b0,))


def oscillation_of(where: str, delta_m: float, *rest: float, z: complex = 0j) -> Oscillation:
    """From a model's arguments Δm (1/s), ΔΓ/Γ and |q/p|."""
    found = replace(Oscillation(delta_m * PER_SECOND, *rest), z=z)
    if abs(found.delta_m) > 1000:
        raise mistake(where, f"Δm = {delta_m:g} /s is too large. The measured value is 0.507e12.")
    if abs(found.delta_gamma) > 1.9:
        raise mistake(where, f"ΔΓ/Γ = {found.delta_gamma:g} must lie between −1.9 and 1.9.")
    if not 0.1 <= found.q_over_p <= 10:
        raise mistake(where, f"|q/p| = {found.q_over_p:g} must lie between 0.1 and 10.")
    if abs(z) > 0.9:
        raise mistake(where, f"the CPT parameter has |z| = {abs(z):g}; at most 0.9 is supported.")
    return found


def _with_free_mixing(channel: Channel) -> Timing:
    """SSD_CP and SVS_CPLH: Δm, ΔΓ/Γ, then q/p, A and Ā."""
    arguments = channel.arguments
    q_over_p, a, a_bar = from_polar(arguments[2:8])
    z = complex(*arguments[12:14])
    oscillation = oscillation_of(channel.where, *arguments[:2], abs(q_over_p), z=z)
    sign = -1 if channel.model == "SVS_CPLH" else 1  # the two models define q/p with opposite signs
    return Timing(oscillation, (a,), (sign * q_over_p / abs(q_over_p) * a_bar,))


def _with_weak_phase(channel: Channel) -> Timing:
    """SVS_CP, SSS_CP, PHSP_CP, SVP_CP and SVV_CP: φ, Δm, η, then the amplitudes."""
    phase, delta_m, eta = channel.arguments[:3]
    oscillation, factor = oscillation_of(channel.where, delta_m), eta * cmath.exp(-2j * phase)
    if abs(eta) != 1:
        raise mistake(channel.where, f"the third argument of {channel.model}, η, is {eta:g}; write 1 or -1.")
    if channel.model == "SVP_CP":
        plus, minus = from_polar(channel.arguments[3:])
        return Timing(oscillation, (plus, 0j, minus), (factor * minus, 0j, factor * plus), interferes=False)
    if channel.model != "SVV_CP":
        a, a_bar = from_polar(channel.arguments[3:])
        return Timing(oscillation, (a,), (factor * a_bar,))
    # As in EvtGen, all three get 1/√2, so the longitudinal rate is half of what its argument suggests.
    parallel, longitudinal, perpendicular = from_polar(channel.arguments[3:])
    helicities = parallel + perpendicular, longitudinal, parallel - perpendicular
    return Timing(oscillation, helicities, tuple(factor * amplitude for amplitude in reversed(helicities)))


def _to_one_of_two_states(parent: Species, channel: Channel) -> Timing:
    """SVS_NONCPEIGEN: β, Δm, γ, then A and Ā of the state in a B⁰'s block, and of that in a B̄⁰'s."""
    beta, delta_m, gamma = channel.arguments[:3]
    given = from_polar(channel.arguments[3:])
    a, a_bar = given[:2] if parent.pdg > 0 else given[2:] or given[::-1]
    return Timing(
        oscillation_of(channel.where, delta_m), (a,), (cmath.exp(-1j * (2 * beta + gamma)) * a_bar,)
    )


def _over_dalitz_plot(table: DecayTable, parent: Species, channel: Channel) -> Timing:
    """PTO3P with its CONJUGATE terms, and BTO3PI_CP."""
    model = channel.isobars
    assert model is not None
    oscillation = oscillation_of(channel.where, model.delta_m, 0.0, abs(model.q_over_p))
    try:
        waves = waves_of(model, (*(table[name].mass for name in channel.daughters), parent.mass))
    except (ValueError, ArithmeticError) as error:
        raise mistake(channel.where, f"{channel.model}: {error}. Check the arguments.") from None
    return Timing(oscillation, waves.from_b0, waves.from_anti_b0)


def _of_own_model(table: DecayTable, parent: Species, channel: Channel) -> Timing:
    """Δm, then the model's own arguments."""
    try:
        parts = parts_of(channel, parent, [table[name] for name in channel.daughters])
    except ValueError as error:
        raise mistake(channel.where, f"{str(error).rstrip('.')}.") from None
    return Timing(oscillation_of(channel.where, channel.arguments[0]), parts.from_b0, parts.from_anti_b0)


def has_cp_model(channel: Channel) -> bool:
    if channel.own:
        return channel.own.time_dependent
    return channel.model in CP_MODELS or bool(channel.isobars and channel.isobars.conjugate)


def timing_of(table: DecayTable, parent: Species, channel: Channel) -> Timing | None:
    """None for a channel that only one flavour reaches."""
    if not has_cp_model(channel):
        return None
    if channel.own:
        return _of_own_model(table, parent, channel)
    if channel.isobars:
        return _over_dalitz_plot(table, parent, channel)
    if max(map(abs, channel.arguments)) > 1e30:
        raise mistake(channel.where, f"an argument of {channel.model} is too large.")
    if channel.model == "SVS_NONCPEIGEN":
        return _to_one_of_two_states(parent, channel)
    return (_with_free_mixing if channel.model in ("SSD_CP", "SVS_CPLH") else _with_weak_phase)(channel)


def has_twin(channel: Channel) -> bool:
    """Whether `with_conjugate_states` has put the conjugate final state beside this channel."""
    return channel.model == "SSD_CP" and len(channel.arguments) > 8


def shows_flavour(channel: Channel) -> bool:
    """Whether a CP model takes its final state to differ from the conjugate one."""
    return has_twin(channel) or channel.model == "SVS_NONCPEIGEN"


def with_isobars(table: DecayTable, channel: Channel) -> Channel:
    """BTO3PI_CP's terms follow the pions' charges, so they are set after any CDecay."""
    codes = [table[name].pdg for name in channel.daughters]
    if channel.model != "BTO3PI_CP" or len(channel.arguments) != 2 or not three_pions.fits(codes):
        return channel
    return replace(channel, isobars=three_pions.rho_pi(codes, *channel.arguments))


def _counts_with_twin(table: DecayTable, channel: Channel) -> tuple[int, ...]:
    codes = sorted(table[name].pdg for name in channel.daughters)
    is_eigenstate = codes == sorted(table[table[name].conjugate].pdg for name in channel.daughters)
    return (12, 14) if is_eigenstate else (8, 12, 14)


def with_conjugate_states(
    table: DecayTable, channels: list[Channel], conjugate: Callable[[str, str], str]
) -> list[Channel]:
    """An SSD_CP line to a state that is no CP eigenstate also makes its conjugate: give each a channel."""
    expanded = []
    for channel in channels:
        arguments = channel.arguments
        if channel.model != "SSD_CP" or len(arguments) not in _counts_with_twin(table, channel):
            expanded.append(channel)
            continue
        mixing, own, cpt = arguments[:4], arguments[4:8], arguments[12:]
        other = arguments[8:12] or (own[2], 0.0 - own[3], own[0], 0.0 - own[1])  # A(f̄) = Ā(f)*, Ā(f̄) = A(f)*
        daughters = tuple(conjugate(name, channel.where) for name in channel.daughters)
        half = replace(channel, fraction=channel.fraction / 2)
        expanded.append(replace(half, arguments=mixing + own + other + cpt))
        expanded.append(replace(half, arguments=mixing + other + own + cpt, daughters=daughters))
    return expanded


def with_asymmetries(timing: Timing, s: float | None, a: float | None) -> Timing:
    """The same decay with another S, A or both. The sign of Re λ stays."""
    old_s, old_a = timing.asymmetries
    s, a = old_s if s is None else s, old_a if a is None else a
    if s * s + a * a > 1 + ROUNDING:
        raise InputError(
            f"S = {s:.4g} and A = {a:.4g}, one of them from the decay file, give S² + A² > 1 and a negative "
            "rate. Set both gen.S and gen.A."
        )
    real = (timing.from_anti_b0[0] * timing.from_b0[0].conjugate()).real
    phase = math.atan2(s, math.copysign(math.sqrt(max(1 - s * s - a * a, 0.0)), real))
    from_anti_b0 = cmath.rect(math.sqrt(1 + a) / timing.oscillation.q_over_p, phase)
    return Timing(timing.oscillation, (complex(math.sqrt(1 - a)),), (from_anti_b0,))
