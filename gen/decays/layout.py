"""The arrays that a decay table is compiled to, and the cascade's scratch space."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from y4s.core.jit.prefetch import CACHE_LINE
from y4s.core.records import Records, record_type

MAX_DAUGHTERS = 12  # on a line of a decay file
MAX_PRODUCTS = 32  # of one decay, with hadronisation and radiation
MAX_PARTICLES = 1000  # in an event
MAX_STATES = 7  # 2J + 1 of a particle whose spin is followed
MAX_TERMS = 256  # of one decay's amplitude
MAX_PENDING = 11  # polarised particles that wait for their decay
MAX_JOINT_STATES = 2**MAX_PENDING  # their joint spin states
NODES, GUIDES = 128, 64  # of a curve

# How a channel's momenta are drawn.
PHASE_SPACE, HADRONISE, HELICITY, SEMILEPTONIC, FREE_QUARK, ISOBARS = range(6)
DALITZ_POLYNOMIAL, VECTOR_TO_THREE, DIPION, LEPTON_PAIR, TAU_PIONS, TAU_HADRONS, WAVES = range(6, 13)
DILEPTON, TWO_MESONS, FLAT_Q2, OWN, B_TO_U, B_TO_S = range(13, 19)

SPECIES = record_type(
    ("mass", "f8"),  # GeV
    ("width", "f8"),  # 0 if the mass is fixed
    ("mass_min", "f8"),  # no lower than the lightest channel's threshold
    ("mass_max", "f8"),
    ("lifetime", "f8"),  # ps; 0 if it does not fly
    ("pdg", "i4"),
    ("first_channel", "i8"),
    ("n_channels", "i8"),  # 0 if it is left to the detector
    ("line_shape", "i8"),  # the curve of its mass in its likeliest channel; −1 if the mass is fixed
    ("charge", "i1"),
    ("two_spin", "i8"),
    ("joint_states", "i8"),  # the most in those of its decays that read its spin; 0 if none does
)

# Walker's alias method: a species has a ticket for each channel, all equally likely.
TICKET = record_type(("keep", "f8"), ("choices", "i4", (2,)))  # `keep` is the first choice's probability

# It fills one cache line.
CHANNEL = record_type(
    ("threshold", "f8"),  # the lightest parent that can decay so, GeV
    ("line_shape", "i4"),  # the curve of the parent's mass; −1 if it is fixed
    ("curve", "i4"),  # the model's first curve; −1 if it has none
    ("start", "i4"),  # its first row in its model's own table; for HADRONISE, the quark line
    ("daughters", "i2", (MAX_DAUGHTERS,)),
    ("n_daughters", "i4"),
    ("kind", "i1"),
    ("roles", "i1", (3,)),  # the places of the daughters that the model singles out
    ("n_terms", "i1"),  # of a two-body amplitude
    ("n_hands", "i1"),  # of the leptons that a current reaches: 1 for V−A, 2 if also right-handed ones
    ("sign", "i1"),  # +1 with ℓ⁻ ν̄ or from a τ⁻, −1 for the conjugate
    ("orbital", "i1"),  # the lowest L of a two-body decay
    ("feels_birth", "?"),  # the parent's line shape has the momentum factor of its own production
    ("has_broad", "?"),  # some daughter has a line shape
    ("sets_mass", "?"),  # the model gives the mass of an inclusive hadron, the first daughter
    ("reads_spin", "?"),  # the decay depends on the parent's polarisation
    ("gives_spin", "?"),  # the decay can polarise its daughters
    ("has_frame", "?"),  # the model always draws in a frame of its own, which must then be turned
    ("radiates", "?"),
    ("two_photons", "?"),  # a third of all decays; unpolarised, they take a short loop at the event's end
)

# What the pair generator has settled about a B's decay.
B_DECAY = record_type(
    ("channel", "i8"),  # its place among the species' channels
    ("proper_time", "f8"),  # ps
    ("amplitudes", "c16", (3,)),  # at that time: H+, H0, H−, or PTO3P's two; zeros: those of the line
)

# One term of a decay's amplitude. A state is J − m; `spin_of` packs the daughters' into `spins`.
_TERM = ("value", "c16"), ("parent", "i8"), ("spins", "i8")
TERM = record_type(*_TERM)
HELICITY_TERM = record_type(*_TERM, ("scales", "?"))  # scales: as the parent's mass over the first daughter's

# See curves.py. A draw mostly waits for memory: guide k is the interval where the integral reaches k/GUIDES.
CURVE = record_type(("guide", "u1", (GUIDES,)), ("nodes", "f8", (NODES, 3)))

# See grids.py. `first` is in `grid_sums`, and the axes are in `numbers`.
GRID = record_type(("first", "i8"), ("sizes", "i8", (3,)), ("axes", "i8", (3,)))

# See the modules of models/. `largest` is the maximum of a weight.
_MASSES = ("count", "i8"), ("lightest", "f8"), ("step", "f8")  # of a meson that has a table at each
FORM_FACTORS = record_type(*_MASSES, ("nodes", "f8", (NODES, 4)))
DILEPTON_TABLE = record_type(*_MASSES, ("grid", "i8"), ("first", "i8"))  # `first` is in `amplitudes`
INCLUSIVE = record_type(
    ("grid", "i8"),
    ("lightest", "f8"),  # mass of the hadrons
    ("strange", "f8"),  # the masses of the quarks, in b → s
    ("spectator", "f8"),
    ("first_step", "i8"),  # in `numbers`: pairs of a mass and the weight from there on, in b → u
    ("n_steps", "i8"),
)
OWN_MODEL = record_type(
    ("name", "u1", (64,)),
    ("address", "i8"),  # of its machine code
    ("first_argument", "i8"),  # in `numbers`
    ("n_arguments", "i8"),
    ("first_term", "i8"),  # in `helicity_terms`, which has each amplitude's spins and sign
    ("n_terms", "i8"),
    ("n_values", "i8"),  # that it returns: twice `n_terms` if it depends on time
    ("tries", "i8"),  # at one decay, before the event starts afresh
    ("basis", "c16", (2, 2)),
    ("largest", "f8"),
    ("is_weight", "?"),
    ("is_mirrored", "?"),
)
POLYNOMIAL = record_type(("largest", "f8"), ("y_scale", "f8"), *((name, "f8") for name in "abcdef"))
TAU_CURRENT = record_type(
    ("grid", "i8"),
    ("first_ceiling", "i8"),  # in `numbers`
    ("beta", "f8"),
    ("masses", "f8", (3,)),
    ("widths", "f8", (3,)),
)
DALITZ_PLOT = record_type(("first", "i8"), ("n_isobars", "i8"), ("first_cell", "i8"), ("n_cells", "i8"))
CELL = record_type(("keep", "f8"), ("other", "i8"), ("largest", "f8"), ("low", "f8"), ("span", "f8"))
ISOBAR = record_type(
    ("value", "c16"),
    ("places", "i8", (3,)),  # of the pair's daughters a and b, and of the bachelor c
    ("masses", "f8", (3,)),  # of a, b and c
    ("form", "i8"),
    ("spin", "i8"),
    ("pole", "f8"),
    ("width", "f8"),
    ("transverse", "?"),  # the spin sum is divided by the pair's squared mass, not by the pole's
    ("p2", "f8"),  # the daughters' squared momentum at the pole, and `damping` there
    ("damping", "f8"),
    ("radius2", "f8"),  # the squared barrier radii of the resonance and of the parent
    ("parent_radius2", "f8"),
)
WAVE_PLOT = record_type(("masses", "f8", (4,)), ("starts", "i8", (4,)))  # of each pair's nodes
WAVE_NODE = record_type(
    ("bachelor", "i8"),
    ("mass", "f8"),
    ("span", "f8"),  # to the next node
    ("waves", "c16", (2, 3)),  # by orthonormal function and spin
    ("largest", "f8"),
    ("keep", "f8"),  # Walker's alias method
    ("other", "i8"),
)


class ModelTables(NamedTuple):
    """What the models have tabulated. A model with numbers of its own adds a field, and its type below."""

    curves: Records
    helicity_terms: Records
    form_factors: Records
    polynomials: Records
    tau_currents: Records
    dalitz_plots: Records
    cells: Records
    isobars: Records
    wave_plots: Records
    wave_nodes: Records
    grids: Records
    grid_sums: Records
    numbers: Records
    amplitudes: Records
    dileptons: Records
    inclusives: Records
    own_models: Records


_TYPES = (
    CURVE, HELICITY_TERM, FORM_FACTORS, POLYNOMIAL, TAU_CURRENT, DALITZ_PLOT, CELL, ISOBAR,
    WAVE_PLOT, WAVE_NODE, GRID, "u4", "f8", "c8", DILEPTON_TABLE, INCLUSIVE, OWN_MODEL,
)  # fmt: skip
MODEL_TYPES: dict[str, Any] = dict(zip(ModelTables._fields, _TYPES, strict=True))


def model_tables(arrays: Mapping[str, Records]) -> ModelTables:
    return ModelTables(*(arrays[name].view(dtype) for name, dtype in MODEL_TYPES.items()))


def appended(earlier: Mapping[str, Records], later: Mapping[str, Records]) -> dict[str, Records]:
    """One compiled table from two; the later one has all the species.

    Its arrays share one block of memory, which is large enough to get huge pages.
    """
    parts = {
        name: [earlier.get(name, rows[:0])] * (name != "species") + [rows] for name, rows in later.items()
    }
    memory = np.empty(sum(part.nbytes + CACHE_LINE for both in parts.values() for part in both), np.uint8)
    joined = {}
    for name, both in parts.items():
        start = -memory.ctypes.data % CACHE_LINE
        end = start + sum(part.nbytes for part in both)
        np.concatenate([part.view(np.uint8) for part in both], out=memory[start:end])
        joined[name], memory = memory[start:end].view(later[name].dtype), memory[end:]
    return joined


WORK = record_type(
    ("violations", "i8"),  # weights found above their maximum
    ("redrawn", "i8"),  # events that succeeded only after a fresh start
    ("channels", "i8", (MAX_PARTICLES,)),  # that each particle of the event decays by
    ("queue", "i8", (MAX_PARTICLES,)),  # the unpolarised particles that decay, but for those in `last`
    ("n_queued", "i8"),
    ("n_served", "i8"),
    ("last", "i8", (MAX_PARTICLES,)),  # those that decay to `two_photons`
    ("n_last", "i8"),
    # For each product of the decay at hand:
    ("next_channels", "i8", (MAX_PRODUCTS,)),
    ("shapes", "i8", (MAX_PRODUCTS,)),  # its line shape, the lower end of that, and the share within reach
    ("floors", "f8", (MAX_PRODUCTS,)),
    ("shares", "f8", (MAX_PRODUCTS,)),
    ("followed", "i8", (MAX_DAUGHTERS,)),  # 2J + 1 if its decay will read its spin, else 1
    ("currents", "c16", (3, 2, 4)),  # see models/exclusive/leptons.py
    # See models/own/. The two models are rows of `own_models`; the faulty one counts from 1.
    ("vectors", "f8", (MAX_DAUGHTERS, 4)),
    ("values", "c16", (2 * MAX_TERMS,)),
    ("faulty_model", "i8"),
    ("faulty_count", "i8"),
    ("faulty_rate", "f8"),
    ("exceeded_model", "i8"),
    ("excess", "f8"),  # the events that weights above their maximum have lost
    # See spin.py.
    ("n_pending", "i8"),
    ("pending", "i8", (MAX_PENDING,)),
    ("axes", "f8", (MAX_PENDING, 2, 3)),
    ("turned", "f8", (2, 3)),
    ("flights", "f8", (MAX_DAUGHTERS, 3)),
    ("n_states", "i8"),
    ("state", "c16", (MAX_JOINT_STATES,)),
    ("next_state", "c16", (MAX_JOINT_STATES,)),
    ("column", "c16", (MAX_STATES,)),
)
