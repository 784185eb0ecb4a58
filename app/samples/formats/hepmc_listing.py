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
from numpy.typing import NDArray
from pyhepmc.io import ReaderAscii, ReaderAsciiHepMC2, pyiostream

from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.core.jit import kernel, routine
from y4s.core.records import Columns, Floats, Integers, Record, Records, record_type
from y4s.samples.events import ListColumns
from y4s.samples.formats import COMPRESSIONS

_SCANNED = 2**24  # bytes that are searched for events at a time
_BUFFER = 2**16  # bytes that HepMC's parser takes at a time
# By the units' numbers: pyhepmc's own objects are slow as keys.
_IN_GEV = {pyhepmc.Units.GEV.value: 1.0, pyhepmc.Units.MEV.value: 1e-3}
_IN_CM = {pyhepmc.Units.CM.value: 1.0, pyhepmc.Units.MM.value: 0.1}
_NOMINAL_WEIGHTS = "0", "default", "weight", "nominal"  # the names that Rivet knows, too
# Of an event: its size, where its links end among all, its units in ours, and its position.
_HEAD = record_type(
    ("n_particles", "i8"), ("links_end", "i8"), ("gev", "f8"), ("cm", "f8"), ("position", "f8", 4)
)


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
        records, cause = _Records(), ""
        try:
            records.read(text)
        except RuntimeError as error:
            cause = f" {error}"
        if (n_read := len(records.heads)) != len(events):
            raise InputError(
                f"{self.path} is damaged at event {events.start + n_read}, counted from 0.{cause}"
            )
        return Parsed(records.particles(), records.nominal_weights(), text)


class _Records:
    """HepMC's own arrays, for many events at once."""

    def __init__(self) -> None:
        self.heads: list[tuple[Any, ...]] = []  # as in _HEAD
        self._data = pyhepmc.GenEventData()
        self._weights: list[list[float]] = []
        self._weight_names: list[str] = []

    def read(self, text: bytes) -> None:
        data, end, stream = self._data, 0, pyiostream(io.BytesIO(text), _BUFFER)
        with (ReaderAscii if b"HepMC::Asciiv3" in text[:1000] else ReaderAsciiHepMC2)(stream) as reader:
            while not reader.failed() and reader.read_event(event := pyhepmc.GenEvent()):
                event.write_data(data)  # it appends
                start, end, at = end, len(data.particles), data.event_pos
                if end == start:  # HepMC also reports success where it finds no event
                    break
                units = _IN_GEV[event.momentum_unit.value], _IN_CM[event.length_unit.value]
                self.heads.append((end - start, len(data.links1), *units, (at.x, at.y, at.z, at.t)))
                self._weights.append(event.weights)
                run = event.run_info
        self._weight_names = run.weight_names if self.heads and run else []

    def nominal_weights(self) -> Floats:
        """Of several weights, the one that is named as nominal, or else the first."""
        place = next((i for i, name in enumerate(self._weight_names) if name.lower() in _NOMINAL_WEIGHTS), 0)
        return np.array([each[place] if len(each) > place else np.nan for each in self._weights])

    def particles(self) -> ListColumns:
        data, heads = self._data, np.array(self.heads, _HEAD)
        particles, counts = data.particles, heads["n_particles"].copy()
        mother, points = np.full(len(particles), -1, np.int32), np.zeros((len(particles), 4))
        places = np.column_stack([data.vertices[name] for name in "xyzt"])
        if _link(heads, data.links1, data.links2, places, mother, points) != len(places):
            raise InputError("A HepMC event has a vertex without particles.")
        # HepMC's own `set_units` would leave out the event's position.
        gev, cm = np.repeat(heads["gev"], counts), np.repeat(heads["cm"], counts)
        fields: Columns = {
            "pdg": particles["pid"].copy(),
            "mother": mother,
            "status": particles["status"].copy(),
        }
        fields |= {name: gev * particles[name] for name in ("e", "px", "py", "pz", "mass")}
        x, y, z, ct = (cm * coordinate for coordinate in points.T)
        return ListColumns(counts, fields | {"x": x, "y": y, "z": z, "t": ct / C_LIGHT})


@kernel
def _link(
    heads: Records, sources: NDArray[np.int32], targets: NDArray[np.int32], places: Floats,
    mother: NDArray[np.int32], points: Floats,
) -> int:  # fmt: skip
    """Give each particle its production point and, as its mother, the first particle to enter that vertex.

    A link joins a particle (from 1 on) and a vertex (below 0). They come vertex by vertex, those that enter
    first, in the order of `places`, which need not be that of the ids. Returns how many vertices have links.
    """
    first, first_link, n_vertices = 0, 0, 0
    for head in heads:
        vertex, entering = 0, -1
        for link in range(first_link, head.links_end):
            own, particle = min(sources[link], targets[link]), max(sources[link], targets[link]) - 1
            if own != vertex:
                vertex, entering, n_vertices = own, -1, n_vertices + 1
            if not (0 <= particle < head.n_particles and 0 < n_vertices <= len(places)):
                return -1
            if sources[link] > 0:
                entering = particle if entering < 0 else min(entering, particle)
            else:
                mother[first + particle] = entering
                for axis in range(4):
                    points[first + particle, axis] = places[n_vertices - 1, axis]
        end = first + head.n_particles
        _inherit(head, mother[first:end], points[first:end])
        first, first_link = end, head.links_end
    return n_vertices


@routine
def _inherit(head: Record, mother: NDArray[np.int32], points: Floats) -> None:
    """In HepMC, a vertex at zero stands where its mother was made, and the first at the event's position."""
    for particle in range(len(mother)):
        holder = particle
        for _ in range(len(mother)):  # a damaged event may run in a circle
            at = points[holder]
            if mother[holder] < 0 or at[0] != 0.0 or at[1] != 0.0 or at[2] != 0.0 or at[3] != 0.0:
                break
            holder = mother[holder]
        for axis in range(4):
            points[particle, axis] = head.position[axis] if mother[holder] < 0 else points[holder, axis]
