"""The last step of a calibration in ξ: R_np and the scale factors, as a Δt fit sees them.

The paper fits R_np to δz of the tag vertex, where the narrow core decides. Its time constants then come out
proportional to σ, though much of the true tails has a fixed size. A Δt fit cannot see the core behind the
B's lifetime, and takes the missing tails for 0.02 ps more lifetime. So we fit the vertices' residuals
again, blurred by a Gaussian as wide as the true Δt. No decay time enters, and the form stays the paper's.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from y4s.core.columns import SIDES, joined
from y4s.fitting.engine.dual import Number, Values, hypot, sqrt
from y4s.fitting.engine.events import Group, split
from y4s.fitting.resolution.components import vertex_density
from y4s.fitting.resolution.function import Resolution
from y4s.validation.calibration import KINDS, Calibration, scale_factors
from y4s.validation.samples import FULL_SIZE, Mode

_TAILS = ("f_delta", "tau0_p", "tau1_p", "tau0_n")  # the blur hides the two other parameters of R_np


def for_time_fits(papers: Calibration, modes: Sequence[Mode]) -> Calibration:
    """The tails in h do not scale with σ, and in a small sample the blur's noise would outweigh the gain."""
    samples = [mode.nominal for mode in modes]
    events = joined([sample.selected for sample in samples])
    charged = np.count_nonzero(events["sig_charge"])
    sizes = {"b0": len(events["dt"]) - charged, "bplus": charged}
    if papers.setup.form != "xi" or any(0 < size < FULL_SIZE for size in sizes.values()):
        return papers
    width, components = math.sqrt(2) * samples[0].lifetime, papers.components

    def density(p: Values, group: Group) -> Number:
        """Each event is blurred to both sides, with half its weight. That cancels much of the noise."""
        mixture = [
            (w, part._replace(sigma=hypot(part.sigma, width))) for w, part in components.both(p, group)
        ]
        share = components.outlier_fraction(p, group)
        left, right = (
            (1.0 - share) * vertex_density(x, mixture) + share * components.outliers(p, x)
            for x in (group.columns["residual"] + sign * group.columns["blur"] for sign in (-1, 1))
        )
        return sqrt(left * right)

    columns = Resolution(papers.parameter_set()).columns(events) | {
        "residual": events["dt_perfect"] - events["dt"],  # δz_tag − δz_sig, in ps
        "blur": np.random.default_rng(0).normal(0.0, width, len(events["dt"])),
    }
    names = [f"{stem}_{b}_{kind}" for stem in _TAILS for b in sizes if sizes[b] for kind in KINDS]
    names += [*(name for side in SIDES for name in scale_factors(side)), "s_main"]
    blurred = replace(papers, values={**papers.values}, errors={**papers.errors}, failures=[*papers.failures])
    blurred.fit("the blurred residuals", density, list(split(columns)), names)
    return blurred
