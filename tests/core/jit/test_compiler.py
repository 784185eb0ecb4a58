import numba
import numpy as np
import pytest

from y4s.core.jit import inlined, kernel, routine


@routine
def halved(value):
    if value < 0:
        raise ValueError("negative")
    return value // 2


@inlined
def quartered(value):
    return halved(halved(value))


@kernel
def quarter_both(integers, floats):
    integers[0], floats[0] = quartered(integers[0]), halved(halved(floats[0]))


def test_a_routine_is_compiled_for_each_type():
    integers, floats = np.array([2**62 + 4]), np.array([2.0**70])  # neither fits the other's type
    quarter_both(integers, floats)
    assert (integers[0], floats[0]) == (2**60 + 1, 2.0**68)


def test_an_error_comes_up_through_the_routines():
    """As that of a bounds check must."""
    with pytest.raises(ValueError, match="negative"):
        quarter_both(np.array([-1]), np.array([1.0]))


@pytest.mark.parametrize("compiled", [kernel, numba.njit])
def test_any_compiled_code_may_call_routines_and_kernels(compiled):
    @compiled
    def sixteenth(integers, floats):
        quarter_both(integers, floats)
        return quartered(integers[0])

    assert sixteenth(np.array([160]), np.zeros(1)) == 10


def test_a_routine_takes_no_keywords():
    with pytest.raises(numba.TypingError, match="halved needs all its arguments, by position"):
        kernel(lambda: halved(value=2))()
