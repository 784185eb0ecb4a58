"""An independent vertex fit, by SciPy's minimiser with numerical derivatives."""

import numpy as np
from scipy import optimize
from vertexing.toy import ALPHA

from y4s.core.maths.helix import helix_through, momentum_at


def minimise(tracks, start, ip=None, ip_size=None, tube=None):
    """Billoir's χ² over the vertex, every momentum and, for a tube, the flight along it.

    Returns SciPy's result, the vertex's covariance, the fitted helices and their covariance.
    """
    roots = np.linalg.cholesky(tracks["cov"])

    def helices(x):
        momenta = x[3 : 3 + 3 * len(tracks)].reshape(-1, 3)
        return np.array(
            [helix_through(x[:3], p, q, ALPHA) for p, q in zip(momenta, tracks["charge"], strict=True)]
        )

    def residuals(x):
        differences = tracks["helix"] - helices(x)
        differences[:, 1] = (differences[:, 1] + np.pi) % (2 * np.pi) - np.pi
        whitened = np.linalg.solve(roots, differences[..., None]).ravel()
        flight = x[-1] * tube if tube is not None else 0.0
        return whitened if ip is None else np.concatenate([whitened, (x[:3] - flight - ip) / ip_size])

    momenta = [momentum_at(track["helix_true"], np.hypot(*start[:2]), ALPHA) for track in tracks]
    first = np.concatenate([start, *momenta, [0.0] * (tube is not None)])
    best = optimize.least_squares(residuals, first, "3-point", x_scale="jac", xtol=1e-14, ftol=1e-14)
    cov = np.linalg.inv(best.jac.T @ best.jac)
    slopes = optimize.approx_fprime(best.x, lambda x: helices(x).ravel(), 1e-7)
    return best, cov[:3, :3], helices(best.x), slopes @ cov @ slopes.T
