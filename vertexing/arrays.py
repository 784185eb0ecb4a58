"""The vertex fit on a user's own tracks, in awkward arrays."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from awkward.contents import ListOffsetArray, NumpyArray, RecordArray
from numpy.typing import ArrayLike, NDArray

from y4s.core.errors import InputError, did_you_mean
from y4s.core.jit import kernel, routine
from y4s.core.maths.fourvector import position_of
from y4s.core.maths.helix import HELIX_NAMES, PHI0, Z0, wrapped
from y4s.core.maths.matrices import add_propagated, conditional_variance, store_symmetric, symmetric_of
from y4s.core.records import Floats, Integers, Record, Records
from y4s.vertexing.constraints import Constraint, profile, tube, unconstrained
from y4s.vertexing.fit import find_start, fit_vertex, grade, new_vertices, set_failed
from y4s.vertexing.legs import azimuth_at_vertex, new_legs, new_work, set_heading, split_fitted_cov
from y4s.vertexing.status import FitStatus

TRACK_FIELDS = (*HELIX_NAMES, *(f"cov{i}{j}" for i in range(5) for j in range(i + 1)))
_REFITTED_FIELDS = (*TRACK_FIELDS, "phi", "chi2")
_VERTEX_INTEGERS = ("status", "ndf", "n_tracks")
_VERTEX_FLOATS = ("x", "y", "z", "x_err", "y_err", "z_err", "chi2", "xi", "xi_marginal", "h")


class _Results(NamedTuple):
    """A row for each field, so that the fit writes straight into the arrays that the user gets."""

    integers: NDArray[np.int32]
    floats: Floats
    covs: Floats
    refitted: Floats


def fit_vertices(
    tracks: Any,
    *,
    ip: ArrayLike | None = None,
    ip_size: ArrayLike | None = None,
    ip_cov: ArrayLike | None = None,
    tube: ArrayLike | None = None,
) -> ak.Array:
    """Fit one vertex to each list of tracks. Lengths are in cm.

    tracks: a list of tracks for each vertex, with the fields d0, phi0, omega, z0, tan_lambda and cov00,
        cov10, cov11 … cov44, as `events.tracks` has them. Masked tracks are left out.
    ip, ip_size: the centre (by default the origin) and the rms widths of a Gaussian constraint.
    ip_cov: its 3×3 covariance, in place of `ip_size`. With neither, the fit has no constraint.
    tube: a direction along which the constraint says nothing.

    Each of the four may be one value, or one for each vertex. A vertex that cannot be fitted has NaN, and a
    `status` (a FitStatus) that says why. Its field `tracks` holds the refitted helices and covariances, with
    each track's azimuth `phi` at the vertex and its own `chi2`.
    """
    measured, counts = _flatten(tracks)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    constraints = _constraints(len(counts), ip, ip_size, ip_cov, tube)
    results = _Results(
        np.empty((len(_VERTEX_INTEGERS), len(counts)), np.int32),
        np.empty((len(_VERTEX_FLOATS), len(counts))),
        np.empty((len(counts), 3, 3)),
        np.empty((len(_REFITTED_FIELDS), offsets[-1])),
    )
    scratch = new_legs(int(counts.max(initial=0))), new_vertices(1), new_work()
    _fit_all(measured, offsets, *constraints, *scratch, results)

    refitted = RecordArray([NumpyArray(row) for row in results.refitted], _REFITTED_FIELDS)
    contents = [NumpyArray(row) for row in (*results.integers, *results.floats, results.covs)]
    contents.append(ListOffsetArray(ak.index.Index64(offsets), refitted))
    return ak.Array(RecordArray(contents, [*_VERTEX_INTEGERS, *_VERTEX_FLOATS, "cov", "tracks"]))


def _flatten(tracks: Any) -> tuple[tuple[Floats, ...], Integers]:
    """A column for each of TRACK_FIELDS, and the number of tracks in each list."""
    try:
        tracks = ak.Array(dict(tracks) if isinstance(tracks, Mapping) else tracks)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The tracks must be an awkward array, or convertible to one: {cause}") from None
    if not tracks.fields and ak.count(tracks) == 0:  # empty Python lists, which carry no type
        return (_column(np.empty(0)),) * len(TRACK_FIELDS), np.zeros(len(tracks), np.int64)
    known = tracks.fields
    for name in TRACK_FIELDS:
        if name not in known:
            hint = " Did you mean `events.tracks`?" if "tracks" in known else did_you_mean(name, known)
            raise InputError(f"The tracks have no field '{name}'.{hint}")
    tracks = tracks[list(TRACK_FIELDS)]
    if tracks.layout.minmax_depth != (2, 2):
        raise InputError(
            f"The tracks must be a list for each vertex, but 'd0' has the type {tracks['d0'].type}. "
            "For a single vertex, pass tracks[np.newaxis]."
        )
    try:
        # This takes in a record of lists, as uproot gives, and masks a track if any of its fields is masked.
        tracks = ak.zip({name: tracks[name] for name in TRACK_FIELDS}, optiontype_outside_record=True)
        tracks = ak.drop_none(ak.from_regular(tracks, axis=1), axis=1)
        flat = ak.flatten(tracks).layout
        measured = tuple(_column(flat[name].to_backend_array()) for name in TRACK_FIELDS)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"The tracks' fields must be lists of numbers, of equal lengths: {cause}") from None
    return measured, np.ma.filled(ak.to_numpy(ak.num(tracks)), 0).astype(np.int64)


def _column(values: NDArray[Any]) -> Floats:
    """A view if it can be: new memory may cost more than the fit. Read-only, so that all have one type."""
    values = np.ma.filled(values.astype(float, casting="same_kind", copy=False), np.nan)
    column = np.require(values, requirements=["C", "ALIGNED"]).view()
    column.flags.writeable = False
    return column


def _constraints(
    count: int, ip: Any, size: Any, cov: Any, direction: Any
) -> tuple[int, Floats, Floats, Floats]:
    """The constraints' rank, centres, covariances and directions. Each array has one entry, or `count`."""
    if size is not None and cov is not None:
        raise InputError("Give ip_size or ip_cov, not both.")
    rank = 0 if size is None and cov is None else 3 if direction is None else 2
    if rank == 0 and not (ip is None and direction is None):
        raise InputError("A constraint needs a width: give ip_size or ip_cov.")
    if cov is None:
        sizes = _per_vertex("ip_size", np.ones(3) if size is None else size, (3,), count)
        if not (sizes > 0).all():
            raise InputError("ip_size must be positive.")
        covs = sizes[:, :, np.newaxis] ** 2 * np.eye(3)
    else:
        covs = _per_vertex("ip_cov", cov, (3, 3), count)
        scale = np.abs(covs).max(axis=(1, 2), keepdims=True)
        if (np.abs(covs - covs.mT) > 1e-6 * scale).any() or (np.linalg.eigvalsh(covs) <= 0).any():
            raise InputError("ip_cov must be symmetric and positive definite.")
    directions = _per_vertex("tube", (0, 0, 1) if direction is None else direction, (3,), count)
    if not directions.any(axis=1).all():
        raise InputError("tube must be a direction, not (0, 0, 0).")
    return rank, _per_vertex("ip", np.zeros(3) if ip is None else ip, (3,), count), covs, directions


