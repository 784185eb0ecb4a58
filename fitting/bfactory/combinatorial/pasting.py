"""Pasting a combinatorial background into a sample of signal, for quick toys."""

import numpy as np

from y4s.core import random
from y4s.core.errors import InputError
from y4s.core.jit import kernel
from y4s.core.records import Columns, Floats, Integers, Records
from y4s.fitting.bfactory.combinatorial.settings import DELTA_E_RANGE, BackgroundSettings
from y4s.fitting.engine.dual import Values
from y4s.fitting.engine.events import ALONG_AXIS, columns_of
from y4s.fitting.resolution.components import WINDOW
from y4s.fitting.resolution.parameters import Kinematics

_TRIES = 200  # to draw a Δt inside the window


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
