"""HepMC3 text files: the `mc` list as the event, and the flat columns as one attribute of it."""

import functools
import io
import itertools
import json
import mmap
import re
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyhepmc

from y4s.core.constants import C_LIGHT
from y4s.core.errors import InputError
from y4s.core.parallel import split
from y4s.core.records import SIGNAL, Columns, Integers
from y4s.samples.buffers import concatenate
from y4s.samples.events import DESCRIPTION, MC_TYPES, EventTable, ListColumns

_START = b"HepMC::Version 3.02.05\nHepMC::Asciiv3-START_EVENT_LISTING\n"
_END = b"HepMC::Asciiv3-END_EVENT_LISTING\n"
_COLUMN_TYPES = "y4s_columns"  # a run attribute: the names and types of the values in each event's attribute
_HEADER_PIECE = 100_000  # characters an attribute: HepMC3 cannot read a line of more than 262,143
_BLOCK = 1_000  # events that are parsed at a time, so that their text is not copied whole
_SCANNED = 2**24  # bytes that are searched for events at a time
_DECAYED, _FINAL = 2, 1  # HepMC's status codes


def _header_names() -> Iterator[str]:
    yield DESCRIPTION
    yield from (f"{DESCRIPTION}_{number}" for number in itertools.count(1))


class Writer:
    def __init__(self, path: Path) -> None:
        self._path = path
        # The header stands first in the file but is known last, so the events wait here.
        self._events = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        self._types: dict[str, str] = {}

    def append(self, table: EventTable) -> None:
        _check_whole(table.lists["mc"])
        self._types = {name: values.dtype.name for name, values in table.flat.items()}
        if not table.n_rows:
            return
        text = io.BytesIO()
        with pyhepmc.open(text, "w") as listing:
            for event in _as_hepmc(table):
                listing.write(event)
        written = text.getvalue()
        self._events.write(written[written.index(b"\nE ") + 1 : written.rindex(_END)])

    def finish(self, header: str) -> None:
        with self._path.open("wb") as file:
            file.write(_START)
            pieces = (header[start : start + _HEADER_PIECE] for start in range(0, len(header), _HEADER_PIECE))
            attributes = dict(zip(_header_names(), pieces, strict=False))
            for name, value in (attributes | {_COLUMN_TYPES: json.dumps(self._types)}).items():
                file.write(f"A {name} {value}\n".replace("\\", "\\\\").encode())
            self._events.seek(0)
            shutil.copyfileobj(self._events, file)
            file.write(_END)

    def close(self) -> None:
        self._events.close()


def _check_whole(mc: ListColumns) -> None:
    if odd := sorted(set(mc.fields) ^ set(MC_TYPES)):
        raise InputError(
            f"HepMC holds the usual fields of `mc`, no more and no fewer; mc.{odd[0]} differs. "
            "Write ROOT or Parquet instead."
        )
    mother = mc.fields["mother"]
    position = np.arange(len(mother)) - np.repeat(np.cumsum(mc.counts) - mc.counts, mc.counts)
    if np.any(mc.counts < 3) or np.any(mother >= position) or np.any((mother < 0) != (position == 0)):
        raise InputError("HepMC needs whole decay trees, but `mc` was filtered or reordered.")


def _as_hepmc(table: EventTable) -> Iterator[Any]:
    counts, mc = table.lists["mc"]
    starts = np.cumsum(counts) - counts
    status = np.full(len(mc["pdg"]), _FINAL, np.int32)
    status[(mc["mother"] + np.repeat(starts, counts))[mc["mother"] >= 0]] = _DECAYED
    mass = np.sqrt(np.maximum(mc["e"] ** 2 - mc["px"] ** 2 - mc["py"] ** 2 - mc["pz"] ** 2, 0.0))
    record = {"px": mc["px"], "py": mc["py"], "pz": mc["pz"], "en": mc["e"], "m": mass, "pid": mc["pdg"]}
    record |= {"vx": mc["x"], "vy": mc["y"], "vz": mc["z"], "vt": mc["t"] * C_LIGHT}
    record |= {"status": status, "parents": np.column_stack([mc["mother"], mc["mother"]])}
    numbers = table.flat.get("event", np.arange(table.n_rows)) % 2**31  # HepMC's number has 32 bits
    rows = zip(numbers.tolist(), *(values.tolist() for values in table.flat.values()), strict=True)
    for start, count, (number, *row) in zip(starts, counts, rows, strict=True):
        own = slice(start, start + count)
        event = pyhepmc.GenEvent(pyhepmc.Units.GEV, pyhepmc.Units.CM)
        event.from_hepevt(number, **{name: values[own] for name, values in record.items()}, fortran=False)
        event.attributes[DESCRIPTION] = json.dumps(row, separators=(",", ":"))
        yield event


