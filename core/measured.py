"""The records that the detector hands to the reconstruction."""

from y4s.core.records import record_type

TRACK = record_type(
    ("helix", "f8", (5,)),  # fitted, about the origin
    ("cov", "f8", (5, 5)),
    ("helix_true", "f8", (5,)),  # of the particle as it was produced
    ("pid", "f8", (5,)),  # the likelihoods of e, μ, π, K and p, which sum to 1
    ("mass", "f8"),  # of the identified species
    ("identity", "i2"),  # the identified species: 11, 13, 211, 321 or 2212
    ("mc", "i2"),  # its particle's index in the event, or its converted photon's; −1 for beam background
    ("charge", "i1"),
    ("n_rphi", "i1"),  # silicon hits of each kind
    ("n_z", "i1"),
    ("n_3d", "i1"),  # layers with both kinds
    ("first_layer", "i1"),  # the innermost silicon layer with a hit, from 0; −1 for none
)

PHOTON = record_type(
    ("e", "f8"),  # measured, as if it came from the origin
    ("px", "f8"),
    ("py", "f8"),
    ("pz", "f8"),
    ("e_err", "f8"),  # the resolutions that the reconstruction expects: GeV, and rad in each direction
    ("angle_err", "f8"),
    ("mc", "i2"),  # the particle that caused most of it; −1 for beam background
)

# The cluster of a K_L or another neutral hadron. It gives no energy.
KLONG = record_type(
    ("theta", "f8"),  # its direction from the origin
    ("phi", "f8"),
    ("angle_err", "f8"),  # rad in each direction
    ("mc", "i2"),  # as for a photon
)

# What one track has in one silicon layer.
HIT = record_type(
    ("x", "f8"),  # measured; x and y are NaN without an r-φ hit, and z without a z hit
    ("y", "f8"),
    ("z", "f8"),
    ("x_true", "f8"),  # where the particle crossed the layer
    ("y_true", "f8"),
    ("z_true", "f8"),
    ("track", "i2"),  # the track's index in its event
    ("layer", "i1"),  # counts the silicon layers, from 0
    ("wrong_rphi", "?"),  # the particle did not make this hit
    ("wrong_z", "?"),
)
