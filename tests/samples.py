"""Helpers for comparing samples."""

import awkward as ak
import numpy as np


def columns_of(events, prefix=""):
    """Every leaf of an array, flattened, with the lengths of its lists."""
    if not events.fields:
        lengths = {f"len({prefix})": ak.num(events).to_numpy()} if events.ndim > 1 else {}
        return lengths | {prefix: ak.flatten(events, axis=None).to_numpy()}
    return {k: v for name in events.fields for k, v in columns_of(events[name], f"{prefix}.{name}").items()}


def assert_same_events(first, second, rtol=0.0):
    """Bit for bit, unless a tolerance is given."""
    a, b = columns_of(first), columns_of(second)
    assert list(a) == list(b)
    for name in a:
        assert a[name].dtype == b[name].dtype, name
        if rtol and a[name].dtype.kind == "f":
            np.testing.assert_allclose(a[name], b[name], rtol=rtol, atol=rtol * 1e-3, err_msg=name)
        else:
            np.testing.assert_array_equal(a[name], b[name], err_msg=name)
