"""The kinds of number in a detector file, and the record in which a kernel gets them."""

import math
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from y4s.core.records import Records, record_type


def _ascending(values: tuple[float, ...]) -> tuple[float, ...]:
    if any(low >= high for low, high in pairwise(values)):
        raise ValueError(f"the values must be in ascending order, not {list(values)}")
    return values


# The upper limits catch a number given in the wrong unit, such as µm for cm or per cent for a fraction.
Probability = Annotated[float, Field(ge=0, le=1)]
Radius = Annotated[float, Field(gt=0, le=500)]
Material = Annotated[float, Field(ge=0, le=0.1)]  # radiation lengths at normal incidence
HitError = Annotated[float, Field(ge=1e-5, le=0.1)]
Blur = Annotated[float, Field(ge=0, le=0.1)]
Shift = Annotated[float, Field(ge=-0.1, le=0.1)]
PolarAngle = Annotated[float, Field(ge=4, le=176)]
Acceptance = Annotated[tuple[PolarAngle, PolarAngle], AfterValidator(_ascending)]
Ends = tuple[Annotated[float, Field(lt=0)], Annotated[float, Field(gt=0)]]
Momenta = Annotated[
    tuple[Annotated[float, Field(ge=0, le=100)], ...],
    Field(min_length=2, max_length=100),
    AfterValidator(_ascending),
]


def cotangent(degrees: float) -> float:
    return 1 / math.tan(math.radians(degrees))


def single_record(**values: Any) -> Records:
    fields = [(name, np.asarray(value).dtype) for name, value in values.items()]
    return np.array([tuple(values.values())], record_type(*fields))
