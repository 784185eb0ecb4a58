"""A run's settings: the detector file, then `--config`, then `--set`, each laid over the last."""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import Field
from pydantic_core import to_jsonable_python

from y4s.core.beams import Beams
from y4s.core.errors import InputError, did_you_mean
from y4s.core.settings import Section, assign, read_toml, validated
from y4s.detector.settings import DetectorSettings
from y4s.fitting.bfactory.background import BackgroundSettings
from y4s.fitting.resolution.parameters import Kinematics
from y4s.gen.settings import GenSettings
from y4s.tagging.settings import TaggingSettings
from y4s.vertexing.settings import VertexingSettings

DEFAULT_DETECTOR = "belle-svd1"
APPARATUS = {"beams", "detector", "vertexing"}  # the tables of a detector file


class InputSettings(Section):
    """The `[input]` table, for events that are read from a HepMC file."""

    signal: tuple[int, ...] = ()  # the PDG codes of the signal B's daughters; the conjugate is implied


class Settings(Section):
    beams: Beams
    detector: DetectorSettings
    vertexing: VertexingSettings = Field(default_factory=VertexingSettings)
    gen: GenSettings = Field(default_factory=GenSettings)
    input: InputSettings = Field(default_factory=InputSettings)
    tagging: TaggingSettings = Field(default_factory=TaggingSettings)
    background: BackgroundSettings = Field(default_factory=BackgroundSettings)

    @property
    def apparatus(self) -> tuple[Beams, float]:
        """What the reconstruction knows of the experiment: the beams, and the field in tesla."""
        return self.beams, self.detector.field

    @property
    def kinematics(self) -> Kinematics:
        return Kinematics.from_beams(self.beams, along_boost=self.vertexing.dt_axis == "boost")

    @property
    def detector_id(self) -> str:
        """Names what a calibration depends on, whatever the detector's file is called."""
        stated = self.model_dump(mode="json", include=APPARATUS, exclude_defaults=True)
        return hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()[:12]


def built_in_detectors() -> dict[str, Path]:
    folder = Path(str(resources.files("y4s.detector") / "data"))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def detector_file(detector: str | Path) -> Path:
    """The file behind a built-in name, or the user's own."""
    built_in = built_in_detectors()
    if detector in built_in:
        return built_in[str(detector)]
    if not Path(detector).exists():
        raise InputError(
            f"The detector '{detector}' is neither a file nor one of {', '.join(built_in)}."
            + did_you_mean(str(detector), built_in)
        )
    return Path(detector)


def detector_label(detector: str, changed: Iterable[str]) -> str:
    """Its name, for a file that was made with it and with these settings changed."""
    return Path(detector).name + " (changed)" * any(key.partition(".")[0] in APPARATUS for key in changed)


def requested_changes(config: str | Path | None, overrides: Mapping[str, Any] | None) -> dict[str, Any]:
    """A config file and the overrides on top, under dotted keys such as "detector.layers.0.radius"."""
    changes = dict(_dotted(read_toml(Path(config)) if config else {}))
    for key, value in _dotted(overrides or {}):
        changes.pop(key, None)  # so that it is applied after all of the file's
        changes[key] = value
    return to_jsonable_python(
        changes, fallback=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )


def load_settings(
    detector: str | Path = DEFAULT_DETECTOR,
    config: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    """The settings of a detector, with those of a config file and then the overrides on top."""
    tables = read_toml(detector_file(detector))
    for key, value in requested_changes(config, overrides).items():
        assign(tables, key, value)
    settings = validated(Settings, tables)
    settings.detector.check_beams(settings.beams)
    settings.vertexing.check_layers(len(settings.detector.silicon))
    return settings


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """`--set KEY=VALUE` arguments. A value is TOML, or else plain text."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not (key and equals):
            raise InputError(f"--set takes KEY=VALUE, such as gen.fsr=false, not '{assignment}'.")
        try:
            overrides[key] = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            overrides[key] = text
    return overrides


def _dotted(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tables.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
