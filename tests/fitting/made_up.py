"""Events with Belle-like vertex errors and tags, for tests that need no detector."""

import numpy as np

from y4s.fitting.bfactory.combinatorial.settings import BackgroundSettings
from y4s.fitting.bfactory.kinds import DECAY_FITS
from y4s.fitting.bfactory.toys import PdfToys
from y4s.fitting.resolution.function import Resolution, draw_cos_theta

TRUTH = {"tau_b0": 1.52, "tau_bplus": 1.64, "delta_m": 0.507, "S": 0.7, "A": 0.1}
KNOWN = {name: TRUTH[name] for name in ("tau_b0", "tau_bplus", "delta_m")}
MODEL = Resolution("belle-29fb")


def template(kind, charge=0, size=5000):
    rng = np.random.default_rng(5)
    r = rng.random(size)
    columns = {"dt": np.zeros(size), "q": np.ones(size, int), "r": r, "w": (1 - r) / 2, "dw": np.zeros(size)}
    for side, error, single in ("sig", 10e-4, 0.12), ("tag", 20e-4, 0.2):
        columns[f"{side}_z_err"] = error * (1.5 + rng.gamma(3, size=size))
        columns[f"{side}_n_tracks"] = np.where(rng.random(size) < single, 1, 2)
        for name, mean in ("xi", 4), ("h", 1.3):
            columns[f"{side}_{name}"] = np.where(
                columns[f"{side}_n_tracks"] == 1, np.nan, rng.exponential(mean, size)
            )
    return columns | {
        "tag_has_lepton": rng.random(size) < 0.2,
        "sig_cos_theta": draw_cos_theta(size, rng),
        "sig_delta_e": np.zeros(size),
        "sig_charge": np.full(size, charge),
        "sig_flavour": rng.choice([-1, 1], size) * (kind == "mixing"),
    }


def toys(kind, size, background=None, charge=0, model=MODEL, **changes):
    return PdfToys(
        DECAY_FITS[kind],
        template(kind, charge) | changes,
        model,
        TRUTH,
        size,
        BackgroundSettings(mode=background),
    )
