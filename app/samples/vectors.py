"""What the lists of a sample add to their fields: arrays of the `vector` library.

`vector` cannot take a list whole. In `mc`, x and px would mean the same to it.
"""

from typing import Any

import awkward as ak
import numpy as np

from y4s.core.errors import InputError

MOMENTUM, _POSITION, _DIRECTION = ("e", "px", "py", "pz"), ("x", "y", "z"), ("theta", "phi")
# The columns that each is made of.
VECTOR_COLUMNS = {
    f"{name}.{vector}": [f"{name}.{field}" for field in fields]
    for name, vector, fields in (
        *((name, "p4", MOMENTUM) for name in ("mc", "tracks", "photons")),
        ("mc", "position", _POSITION),
        ("klongs", "direction", _DIRECTION),
    )
}


def _fields(items: Any, names: tuple[str, ...]) -> dict[str, Any]:
    if missing := [name for name in names if name not in items.fields]:
        raise InputError(
            f"This vector is made of the fields {', '.join(names)}, and the list has no '{missing[0]}'. "
            "It was left out when reading, or the sample is from a y4s that did not store it."
        )
    return {name: items[name] for name in names}


def _as_vector(items: Any, coordinates: dict[str, Any]) -> Any:
    import vector

    return vector.obj(**coordinates) if isinstance(items, ak.Record) else vector.zip(coordinates)


class _Moving:
    @property
    def p4(self) -> Any:
        """The four-momenta."""
        e, px, py, pz = _fields(self, MOMENTUM).values()
        return _as_vector(self, {"px": px, "py": py, "pz": pz, "E": e})


class _Particles(_Moving):
    @property
    def position(self) -> Any:
        """The production points."""
        return _as_vector(self, _fields(self, _POSITION))


class _Pointing:
    @property
    def direction(self) -> Any:
        """Unit vectors from the origin."""
        angles = _fields(self, _DIRECTION)
        return _as_vector(self, {"rho": np.sin(angles["theta"]), **angles})


class ParticleRecord(_Particles, ak.Record):
    pass


class ParticleArray(_Particles, ak.Array):
    pass


class MovingRecord(_Moving, ak.Record):
    pass


class MovingArray(_Moving, ak.Array):
    pass


class PointingRecord(_Pointing, ak.Record):
    pass


class PointingArray(_Pointing, ak.Array):
    pass


RECORD_NAMES = {"mc": "Particle", "tracks": "Track", "photons": "Photon", "klongs": "Klong"}
BEHAVIOR: dict[Any, type] = {
    "Particle": ParticleRecord,
    ("*", "Particle"): ParticleArray,
    **dict.fromkeys(["Track", "Photon"], MovingRecord),
    **dict.fromkeys([("*", "Track"), ("*", "Photon")], MovingArray),
    "Klong": PointingRecord,
    ("*", "Klong"): PointingArray,
}