class Listing:
    """Any range of the events in a HepMC text file, whoever wrote it. Several threads may share one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.stat().st_size:
            raise InputError(f"{path} is empty or truncated.")
        with path.open("rb") as file:
            self.text = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if b"START_EVENT_LISTING" not in self.text[:1000]:
            raise InputError(f"{path} is truncated, or not an uncompressed HepMC text file.")
        if b"\r" in self.text[:1000] and b"\n" not in self.text[:1000]:
            raise InputError(f"{path} has CR-only line ends; convert them to LF.")
        end = self._end = self.text.rfind(b"\nHepMC::") + 1
        if b"END_EVENT_LISTING" not in self.text[end : end + 60] or self.text.find(b"\nE ", end) >= 0:
            raise InputError(f"{path} is truncated: its last line must be HepMC's END_EVENT_LISTING.")
        self.preamble = self.text[: self.text.find(b"\nE ") + 1 or end]

    @functools.cached_property
    def _bounds(self) -> Integers:
        """Where each event starts, and the last ends. This reads the whole file."""
        starts = []
        for place in range(0, self._end, _SCANNED):
            piece = self._piece(place, place + _SCANNED + 2)  # a mark may straddle the cut
            starts.append(np.array([place + mark.start() + 1 for mark in re.finditer(rb"\nE ", piece)], int))
        return np.concatenate([*starts, [self._end]])

    def _piece(self, start: int, stop: int) -> bytes:
        """The pages that were read would stay mapped, and a batch system counts those as the job's memory."""
        piece = self.text[start:stop]
        if sys.platform != "win32":
            self.text.madvise(mmap.MADV_DONTNEED)
        return piece

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def attribute(self, name: str) -> str | None:
        found = re.search(rb"\nA %s ([^\r\n]*)" % name.encode(), self.preamble)
        return found[1].decode().replace("\\\\", "\\") if found else None

    def particles(self, events: range) -> ListColumns:
        """The events' particles with the fields of `mc`, in the file's order and in our units."""
        body = self._piece(self._bounds[events.start], self._bounds[events.stop])
        text = b"".join([self.preamble, body, self.text[self._end :]])
        if b"\r" in text:  # a search for one byte is ten times as fast as `replace`
            text = text.replace(b"\r\n", b"\n")
        parts = []
        with pyhepmc.open(io.BytesIO(text)) as listing:
            for event in listing:
                event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.CM)
                parts.append(data := pyhepmc.GenEventData())
                event.write_data(data)
        if len(parts) != len(events):
            raise InputError(f"{self.path} is damaged at event {events.start + len(parts)}, counted from 0.")
        return _link(parts)


def _joined(events: Any, name: str) -> Any:
    """As bytes: `np.concatenate` would compare every part's fields."""
    parts = [np.asarray(getattr(event, name)) for event in events]
    return np.frombuffer(b"".join(part.tobytes() for part in parts), parts[0].dtype)


def _link(events: Any) -> ListColumns:
    """Give each particle its production point and, as its mother, the first particle to enter that vertex."""
    counts = np.array([len(event.particles) for event in events])
    first_particle = np.repeat(np.cumsum(counts) - counts, [len(event.links1) for event in events])
    particles, vertices = _joined(events, "particles"), _joined(events, "vertices")
    source, target = _joined(events, "links1"), _joined(events, "links2")  # vertices' ids are negative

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
    fields |= {name: particles[name].copy() for name in ("e", "px", "py", "pz")}
    points, origins = np.zeros((4, len(particles))), [event.event_pos for event in events]
    points[:, made] = [vertices[name][where] for name in "xyzt"]
    x, y, z, ct = _inherited(points, fields["mother"], counts, [(at.x, at.y, at.z, at.t) for at in origins])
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


class Reader:
    def __init__(self, path: Path) -> None:
        self._listing = Listing(path)

    def header(self) -> str | None:
        pieces = itertools.takewhile(bool, map(self._listing.attribute, _header_names()))
        return "".join(map(str, pieces)) or None

    def branches(self, names: Iterable[str]) -> dict[str, Any]:
        listing, names = self._listing, list(names)
        types = json.loads(listing.attribute(_COLUMN_TYPES) or "{}")
        rows = json.loads(
            b"[%s]" % b",".join(re.findall(rb"\nA 0 %s (.*)" % DESCRIPTION.encode(), listing.text))
        )
        flat = {
            name: np.array([row[i] for row in rows], kind) for i, (name, kind) in enumerate(types.items())
        }
        lists = {} if set(names) <= set(flat) else {"mc": self._mc()}
        branches = EventTable(flat, lists).branches()
        return {name: ak.Array(branches[name]) for name in names}

    def _mc(self) -> ListColumns:
        if not len(self._listing):
            empty = {name: np.zeros(0, kind) for name, kind in MC_TYPES.items()}
            return ListColumns(np.zeros(0, int), empty)
        blocks = map(self._listing.particles, split(range(len(self._listing)), _BLOCK))
        mc = concatenate((EventTable({}, {"mc": block}) for block in blocks), len(self._listing)).lists["mc"]
        upsilon = np.cumsum(mc.counts) - mc.counts
        for name in "xyzt":  # the Υ(4S) has no production vertex in the file; it decays where it is made
            mc.fields[name][upsilon] = mc.fields[name][upsilon + SIGNAL]
        return mc

    def close(self) -> None:
        self._listing.text.close()
