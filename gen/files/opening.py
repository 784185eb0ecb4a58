"""Where the text of a decay file comes from: a built-in name, a user's file, or the master table."""

import hashlib
import importlib.util
import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from y4s.core.errors import InputError, did_you_mean
from y4s.core.output_files import as_input
from y4s.gen.decay_table import UPSILON, VIRTUAL_PHOTON
from y4s.gen.settings import GenSettings

MAX_FILE_BYTES = 5_000_000  # six times Belle II's master table
ONLY_UPSILON_4S = (
    "y4s makes Υ(4S) → B B̄ and the q q̄ continuum beneath it; other resonances, and so B_s, are not simulated."
)
_OTHER_RESONANCE = re.compile(r"(ups(ilon)?|y|υ)\W?([1-35-9]s|\d{5})|^(anti-)?b_?s(?!ig)", re.IGNORECASE)
_COMPRESSED = b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"  # gz, bz2, xz, zst, zip
_HEPMC_NAMES = (
    "`generate` reads HepMC text from a name that ends in .hepmc, .hepmc2 or .hepmc3, "
    "alone or followed by .gz, .bz2, .xz or .zst."
)
_CONTINUUM = ("ccbar", "ccbar-kpi", "uds")
_DATA = Path(__file__).parents[1] / "data"


class Source(NamedTuple):
    name: str  # for messages
    text: str

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:12]

    @property
    def is_continuum(self) -> bool:
        """It decays the virtual photon, and not the Υ(4S). This is known without parsing, which is slow."""
        blocks = re.findall(r"^[^\S\n]*Decay[^\S\n]+([^\s#]+)", self.text, re.MULTILINE)
        return VIRTUAL_PHOTON in blocks and UPSILON not in blocks


def hint_for(name: str, known: Iterable[str]) -> str:
    """What to add about an unknown name. A neighbour of another resonance would be no help."""
    return f" {ONLY_UPSILON_4S}" if _OTHER_RESONANCE.search(name) else did_you_mean(name, known)


def built_in_names(continuum: bool = False) -> list[str]:
    """Those of B pairs, and with `continuum` also those that need Pythia."""
    return sorted(path.stem for path in _DATA.glob("*.dec") if continuum or path.stem not in _CONTINUUM)


def _read(path: Path, name: str) -> Source:
    try:
        # Only comments hold anything but ASCII, so their encoding does not matter.
        with as_input(path).open("rb") as raw, io.TextIOWrapper(raw, "utf-8-sig", "replace") as file:
            is_compressed = raw.peek().startswith(_COMPRESSED)
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read the decay file {path}: {error.strerror}.") from None
    if text.lstrip().startswith(("HepMC::", "<LesHouches")) or (
        {".hepmc", ".hepevt", ".lhe"} & {*path.suffixes[-2:]} and path.suffix != ".dec"
    ):
        raise InputError(
            f"{name} is no decay file. {_HEPMC_NAMES} pyhepmc converts HEPEVT and Les Houches files."
        )
    if is_compressed:
        raise InputError(f"{name} is compressed, and a decay file is plain text. {_HEPMC_NAMES}")
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB, the limit for a decay file.")
    if "\0" in text:
        raise InputError(f"{name} is not a plain text file. If it is UTF-16, save it as UTF-8.")
    return Source(name, text)


def decay_source(decay: str | Path) -> Source:
    """A built-in name, or else a path. `./generic` names a file that is called like a built-in."""
    names = built_in_names(continuum=True)
    if isinstance(decay, str) and decay in names:
        return _read(_DATA / f"{decay}.dec", f"{decay}.dec")
    path = Path(decay).expanduser()
    if not path.exists():
        raise InputError(
            f"'{decay}' is neither a file nor a built-in decay.{hint_for(path.stem, names)} "
            f"The built-in decays are {', '.join(names)}."
        )
    return _read(path, str(decay))


def decaylanguage_file(name: str) -> Path:
    """Found without importing that package, which is slow."""
    package = importlib.util.find_spec("decaylanguage")
    assert package is not None and package.origin is not None
    return Path(package.origin).with_name("data") / name


def master_source(path: str | None) -> Source:
    """A user's own master table, or else Belle II's."""
    if path is not None:
        return _read(Path(path).expanduser(), path)
    return _read(decaylanguage_file("DECAY_BELLE2.DEC"), "DECAY_BELLE2.DEC")


class Master(NamedTuple):
    """A master table, with the settings that change its meaning. All files on top of it share its work."""

    source: Source
    settings: GenSettings

    @classmethod
    def under(cls, user: Source, source: Source, settings: GenSettings) -> "Master":
        models = tuple(model for model in settings.models if model.name in source.text)
        apex = settings.model_dump(include={"rho_bar", "eta_bar"})
        name = "master table" if source.name == user.name else source.name
        return cls(
            Source(name, source.text), GenSettings(particles=settings.particles, models=models, **apex)
        )

    @property
    def key(self) -> tuple[object, ...]:
        return self.source.name, self.source.checksum, self.settings