def _per_vertex(name: str, value: Any, shape: tuple[int, ...], count: int) -> Floats:
    expected = f"{name} must be numbers in the shape {shape}, or {(count, *shape)} for one a vertex"
    try:
        values = np.array(value, float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{expected}.") from None
    if values.shape not in (shape, (count, *shape)):
        raise InputError(f"{expected}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} has a value that is not finite.")
    return values.reshape(-1, *shape)


@kernel
def _fit_all(
    measured: tuple[Floats, ...],
    offsets: Integers,
    rank: int,
    centres: Floats,
    covs: Floats,
    directions: Floats,
    legs: Records,
    vertices: Records,
    works: Records,
    results: _Results,
) -> None:
    vertex, work = vertices[0], works[0]
    for event in range(len(offsets) - 1):
        first, n = offsets[event], offsets[event + 1] - offsets[event]
        sound = True
        for i in range(n):
            sound = _load(legs[i], measured, first + i, work) and sound
        if sound:
            constraint = _constraint_of(event, rank, centres, covs, directions)
            if fit_vertex(legs, n, constraint, constraint.centre if rank else find_start(legs, n), vertex):
                grade(legs, vertex, work)
        else:
            set_failed(vertex, FitStatus.BAD_TRACK.value)
        _store_vertex(vertex, results, event)
        for i in range(n):
            _store_track(legs[i], vertex, results.refitted, first + i, work)


@routine
def _constraint_of(event: int, rank: int, centres: Floats, covs: Floats, directions: Floats) -> Constraint:
    if rank == 0:
        return unconstrained()
    c, d = centres[event % len(centres)], directions[event % len(directions)]
    centre, cov = (c[0], c[1], c[2]), symmetric_of(covs[event % len(covs)])
    return profile(centre, cov) if rank == 3 else tube(centre, cov, (d[0], d[1], d[2]))


@routine
def _load(leg: Record, measured: tuple[Floats, ...], track: int, work: Record) -> bool:
    """Returns whether the track is fit for use."""
    row, total = 5, 0.0
    for i in range(5):
        leg.helix[i] = measured[i][track]
        total += measured[i][track]
        for j in range(i + 1):
            leg.cov[i, j] = leg.cov[j, i] = measured[row][track]
            row, total = row + 1, total + measured[row][track]
    if not (np.isfinite(total) and conditional_variance(leg.cov, Z0, work.square) > 0.0):
        return False
    leg.bend = 1.0
    set_heading(leg)
    return True


@routine
def _store_vertex(vertex: Record, results: _Results, event: int) -> None:
    """In the order of _VERTEX_INTEGERS and _VERTEX_FLOATS."""
    for row, count in enumerate((vertex.status, vertex.ndf, vertex.n_tracks)):
        results.integers[row, event] = count
    for axis, position in enumerate(position_of(vertex)):
        results.floats[axis, event] = position
        results.floats[3 + axis, event] = math.sqrt(vertex.cov[axis, axis])
    for row, quality in enumerate((vertex.chi2, vertex.xi, vertex.xi_marginal, vertex.h)):
        results.floats[6 + row, event] = quality
    store_symmetric(symmetric_of(vertex.cov), results.covs[event])


@routine
def _store_track(leg: Record, vertex: Record, refitted: Floats, track: int, work: Record) -> None:
    if vertex.status != FitStatus.OK.value:
        for row in range(len(refitted)):
            refitted[row, track] = np.nan
        return
    split_fitted_cov(leg, work)
    add_propagated(work.helix_by_vertex, vertex.cov, work.square)
    row = 5
    for i in range(5):
        refitted[i, track] = wrapped(leg.fitted[i]) if i == PHI0 else leg.fitted[i]
        for j in range(i + 1):
            refitted[row, track] = work.square[i, j]
            row += 1
    refitted[row, track], refitted[row + 1, track] = wrapped(azimuth_at_vertex(leg)), leg.chi2
