"""Forward-mode derivatives over NumPy arrays, so that each density is written once and has its gradient.

A floating parameter enters a formula as a `Dual` and a fixed one as a float. Whatever depends on no
floating parameter stays a plain array and costs nothing extra.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Number: TypeAlias = Any  # a float, an array or a Dual
Values: TypeAlias = Mapping[str, Number]  # of the parameters, by name


class Dual:
    """A value with its derivatives by the named parameters that it depends on."""

    __slots__ = ("partials", "value")
    __array_ufunc__ = None  # makes `array * dual` call our __rmul__

    def __init__(self, value: Any, partials: dict[str, Any]) -> None:
        self.value = value
        self.partials = partials

    def __add__(self, other: Number) -> Number:
        return chain(self.value + value_of(other), (self, 1.0), (other, 1.0))

    def __sub__(self, other: Number) -> Number:
        return chain(self.value - value_of(other), (self, 1.0), (other, -1.0))

    def __rsub__(self, other: Number) -> Number:
        return chain(other - self.value, (self, -1.0))

    def __neg__(self) -> Number:
        return chain(-self.value, (self, -1.0))

    def __mul__(self, other: Number) -> Number:
        return chain(self.value * value_of(other), (self, value_of(other)), (other, self.value))

    def __truediv__(self, other: Number) -> Number:
        return self * (1.0 / other)

    def __rtruediv__(self, other: Number) -> Number:
        ratio = other / self.value
        return chain(ratio, (self, -ratio / self.value))

    def __abs__(self) -> Number:
        if np.iscomplexobj(self.value):
            return sqrt((self * self.conjugate()).real + 1e-300)
        return chain(abs(self.value), (self, np.copysign(1.0, self.value)))

    def __pow__(self, power: float) -> Number:
        return chain(self.value**power, (self, power * self.value ** (power - 1)))

    @property
    def real(self) -> Number:
        return linear(np.real, self)

    @property
    def imag(self) -> Number:
        return linear(np.imag, self)

    def conjugate(self) -> Number:
        return linear(np.conjugate, self)

    __radd__ = __add__
    __rmul__ = __mul__


def value_of(number: Number) -> Any:
    return number.value if isinstance(number, Dual) else number


def _times(a: Any, b: Any) -> Any:
    if isinstance(a, float) and a == 1.0:
        return b
    return a if isinstance(b, float) and b == 1.0 else a * b


def chain(value: Any, *links: tuple[Number, Any]) -> Number:
    """The chain rule: `value`, given each operand with the derivative of `value` by that operand."""
    partials: dict[str, Any] = {}
    for operand, slope in links:
        if isinstance(operand, Dual):
            for name, partial in operand.partials.items():
                term = _times(slope, partial)
                partials[name] = partials[name] + term if name in partials else term
    return Dual(value, partials) if partials else value


def exp(x: Number) -> Number:
    value = np.exp(value_of(x))
    return chain(value, (x, value))


def log(x: Number) -> Number:
    return chain(np.log(value_of(x)), (x, 1.0 / value_of(x)))


def cos(x: Number) -> Number:
    return chain(np.cos(value_of(x)), (x, -np.sin(value_of(x))))


def sin(x: Number) -> Number:
    return chain(np.sin(value_of(x)), (x, np.cos(value_of(x))))


def linear(function: Callable[[Any], Any], x: Number) -> Number:
    """A linear function of an array, such as its real part or a weighted sum."""
    if not isinstance(x, Dual):
        return function(x)
    return Dual(function(x.value), {name: function(partial) for name, partial in x.partials.items()})


def sqrt(x: Number) -> Number:
    value = np.sqrt(value_of(x))
    return chain(value, (x, 0.5 / value))


def hypot(x: Number, y: Number) -> Number:
    return sqrt(x * x + y * y)


def clip(x: Number, low: float, high: float) -> Number:
    value = np.clip(value_of(x), low, high)
    return chain(value, (x, 1.0 * (value == value_of(x))))


def choose(index: NDArray[Any], options: Sequence[Number]) -> Number:
    """`options[index[i]]` for each event i; the options are scalars."""
    value = np.array([value_of(option) for option in options])[index]
    links = ((option, 1.0 * (index == i)) for i, option in enumerate(options) if isinstance(option, Dual))
    return chain(value, *links)
