"""Finding a selection: a shipped one, a user's file, or the one that a decay file gives."""

import json
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from y4s.candidates.derived import Decaying, derive_selection
from y4s.candidates.selection import Particles, Selection, Species, parse_selection
from y4s.core.errors import InputError, blamed_on, did_you_mean
from y4s.core.settings import read_toml
from y4s.gen.files.opening import Source, built_in_names, decay_source, master_source
from y4s.gen.settings import GenSettings
from y4s.run.calibration_cache import calibrated
from y4s.tagging.suppression import Suppression


@dataclass(frozen=True)
class OpenSelection:
    """A selection with all that its file refers to, so that another process needs none of the files."""

    selection: Selection
    decay: Source | None  # the decay file of its signal
    suppression: Suppression | None = None

    @property
    def described(self) -> dict[str, Any]:
        """For a sample's description."""
        selection = self.selection
        return {
            "name": selection.name,
            "text": selection.text,
            "decay": self.decay and self.decay.name,
            "decay_text": self.decay and self.decay.text,
            "suppression": self.suppression and self.suppression.sha256,
            "window": selection.options.window.model_dump(),
            "signal_region": selection.options.signal_region.model_dump(),
        }


def shipped_selections() -> dict[str, Path]:
    folder = Path(str(resources.files("y4s.candidates") / "data"))
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def is_selection_file(name: str | Path) -> bool:
    return Path(name).suffix.lower() == ".toml"


def open_selection(given: str | Path | OpenSelection, gen: GenSettings | None = None) -> OpenSelection:
    """A built-in decay's name, a .toml file, or else a decay file, which is read with the settings `gen`."""
    if isinstance(given, OpenSelection):
        return given
    if not isinstance(given, str | Path):
        raise InputError(
            f"A selection is a built-in decay's name, a .dec file or a .toml file, not {given!r}."
        )
    shipped, path = shipped_selections(), Path(given).expanduser()
    is_built_in = isinstance(given, str) and given in built_in_names(continuum=True)
    if not (is_built_in or path.is_file()):
        raise InputError(
            f"The selection '{given}' is neither a file nor one of {', '.join(shipped)}."
            + did_you_mean(path.stem, shipped)
        )
    if given not in shipped and not is_selection_file(given):
        source = decay_source(given)
        return OpenSelection(
            parse_selection(str(given), derived_text(source, gen), known_species(gen)), source
        )
    path = shipped.get(str(given), path)
    selection = parse_selection(str(given), _text_of(path), known_species(gen))
    with blamed_on(f"{given}: decay_file"):
        decay = _decay(selection.options.decay_file, path.parent)
    with blamed_on(f"{given}: continuum.suppression"):
        return OpenSelection(
            selection, decay, _suppression(selection.options.continuum.suppression, path.parent)
        )


def selection_text(given: str | Path, gen: GenSettings | None = None) -> str:
    """What `reconstruct=given` would run, as the text of a selection file. Raises InputError at a mistake."""
    opened = open_selection(given, gen)
    if opened.selection.options.decay_file or is_selection_file(given):
        return opened.selection.text
    return f"decay_file = {json.dumps(str(given), ensure_ascii=False)}\n{opened.selection.text}"


def _decay(name: str | None, folder: Path) -> Source | None:
    if name is None:
        return None
    is_built_in = name in built_in_names(continuum=True)
    return decay_source(name if is_built_in else folder / Path(name).expanduser())._replace(name=name)


def _suppression(name: str | None, folder: Path) -> Suppression | None:
    if name is None:
        return None
    if not (path := folder / Path(name).expanduser()).is_file():
        raise InputError(
            f"there is no file {path}. Make it with `y4s tagger train-continuum` before you name it."
        )
    return Suppression.load(path)


def _text_of(path: Path) -> str:
    try:
        read_toml(path)
    except InputError as error:
        hint = '. A name with +, *, /, : or brackets needs quotes, as in ["K+"].'
        raise InputError(str(error) + hint * ("table declaration" in str(error))) from None
    return path.read_text(encoding="utf-8-sig")


def stored_selection(described: dict[str, Any], gen: GenSettings) -> OpenSelection:
    """That of a sample's description, without its suppression."""
    decay = Source(described["decay"], described["decay_text"]) if described["decay"] else None
    return OpenSelection(parse_selection(described["name"], described["text"], known_species(gen)), decay)


def known_species(gen: GenSettings | None = None) -> Particles:
    declared = gen.particles if gen else ()

    def make() -> dict[str, Any]:
        from y4s.gen.particles import known_particles

        table = known_particles(declared).items()
        return {name: (s.pdg, s.conjugate, s.three_charge / 3, s.mass, s.width) for name, s in table}

    rows = calibrated("the particles", {"declared": repr(declared)}, make, quick=True)
    return {name: Species(*row) for name, row in rows.items()}


def derived_text(decay: Source, gen: GenSettings | None = None) -> str:
    """The selection that a decay file's signal gives, with default cuts."""
    master, additions = (
        master_source(gen.master_table if gen else None),
        (gen or GenSettings()).only_additions(),
    )

    def make() -> dict[str, Any]:
        from y4s.gen.continuum.plan import ContinuumPlan
        from y4s.gen.pair.plan import Plan, plan_of

        plan = (ContinuumPlan if decay.is_continuum else plan_of)(master, decay, additions)
        signals, reader = plan.own_signals if isinstance(plan, Plan) else plan.signals, plan.reader
        decays = {
            name: Decaying(
                reader.originals.get(name, name),
                reader.is_own(name),
                [(channel.fraction, channel.daughters) for channel in species.channels],
            )
            for name, species in plan.table.items()
        }
        with blamed_on(f"{decay.name} gives no selection"):
            if not signals:
                raise InputError("it forces no signal decay.")
            return {"text": derive_selection(signals, decays, known_species(gen))}

    terms = {"decay": decay.text, "master": master.checksum, "additions": repr(additions)}
    return calibrated("a selection", terms, make, quick=True)["text"]
