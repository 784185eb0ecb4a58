"""Any range of the events in a HepMC text file, whoever wrote it."""

import functools
import importlib
import io
import mmap
import re
import shutil
import sys
import tempfile
import zlib
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyhepmc

from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.core.records import Columns, Floats, Integers
from y4s.samples.events import ListColumns
from y4s.samples.formats import COMPRESSIONS

_SCANNED = 2**24  # bytes that are searched for events at a time
_IN_GEV = {pyhepmc.Units.GEV: 1.0, pyhepmc.Units.MEV: 1e-3}
_IN_CM = {pyhepmc.Units.CM: 1.0, pyhepmc.Units.MM: 0.1}
_NOMINAL_WEIGHTS = "0", "default", "weight", "nominal"  # the names that Rivet knows, too


class _Index(NamedTuple):
    bounds: Integers  # where each event starts, and the last ends
    checksum: int


class Parsed(NamedTuple):
    particles: ListColumns  # the fields of `mc`, "mass" and "status", in the file's order and in our units
    weights: Floats  # NaN for an event that has none
    text: bytes


def _uncompressed(path: Path) -> IO[bytes]:
    """Threads take their events from anywhere in the text, so a compressed file is unpacked whole."""
    if path.suffix.lower() not in COMPRESSIONS:
        return path.open("rb")
    library = importlib.import_module(COMPRESSIONS[path.suffix.lower()])
    plain = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        with library.open(path) as packed:
            shutil.copyfileobj(packed, plain)
        plain.flush()
    except Exception as error:  # each library has its own errors for bad bytes
        plain.close()
        raise InputError(f"Cannot unpack {path} into {tempfile.gettempdir()}: {error}.") from None
    return plain


class Listing:
    """Several threads may share one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _uncompressed(path) as file:
            if not file.seek(0, io.SEEK_END):
                raise InputError(f"{path} is empty or truncated.")
            self.text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if b"START_EVENT_LISTING" not in self.text[:1000]:
            raise InputError(
                f"{path} is truncated, or is not HepMC2 or HepMC3 text. If it is compressed, its name must "
                f"end in {', '.join(COMPRESSIONS)}. pyhepmc converts HEPEVT and Les Houches files."
            )
        if b"\r" in self.text[:1000] and b"\n" not in self.text[:1000]:
            raise InputError(f"{path} has CR-only line ends; convert them to LF.")
        end = self._end = self.text.rfind(b"\nHepMC::") + 1
        if b"END_EVENT_LISTING" not in self.text[end : end + 60] or self.text.find(b"\nE ", end) >= 0:
            raise InputError(f"{path} is truncated: its last line must be HepMC's END_EVENT_LISTING.")
        self.preamble = self.text[: self.text.find(b"\nE ") + 1 or end]

    @property
    def units(self) -> tuple[str, str]:
        """Of the first event's momenta and lengths. HepMC would take an unknown label for GEV or CM."""
        line = re.search(rb"\nU ([^\r\n]*)", self.text[len(self.preamble) : len(self.preamble) + 10_000])
        labels = line[1].decode(errors="replace").rstrip() if line else "GEV MM"
        if not (known := re.fullmatch("([GM])EV ([MC]M)", labels)):
            raise InputError(f"{self.path} has the units {labels!r}. HepMC knows GEV or MEV, and MM or CM.")
        return f"{known[1]}eV", known[2].lower()

    @functools.cached_property
    def _index(self) -> _Index:
        """This reads the whole file."""
        starts, checksum = [], 0
        for place in range(0, self._end, _SCANNED):
            piece = self._piece(place, place + _SCANNED + 2)  # a mark may straddle the cut
            starts.append(np.array([place + mark.start() + 1 for mark in re.finditer(rb"\nE ", piece)], int))
            checksum = zlib.crc32(piece, checksum)
        return _Index(np.concatenate([*starts, [self._end]]), checksum)

    def _piece(self, start: int, stop: int) -> bytes:
        """The pages that were read would stay mapped, and a batch system counts those as the job's memory."""
        piece = self.text[start:stop]
        if sys.platform != "win32":
            self.text.madvise(mmap.MADV_DONTNEED)
        return piece

    def __len__(self) -> int:
        return len(self._index.bounds) - 1

    @property
    def identity(self) -> dict[str, Any]:
        """Tells the file from one that has taken its name, so that their shards are never mixed."""
        return {"events": len(self), "bytes": len(self.text), "hash": f"{self._index.checksum:08x}"}

    def attribute(self, name: str) -> str | None:
        found = re.search(rb"\nA %s ([^\r\n]*)" % name.encode(), self.preamble)
        return found[1].decode().replace("\\\\", "\\") if found else None

    def parse(self, events: range) -> Parsed:
        body = self._piece(self._index.bounds[events.start], self._index.bounds[events.stop])
        text = b"".join([self.preamble, body, self.text[self._end :]])
        if b"\r" in text:  # a search for one byte is ten times as fast as `replace`
            text = text.replace(b"\r\n", b"\n")
        parts, cause = [], ""
        try:
            with pyhepmc.open(io.BytesIO(text)) as listing:
                for event in listing:
                    parts.append(data := pyhepmc.GenEventData())
                    event.write_data(data)
        except RuntimeError as error:
            cause = f" {error}"
        if len(parts) != len(events):
            raise InputError(
                f"{self.path} is damaged at event {events.start + len(parts)}, counted from 0.{cause}"
            )
        return Parsed(_link(parts), _nominal_weights(parts, event.run_info), text)


