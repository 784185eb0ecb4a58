"""The arrays that a decay table is compiled to, and the cascade's scratch space."""

from typing import NamedTuple

from y4s.core.records import Floats, Records, record_type

MAX_DAUGHTERS = 12  # on a line of a decay file
MAX_PRODUCTS = 32  # of one decay, with hadronisation and radiation
MAX_PARTICLES = 1000  # in an event
MAX_STATES = 7  # 2J + 1 of a particle whose spin is followed
MAX_PENDING = 12  # polarised particles that wait for their decay
MAX_JOINT_STATES = 1024  # their joint spin states

# How a channel's momenta are drawn.
(
    PHASE_SPACE,
    HADRONISE,
    HELICITY,
    SEMILEPTONIC,
    FREE_QUARK,
    ISOBARS,
    DALITZ_POLYNOMIAL,
    VECTOR_TO_THREE,
    DIPION,
    LEPTON_PAIR,
    TAU_LEPTONIC,
    TAU_PIONS,
    TAU_HADRONS,
) = range(13)

SPECIES = record_type(
    ("mass", "f8"),  # GeV
    ("width", "f8"),  # 0 if the mass is fixed
    ("mass_min", "f8"),  # no lower than the lightest channel's threshold
    ("mass_max", "f8"),
    ("lifetime", "f8"),  # ps; 0 if it does not fly
    ("pdg", "i4"),
    ("first_channel", "i4"),
    ("n_channels", "i4"),  # 0 if it is left to the detector
    ("charge", "i1"),
    ("two_spin", "i1"),
)

CHANNEL = record_type(
    ("threshold", "f8"),  # the lightest parent that can decay so, GeV
    ("keep", "f8"),  # Walker's alias method: keep this channel with this probability,
    ("other", "i4"),  # or else take that one
    ("line_shape", "i4"),  # the curve of the parent's mass; −1 if it is fixed
    ("curve", "i4"),  # the model's first curve; −1 if it has none
    ("start", "i4"),  # where the model's numbers start; for HADRONISE, the quark line
    ("daughters", "i2", (MAX_DAUGHTERS,)),
    ("n_daughters", "i1"),
    ("kind", "i1"),
    ("roles", "i1", (3,)),  # the places of the daughters that the model singles out
    ("sign", "i1"),  # +1 with ℓ⁻ ν̄ or from a τ⁻, −1 for the conjugate
    ("orbital", "i1"),  # the lowest L of a two-body decay
    ("feels_birth", "?"),  # the parent's line shape has the momentum factor of its own production
    ("sets_mass", "?"),  # the model's curve gives the mass of an inclusive hadron, the first role
    ("reads_spin", "?"),  # the decay depends on the parent's polarisation
    ("gives_spin", "?"),  # the decay can polarise its daughters
    ("radiates", "?"),
)

# What the pair generator has settled about a B's decay.
B_DECAY = record_type(
    ("channel", "i8"),  # its place among the species' channels
    ("proper_time", "f8"),  # ps
    ("amplitudes", "c16", (3,)),  # H+, H0, H− at that time, for two vectors; zeros: those of the line
)


class Tables(NamedTuple):
    species: Records
    channels: Records
    curves: Floats  # see curves.py
    numbers: Floats  # the models' parameters, end to end
