"""The fit of a decay to two vectors, such as J/ψ K*⁰, in the transversity basis.

In the B's frame, x is along the second vector, y toward that one's first daughter, and z = x × y. The first
vector's first daughter has the polar angle θ_tr and the azimuth φ_tr in its mother's frame, and the second's
has the helicity angle ψ. With n and m the polarisations that the two decays pick out, the B⁰'s amplitude is

    −A₀ n_x m_x + A∥ (n_y m_y + n_z m_z)/√2 + i A⊥ (n_y m_z − n_z m_y)/√2.

The B̄⁰'s has −A⊥, and the factor exp(−2iφ1) where both flavours reach one final state.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from y4s.core.errors import InputError, option
from y4s.core.records import Columns, Floats
from y4s.fitting.bfactory.amplitudes.amplitude_fit import AmplitudeFit
from y4s.fitting.bfactory.general_rate import Coefficients
from y4s.fitting.bfactory.plots import Sign
from y4s.fitting.bfactory.sample_checks import Mismatches
from y4s.fitting.engine.dual import Number, Values, clip, cos, sin, sqrt
from y4s.fitting.engine.parameters import Parameter
from y4s.fitting.engine.samples import FitSample

_LIMITS = {"sig_cos_theta_tr": 1.0, "sig_phi_tr": math.tau, "sig_d2_cos_helicity": 1.0}
# |A₀|², |A⊥|², and the phases from that of A₀, in J/ψ K*⁰ (LHCb, arXiv:1307.2782).
_AMPLITUDES = {
    "f_0": Parameter(0.572, (0.0, 1.0), measured=True),
    "f_perp": Parameter(0.201, (0.0, 1.0), measured=True),
    "delta_par": Parameter(-2.94, measured=True),
    "delta_perp": Parameter(2.94, measured=True),
}
_WEAK_PHASE = dict.fromkeys(
    ["sin_2phi1", "cos_2phi1"], Parameter(0.0, floats=True, measured=True, start=0.0, physical=(-1, 1))
)
_NOT_TWO_VECTORS = "it is no decay to two vectors by SVV_CP or SVV_HELAMP, with one set of amplitudes"
_PRODUCTS = {"00": (0, 0), "pp": (1, 1), "tt": (2, 2), "0p": (0, 1), "0t": (0, 2), "pt": (1, 2)}  # p: ∥; t: ⊥


def _polarisations(cos_theta: Any, phi: Floats, analyser: str) -> list[tuple[Any, ...]]:
    """Two scalars pick out the polarisation along their axis, and two leptons either one across it."""
    sin_theta, c, s = np.sqrt(np.maximum(1.0 - cos_theta**2, 0.0)), np.cos(phi), np.sin(phi)
    if analyser == "scalars":
        return [(sin_theta * c, sin_theta * s, cos_theta)]
    return [(cos_theta * c, cos_theta * s, -sin_theta), (-s, c, 0.0)]


class AngularFit(AmplitudeFit):
    name = "angular"
    usual_decay = "jpsi-kstar0-cp"
    variables = tuple(_LIMITS)
    parameters = _WEAK_PHASE | _AMPLITUDES
    analysers: Sequence[str] = ("leptons", "scalars")  # each vector's daughters; a photon counts as leptons
    _generated: Mapping[str, Any] | None = None

    def physics(self) -> dict[str, Parameter]:
        """The amplitudes float where the angles are fitted."""
        own = super().physics()
        return own | {name: own[name]._replace(floats=self.acceptance is not None) for name in _AMPLITUDES}

    def adapt(self, generated: Sequence[Mapping[str, Any]]) -> None:
        found = [each["two_vectors"] for each in generated if each.get("two_vectors")]
        if len({tuple(each["analysers"]) for each in found}) > 1:
            raise InputError("the samples' vectors decay differently, or stand in another order")
        if found:
            self.analysers, self._generated = found[0]["analysers"], found[0]

    def examine(
        self, samples: Sequence[FitSample], tables: Sequence[Columns], found: Mismatches
    ) -> dict[str, Any]:
        for sample in samples:
            vectors = sample.description["generated"].get("two_vectors", {}) if sample.description else {}
            if sample.is_generic and not (vectors := self._generated):
                remedy = f" Give as {option('acceptance')} a sample that was generated with the same ones."
                found.add(sample.label, "its generic events do not say which amplitudes they have.", remedy)
            elif vectors is None:
                found.add(sample.label, f"{_NOT_TWO_VECTORS}.")
            for name in _AMPLITUDES if vectors else ():
                found.agree(sample.label, name, vectors[name])
        if all(np.all(rows["sig_flavour"] != 0) for rows in tables):
            self.parameters = _AMPLITUDES
        return {}

    def truth(self, generated: Mapping[str, Any]) -> dict[str, float]:
        if not (vectors := generated.get("two_vectors")):
            raise InputError(_NOT_TWO_VECTORS)
        if "sin_2phi1" not in vectors:
            self.parameters = _AMPLITUDES
        return super().truth({**generated, **vectors})

    def simulated_intensity(self, generated: Mapping[str, Any], rows: Columns) -> Number:
        if not (vectors := generated.get("two_vectors")):
            return super().simulated_intensity(generated, rows)
        if not min(vectors["f_0"], vectors["f_perp"], 1 - 1e-6 - vectors["f_0"] - vectors["f_perp"]) > 0:
            raise InputError("an acceptance needs all three amplitudes, or else the model PHSP")
        return self.coefficients(vectors, rows).cosh

    def prepared(self, columns: Columns) -> Columns:
        for name, limit in _LIMITS.items():
            if (largest := abs(columns[name]).max(initial=0.0)) > 1.001 * limit:
                what = "a cosine" if limit == 1 else "an angle in radians"
                raise InputError(f"the column '{name}' must be {what}, but reaches {largest:g} in size")
        cos_theta, phi, cos_psi = (np.asarray(columns[name], float) for name in _LIMITS)
        first = _polarisations(cos_theta, phi, self.analysers[0])
        second = _polarisations(0.0, np.arccos(np.clip(cos_psi, -1, 1)), self.analysers[1])
        waves = [
            (-n[0] * m[0], (n[1] * m[1] + n[2] * m[2]) / 2**0.5, (n[1] * m[2] - n[2] * m[1]) / 2**0.5)
            for n, m in itertools.product(first, second)
        ]
        products = np.einsum("sjn,skn->jkn", waves, waves)
        return columns | {f"g_{name}": products[pair] for name, pair in _PRODUCTS.items()}

    def _squares(self, p: Values, g: Columns) -> tuple[Number, ...]:
        """With e and o the amplitude's CP-even and CP-odd parts: |e|², |o|², Re e*o and Im e*o."""
        f_0, f_perp = p["f_0"], p["f_perp"]
        f_par = 1.0 - f_0 - f_perp
        zero, par, perp = (sqrt(clip(share, 1e-12, 1.0)) for share in (f_0, f_par, f_perp))
        even = f_0 * g["g_00"] + f_par * g["g_pp"] + 2.0 * zero * par * cos(p["delta_par"]) * g["g_0p"]
        one, other = p["delta_perp"], p["delta_perp"] - p["delta_par"]
        real = -zero * perp * sin(one) * g["g_0t"] - par * perp * sin(other) * g["g_pt"]
        imaginary = zero * perp * cos(one) * g["g_0t"] + par * perp * cos(other) * g["g_pt"]
        return even, f_perp * g["g_tt"], real, imaginary

    def coefficients(self, p: Values, columns: Columns) -> Coefficients:
        even, odd, real, imaginary = self._squares(p, columns)
        flavour, sine, cosine = columns["sig_flavour"], p.get("sin_2phi1", 0.0), p.get("cos_2phi1", 0.0)
        both = Coefficients(
            cosh=even + odd,
            sinh=2.0 * sine * imaginary - cosine * (even - odd),
            cos=-2.0 * real,
            sin=-sine * (even - odd) - 2.0 * cosine * imaginary,
        )
        if not flavour.any():
            return both
        rate, shared = even + odd + 2.0 * flavour * real, flavour == 0
        cosine = shared * both.cos - flavour * rate
        return Coefficients(rate, shared * both.sinh, cosine, shared * both.sin)

    def background_terms(self, columns: Columns) -> list[Floats]:
        """Every product of two polarisations' squares, and the asymmetry in ψ that soft pions give."""
        cos_theta, phi, cos_psi = (columns[name] for name in _LIMITS)
        ((x, y, z),) = _polarisations(cos_theta, phi, "scalars")
        polar = [cos_psi**power for power in range(5)]
        terms = [*polar[1:], *(each * square for each in polar[:3] for square in (x * x, z * z))]
        sine = np.sqrt(np.maximum(1.0 - cos_psi**2, 0.0))
        return [*terms, x * y * sine * cos_psi, self._likeness(columns)]

    def classes(self, p: Values) -> dict[str, Sign]:
        if "sin_2phi1" not in p:
            return {"Opposite (+1) and same (−1) flavours": lambda g: -g["q"] * g["sig_flavour"]}

        def sign(sine: float, cosine: float) -> Sign:
            alone = {**p, "sin_2phi1": sine, "cos_2phi1": cosine}
            return lambda g: g["q"] * np.sign(self.coefficients(alone, g).sin)

        title = r"$q$ × the sign of the term in $\{} 2\phi_1$"
        return {title.format("sin"): sign(1.0, 0.0), title.format("cos"): sign(0.0, 1.0)}