def _nominal_weights(events: list[Any], run: Any) -> Floats:
    """Of several weights, the one that is named as nominal, or else the first."""
    names = [name.lower() for name in run.weight_names] if run else []
    place = next((i for i, name in enumerate(names) if name in _NOMINAL_WEIGHTS), 0)
    weights = (event.weights for event in events)
    return np.array([each[place] if len(each) > place else np.nan for each in weights])


def _joined(events: Any, name: str) -> tuple[Any, Integers]:
    """One array of all events, and each one's length. As bytes: `np.concatenate` would compare all fields."""
    parts = [getattr(event, name) for event in events]
    return np.frombuffer(b"".join([part.tobytes() for part in parts]), parts[0].dtype), np.array(
        [*map(len, parts)]
    )


def _link(events: Any) -> ListColumns:
    """Give each particle its production point and, as its mother, the first particle to enter that vertex."""
    (particles, counts), (vertices, _) = _joined(events, "particles"), _joined(events, "vertices")
    (source, n_links), (target, _) = _joined(events, "links1"), _joined(events, "links2")  # a vertex is < 0
    first_particle = np.repeat(np.cumsum(counts) - counts, n_links)

    # The links come vertex by vertex, in the order of `vertices`, which need not be that of their ids.
    vertex = np.cumsum(np.diff([np.minimum(source, target), first_particle], prepend=0).any(axis=0)) - 1
    if vertex.max(initial=-1) + 1 != len(vertices):
        raise InputError("A HepMC event has a vertex without particles.")

    enters, leaves = source > 0, source < 0
    mother_at = np.full(len(vertices), counts.max())
    np.minimum.at(mother_at, vertex[enters], source[enters] - 1)
    mother_at[mother_at == counts.max()] = -1
    made, where = first_particle[leaves] + target[leaves] - 1, vertex[leaves]

    fields: Columns = {"pdg": particles["pid"].copy(), "mother": np.full(len(particles), -1, np.int32)}
    fields["mother"][made] = mother_at[where]
    fields["status"] = particles["status"].copy()
    # HepMC's own `set_units` would leave out the event's position.
    gev = np.repeat([_IN_GEV[event.momentum_unit] for event in events], counts)
    cm = np.repeat([_IN_CM[event.length_unit] for event in events], counts)
    fields |= {name: gev * particles[name] for name in ("e", "px", "py", "pz", "mass")}
    points, origins = np.zeros((4, len(particles))), [event.event_pos for event in events]
    points[:, made] = [vertices[name][where] for name in "xyzt"]
    points = _inherited(points, fields["mother"], counts, [(at.x, at.y, at.z, at.t) for at in origins])
    x, y, z, ct = cm * points
    return ListColumns(counts, fields | {"x": x, "y": y, "z": z, "t": ct / C_LIGHT})


def _inherited(points: Any, mother: Any, counts: Any, origins: Any) -> Any:
    """In HepMC, a vertex at zero stands where its mother was made, and the first at the event's position."""
    is_root = mother < 0
    holder = np.arange(len(mother))
    inherits = ~points.any(axis=0) & ~is_root
    holder[inherits] = (mother + np.repeat(np.cumsum(counts) - counts, counts))[inherits]
    for _ in range(16):  # each pass doubles the generations skipped
        holder = holder[holder]
    points[:, is_root] = np.repeat(origins, counts, axis=0)[is_root].T
    return points[:, holder]
