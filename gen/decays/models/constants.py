"""The models' constants, from the TOML files in gen/data."""

import functools
import tomllib
from importlib import resources
from typing import Any


@functools.cache
def constants(name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files("y4s.gen") / "data" / f"{name}.toml").read_text("utf-8"))
