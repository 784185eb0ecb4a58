"""From a candidate to its two vertices, Δt and the selection."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from y4s.core.beams import Beams
from y4s.core.candidates import Candidates
from y4s.core.constants import C_LIGHT
from y4s.core.maths.fourvector import boost_to
from y4s.core.records import Columns, Floats, Jagged, Records
from y4s.vertexing.conditions import new_conditions
from y4s.vertexing.settings import VertexingSettings
from y4s.vertexing.signal_side import reconstruct_signal
from y4s.vertexing.status import FitStatus, Role, Status
from y4s.vertexing.tag_side import reconstruct_tag

MIN_CHARM_MOMENTUM = 2.5  # GeV in the cms, above that of any B's charmed daughter (arXiv:2304.02042)


class Vertexed(NamedTuple):
    """Candidates with their vertices: all that a tagger may see."""

    candidates: Candidates
    tracks: Jagged
    photons: Jagged
    roles: Jagged  # for each candidate, the Role of every track of its event
    columns: Columns  # a row for each candidate


def _outcome(failures: dict[Status, NDArray[np.bool_]]) -> Columns:
    """`status` is a candidate's first failure."""
    status = np.zeros(len(next(iter(failures.values()))), np.int32)
    for reason, failed in reversed(failures.items()):
        status[failed] = reason.value
    return {"status": status, "selected": status == Status.SELECTED.value}


class Reconstruction:
    """Several threads may share one."""

    def __init__(self, beams: Beams, field: float, settings: VertexingSettings) -> None:
        self.settings = settings
        self.axis = settings.axis(beams)
        self._speed = beams.beta_gamma * C_LIGHT  # cm of separation for each ps of Δt
        self._conditions = new_conditions(beams, field, settings)

    def run(
        self, candidates: Candidates, tracks: Jagged, photons: Jagged, klongs: Jagged | None = None
    ) -> Vertexed:
        candidates, found = reconstruct_signal(candidates, tracks, photons, klongs, self._conditions)
        signal, sig, _ = found
        other, tag, roles = reconstruct_tag(candidates.event, tracks, found, self._conditions)

        (sig_l, sig_err), (tag_l, tag_err) = self._along_axis(sig), self._along_axis(tag)
        dt = (sig_l - tag_l) / self._speed
        failures = {
            Status.SIGNAL_NOT_FOUND: ~signal["found"],
            Status.NO_SIGNAL_TRACK: sig["status"] == FitStatus.TOO_FEW_TRACKS.value,
            Status.SIGNAL_FIT_FAILED: sig["status"] != FitStatus.OK.value,
            Status.NO_TAG_TRACK: tag["status"] == FitStatus.TOO_FEW_TRACKS.value,
            Status.TAG_FIT_FAILED: tag["status"] != FitStatus.OK.value,
            Status.POOR_SIGNAL_VERTEX: self._is_poor(sig, sig_err),
            Status.POOR_TAG_VERTEX: self._is_poor(tag, tag_err),
            Status.DT_OUT_OF_RANGE: ~(np.abs(dt) < self.settings.max_dt),
        }
        columns = {
            **_outcome(failures),
            "dt": dt,
            "dt_err": np.sqrt(sig_err**2 + tag_err**2) / self._speed,
            **self._vertex_columns("sig", sig, sig_l, sig_err),
            **{f"sig_{name}": signal[name] for name in ("found", "mbc", "delta_e", "cos_theta")},
            **self._vertex_columns("tag", tag, tag_l, tag_err),
            **{f"tag_{name}": other[name] for name in ("has_lepton", "n_pruned")},
        }
        return Vertexed(candidates, tracks, photons, roles, columns)

    def _along_axis(self, vertices: Records) -> tuple[Floats, Floats]:
        """Each vertex's coordinate along the Δt axis, and its error."""
        (x, _, z), cov = self.axis, vertices["cov"]  # the beams lie in the x-z plane
        variance = x * x * cov[:, 0, 0] + 2.0 * x * z * cov[:, 2, 0] + z * z * cov[:, 2, 2]
        return x * vertices["x"] + z * vertices["z"], np.sqrt(variance)

    def _is_poor(self, vertices: Records, error: Floats) -> NDArray[np.bool_]:
        cuts, multi = self.settings, vertices["n_tracks"] > 1
        poor = np.zeros(len(vertices), np.bool_)
        for applies, values, limit in (
            (multi, vertices["xi"], cuts.max_xi),
            (multi, vertices["h"], cuts.max_h),
            (multi, error, cuts.max_multi_track_error),
            (~multi, error, cuts.max_single_track_error),
        ):
            if limit is not None:
                poor |= applies & ~(values < limit)
        return poor

    def _vertex_columns(self, side: str, vertices: Records, along: Floats, error: Floats) -> Columns:
        cov = vertices["cov"]
        columns: dict[str, NDArray[Any]] = {name: vertices[name] for name in ("x", "y", "z")}
        columns["z_err"] = np.sqrt(cov[:, 2, 2])
        if self.settings.dt_axis != "z":
            columns |= {"l": along, "l_err": error}
        columns |= {name: vertices[name] for name in ("chi2", "ndf", "n_tracks", "xi", "xi_marginal", "h")}
        # The rest of the covariance, in single precision as it is a sixth of a row.
        rest = {"x_err": np.sqrt(cov[:, 0, 0]), "y_err": np.sqrt(cov[:, 1, 1])}
        rest |= {"cov_xy": cov[:, 1, 0], "cov_xz": cov[:, 2, 0], "cov_yz": cov[:, 2, 1]}
        columns |= {name: values.astype(np.float32) for name, values in rest.items()}
        return {f"{side}_{name}": values for name, values in columns.items()}


