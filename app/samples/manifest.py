"""The manifest of a sharded sample: it states the whole run, which is complete when every shard exists."""

import json
import operator
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from y4s.core.errors import InputError, option
from y4s.core.output_files import complete_or_absent
from y4s.core.parallel import split
from y4s.samples.description import Description, check_format
from y4s.samples.writing import Layout

MANIFEST = "manifest.json"
MAX_SHARDS = 100_000
_SHARD_NAME = re.compile(r"events-\d{12}\.(root|parquet|hepmc)")


def shard_files(folder: Path) -> list[Path]:
    """By their names alone, for a folder whose manifest may be damaged."""
    return sorted(path for path in folder.glob("events-*") if _SHARD_NAME.fullmatch(path.name))


def sample_folders(path: Path) -> list[Path]:
    """Those of a data set, one for each selection. Anything else gives itself."""
    manifests = [] if (path / MANIFEST).exists() or not path.is_dir() else sorted(path.glob(f"*/{MANIFEST}"))
    return [each.parent for each in manifests if b'"cross_sections"' in each.read_bytes()] or [path]


def one_sample(path: Path) -> Path:
    """A data set with one selection stands for that sample."""
    first, *others = folders = sample_folders(path)
    if others:
        names = ", ".join(folder.name for folder in folders)
        raise InputError(f"{path} is a data set with the selections {names}. Give one, such as {first}.")
    return first


@dataclass(frozen=True)
class Manifest:
    description: Description
    layout: Layout
    shard_size: int

    @classmethod
    def load(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.exists():
            raise InputError(f"{folder} is not a sharded sample: it has no {MANIFEST}.")
        try:
            stored = json.loads(path.read_bytes())
            manifest = cls(stored["description"], Layout(**stored["layout"]), stored["shard_size"])
            manifest._check()
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(
                f"{path} is damaged: {error!r}. To make the sample anew, "
                f"generate it with {option('force', True)}."
            ) from None
        check_format(manifest.description, path)
        return manifest

    def _check(self) -> None:
        keys = "format", "seed", "first_event", "n_events"
        if (
            missing := {"decay", "detector", "generated", "keep", "stage", "version"}
            - self.description.keys()
        ):
            raise KeyError(min(missing))
        *_, n_events = (operator.index(self.terms[key]) for key in keys)
        if not 0 < n_events <= MAX_SHARDS * operator.index(self.shard_size):
            raise ValueError("its numbers of events are impossible")

    def save(self, folder: Path) -> None:
        with complete_or_absent(folder / MANIFEST, overwrite=True) as partial:
            partial.write_text(json.dumps(asdict(self), indent=1))

    @property
    def terms(self) -> dict[str, Any]:
        """What two runs must share for their shards to mix. The names of their input files may differ."""
        named = ("decay", "detector", "changed", "notices")
        terms = {key: value for key, value in self.description.items() if key not in named}
        settings = terms["settings"] = dict(terms["settings"])
        for table, key in ("gen", "master_table"), ("tagging", "file"):  # known by their checksums
            settings[table] = settings[table] | {key: None}
        if "selection" in terms:
            terms["selection"] = terms["selection"] | {"name": None, "decay": None}
        return terms | {"layout": asdict(self.layout), "shard_size": self.shard_size}

    @property
    def shards(self) -> list[range]:
        first = self.description["first_event"]
        return list(split(range(first, first + self.description["n_events"]), self.shard_size))

    def file(self, folder: Path, shard: range) -> Path:
        return folder / f"events-{shard.start:012d}{self.layout.suffix}"

    def description_of(self, shard: range) -> Description:
        return self.description | {"first_event": shard.start, "n_events": len(shard)}

    def missing(self, folder: Path) -> list[range]:
        return [shard for shard in self.shards if not self.file(folder, shard).exists()]

    def complete_files(self, folder: Path) -> list[Path]:
        if missing := self.missing(folder):
            raise InputError(
                f"{folder} is incomplete: {len(missing)} of its {len(self.shards)} shards are missing, first "
                f"{self.file(folder, missing[0]).name}. Run the same command again to make them."
            )
        return [self.file(folder, shard) for shard in self.shards]

    def check_shard(self, file: Path, shard: range, header: Description) -> None:
        expected = self.description_of(shard)
        if differing := differences(expected, {key: header.get(key) for key in expected}):
            raise InputError(f"{file} belongs to another run than its manifest: {differing[0]}.")


def differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Where two descriptions differ, in words."""
    if old == new:
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            line for name in old | new for line in differences(old.get(name), new.get(name), f"{key}.{name}")
        ]
    if len(f"{old}{new}") > 120:
        return [f"{key[1:]} differs"]
    return [f"{key[1:]} is {new}, not {old}"]
