"""From an event's tracks and photons to its two vertices, Δt and the selection."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from y4s.core.beams import Beams
from y4s.core.constants import C_LIGHT
from y4s.core.records import Columns, Floats, Jagged, Records
from y4s.vertexing.assignment import assign_signal
from y4s.vertexing.conditions import new_conditions
from y4s.vertexing.settings import VertexingSettings
from y4s.vertexing.signal_side import reconstruct_signal
from y4s.vertexing.status import FitStatus, Status
from y4s.vertexing.tag_side import reconstruct_tag


class Reconstruction:
    """Several threads may share one."""

    def __init__(self, beams: Beams, field: float, settings: VertexingSettings) -> None:
        self.settings = settings
        self.axis = settings.axis(beams)
        self._speed = beams.beta_gamma * C_LIGHT  # cm of separation for each ps of Δt
        self._conditions = new_conditions(beams, field, settings)

    def run(self, particles: Jagged, tracks: Jagged, photons: Jagged) -> Columns:
        """The measured columns. Also sets each track's `vertex` and `role`."""
        assignment = assign_signal(particles, tracks, photons)
        signal, sig = reconstruct_signal(assignment, tracks, photons, self._conditions)
        other, tag = reconstruct_tag(tracks, signal, sig, self._conditions)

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
        status = np.zeros(len(dt), np.int32)
        for reason, failed in reversed(failures.items()):
            status[failed] = reason.value
        return {
            "status": status,
            "selected": status == Status.SELECTED.value,
            "dt": dt,
            "dt_err": np.sqrt(sig_err**2 + tag_err**2) / self._speed,
            **self._vertex_columns("sig", sig, sig_l, sig_err),
            **{f"sig_{name}": signal[name] for name in ("found", "mbc", "delta_e", "cos_theta")},
            **self._vertex_columns("tag", tag, tag_l, tag_err),
            **{f"tag_{name}": other[name] for name in ("has_lepton", "n_pruned")},
        }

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