class ContinuumReconstruction(Reconstruction):
    """Without a B pair there is no tag vertex and no Δt, and the IP does not constrain a charm vertex."""

    def __init__(self, beams: Beams, field: float, settings: VertexingSettings, has_signal: bool) -> None:
        super().__init__(beams, field, settings.model_copy(update={"constraint": "none", "dt_axis": "z"}))
        self._beams, self._has_signal = beams, has_signal

    def run(
        self, candidates: Candidates, tracks: Jagged, photons: Jagged, klongs: Jagged | None = None
    ) -> Vertexed:
        # No B mass can give a K_L its momentum here.
        candidates, (signal, sig, roles) = reconstruct_signal(
            candidates, tracks, photons, None, self._conditions
        )
        roles.rows[roles.rows == Role.NO_VERTEX.value] = Role.CONTINUUM.value
        counts = {"n_tracks": np.diff(tracks.offsets), "n_photons": np.diff(photons.offsets)}
        counts = {name: column[candidates.event].astype(np.int32) for name, column in counts.items()}
        if not self._has_signal:
            columns = _outcome({Status.NO_SIGNAL: np.zeros(len(sig), bool)}) | counts
            return Vertexed(candidates, tracks, photons, roles, columns)

        lab: Any = [signal[name] for name in ("e", "px", "py", "pz")]
        energy, *in_cms = boost_to(lab, self._beams.momentum, self._beams.sqrt_s)
        p_cms = np.linalg.norm(in_cms, axis=0)
        failures = {
            Status.NO_SIGNAL: np.diff(candidates.nodes.offsets) == 0,
            Status.SIGNAL_NOT_FOUND: ~signal["found"],
            Status.SLOW_SIGNAL: p_cms < MIN_CHARM_MOMENTUM,
        }
        columns = {
            **_outcome(failures),
            **counts,
            **self._vertex_columns("sig", sig, *self._along_axis(sig)),
            **{f"sig_{name}": signal[name] for name in ("found", "px", "py", "pz")},
            "sig_mass": np.sqrt(np.maximum(energy**2 - p_cms**2, 0.0)),
            "sig_p_cms": p_cms,
        }
        return Vertexed(candidates, tracks, photons, roles, columns)
