"""A run's settings: the detector file, then `--config`, then `--set`, each laid over the last."""

import functools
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
from y4s.fitting.bfactory.combinatorial.settings import BackgroundSettings
from y4s.fitting.resolution.parameters import Kinematics
from y4s.gen.settings import GenSettings
from y4s.tagging.settings import TaggingSettings
from y4s.vertexing.settings import SELECTION_CUTS, VertexingSettings

DEFAULT_DETECTOR = "belle-svd1"
BELLE_DETECTORS = ("belle-svd1", "belle-svd2")
APPARATUS = {"beams", "detector", "vertexing"}  # the tables of a detector file

# A detector's id hashes every setting but those that have these values: the defaults of 0.1.0, and for a
# later setting the value that switches it off. So stored calibrations keep their ids. Never change an entry.
_UNNAMED: dict[str, Any] = {
    "ip_position": [0.0, 0.0, 0.0], "tails": True, "misalignment_seed": 0, "radiation_length": 21.82,
    "incidence_blur": 0.0, "wrong_hit_rate": 0.0, "wrong_hit_window": 0.04, "ladders": 1,
    "sensors_per_ladder": 1, "misalignment": {}, "x": 0.0, "y": 0.0, "z": 0.0, "radius": 0.0,
    "rotation": 0.0, "z_scale": 0.0, "sensor_rms": 0.0,
    "as_electron": None, "as_muon": None, "as_kaon": None, "as_proton": None,
    "gaps_deg": [], "leakage": 0.0, "front_material": 0.0, "front_loss": 0.0, "merge_distance": 0.0,
    "hadrons": None, "beam_clusters": None, "klongs": None,
    "vertexing": {}, "constraint": "ip-profile", "flight_smear": 0.0021, "tube_smear": 0.0002,
    "ip_offset": [0.0, 0.0, 0.0], "dt_axis": "z", "min_3d_hits": 1, "min_rphi_hits": 1, "min_z_hits": 2,
    "max_first_layer": None, "leptons_only": True, "max_daughter_chi2": 20.0, "mass_constraints": True,
    "photon_cone": 0.05, "max_track_z_error": 0.05, "max_track_distance": 0.05, "kshort_window": 0.015,
    "kshort_min_flight": 0.05, "max_reduced_chi2": 20.0, "lepton_momentum": 1.1, "max_xi": 100.0,
    "max_h": None, "max_multi_track_error": None, "max_single_track_error": None, "max_dt": 70.0,
    "conversions": False, "azimuth_deg": None, "hadronic": None, "slow_pt": 0.0, "wrong_rate": 0.0,
    "wrong_window": 0.5, "silicon_alone": None, "fake_tracks": None, "edge_deg": 0.0,
    "reject_bad_charm": False,
    "ionisation": None, "time_of_flight": None, "cherenkov": [], "showers": None, "muon_system": None,
    "decays": None, "priors": None,
}  # fmt: skip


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
        """Names all that a resolution set depends on, whatever the detector's file is called."""
        return self._id(without=("max_dt",))

    @property
    def tagging_id(self) -> str:
        """The same for a tagger. Its w is fitted before the selection, so no cut of that matters."""
        return self._id(without=SELECTION_CUTS)

    def is_detector(self, stored_id: str | None) -> bool:
        """Whether a stored set or tagger was made for this detector. In 0.1.0, the name held max_dt too."""
        return stored_id in (self.detector_id, self._id(without=()))

    def _id(self, without: tuple[str, ...]) -> str:
        tables = self.model_dump(mode="json", include=APPARATUS, exclude={"vertexing": set(without)})
        return hashlib.sha256(json.dumps(_named(tables), sort_keys=True).encode()).hexdigest()[:12]


def _named(tables: Any) -> Any:
    """Without the values in _UNNAMED."""
    if isinstance(tables, list):
        return [_named(table) for table in tables]
    if not isinstance(tables, dict):
        return tables
    inner = {key: _named(value) for key, value in tables.items()}
    return {key: value for key, value in inner.items() if (key, value) not in _UNNAMED.items()}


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
    vertexing = settings.vertexing.with_quality_cut(
        lambda: any(settings.detector.is_no_finer_than(_layers_of(name)) for name in BELLE_DETECTORS)
    )
    return settings.model_copy(update={"vertexing": vertexing})


@functools.cache
def _layers_of(name: str) -> DetectorSettings:
    return validated(DetectorSettings, read_toml(detector_file(name))["detector"])


def with_models(settings: Settings, models: Any) -> Settings:
    """With the user's decay models: decorated functions, or Python files of them, which this runs."""
    if not models:
        return settings
    from y4s.gen.decays.models.own.definition import load_models

    return settings.model_copy(
        update={"gen": settings.gen.model_copy(update={"models": load_models(models)})}
    )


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
        if overrides[key] == {}:
            raise InputError(f"An empty table changes nothing in '{key}'. To remove a part, set it to none.")
    return overrides


def _dotted(tables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tables.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
