"""Loops over lanes: their series against the library and plain Python, and their vectorisation."""

import math
import re

import numpy as np

import y4s
from y4s.core.jit import kernel
from y4s.core.jit.lanes import LANES, batch_type, lane, new_batches
from y4s.core.jit.prefetch import prefetch_after
from y4s.core.maths.elementary import atan2, cos_sin, log
from y4s.detector.tracking import tracker

POINT = batch_type(*((name, "f8") for name in ("x", "y", "log", "atan2", "cos", "sin")), ("above", "i8"))


def evaluate(batches):
    for index in range(len(batches)):
        prefetch_after(batches[index : index + 1])
        for i in range(LANES):
            point = lane(batches[index], i)
            point.log, point.atan2 = log(abs(point.x)), atan2(point.y, point.x)
            point.cos, point.sin = cos_sin(point.y)
            point.above = point.y > point.x


def points(count):
    rng, batches = np.random.default_rng(1), new_batches(POINT, count)
    for name in "x", "y":
        batches[name] = rng.normal(size=(count, LANES)) * 10.0 ** rng.choice(
            [-30, -3, 0, 0, 0, 1, 5], (count, LANES)
        )
    batches["x"][0, :6], batches["y"][0, :6] = [1, -1, 1, -1, 1e-300, 1e300], [0, 0, 1, -1, np.pi, -np.pi / 2]
    return batches


def test_series_match_the_library():
    batches = points(2000)
    kernel(evaluate)(batches)
    x, y = batches["x"], batches["y"]
    np.testing.assert_allclose(batches["log"], np.log(abs(x)), rtol=1e-15)
    np.testing.assert_allclose(batches["atan2"], np.arctan2(y, x), rtol=1e-15)
    np.testing.assert_allclose([batches["cos"], batches["sin"]], [np.cos(y), np.sin(y)], rtol=0, atol=4e-16)
    assert np.array_equal(batches["above"], y > x)
    assert atan2(0.0, 0.0) == 0.0


def test_lanes_get_the_numbers_of_plain_python():
    compiled, plain = points(5), points(5)
    kernel(evaluate)(compiled)
    evaluate(plain)
    assert np.array_equal(compiled, plain)


def long_vector_loops(compiled):
    """The vector width of each loop with much arithmetic in it. A cached kernel keeps its optimised code."""
    result = next(iter(compiled.overloads.values()))
    code = str(result.library._get_module_for_linking())
    loops = re.findall(r"^vector\.body\d*:.*?!llvm\.loop", code, re.MULTILINE | re.DOTALL)
    widths = [re.findall(r"= f(?:add|sub|mul|div) <(?:vscale x )?(\d+) x double>", loop) for loop in loops]
    return [int(each[0]) for each in widths if len(each) >= 50]


def test_the_detector_is_vectorised():
    """Eleven of its loops over lanes are long. For vectors of two, as on Arm, LLVM may leave out that of the
    silicon hits, which is mostly integer work. Short loops are a matter of its taste on any processor.
    """
    y4s.generate("jpsi-ks", 1, seed=1)
    widths = long_vector_loops(tracker._track)
    assert len(widths) >= (11 if max(widths, default=2) > 2 else 10)


def test_a_call_that_is_not_inlined_spoils_the_vectors():
    def spoilt(batches):
        for i in range(LANES):
            point = lane(batches[0], i)
            point.log, point.atan2 = log(abs(point.x)), atan2(point.y, point.x)
            point.cos, point.sin = cos_sin(point.y)
            point.above = math.lgamma(point.y) > point.x

    for function, count in (evaluate, 1), (spoilt, 0):
        compiled = kernel(function)
        compiled(points(1))
        assert len(long_vector_loops(compiled)) == count
