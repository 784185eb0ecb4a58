"""HepMC3 text files: the beams and `mc` as the event, and the flat columns as one attribute of it."""

import functools
import io
import itertools
import json
import re
import shutil
import tempfile
from collections.abc import Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyhepmc
from pydantic_core import from_json, to_json  # for the events' rows: several times as fast as `json`

from y4s.core.beams import Beams, collision_momentum
from y4s.core.columns import flat_name
from y4s.core.constants import C_LIGHT, M_ELECTRON
from y4s.core.errors import InputError
from y4s.core.parallel import split
from y4s.core.records import SIGNAL, Columns
from y4s.gen.external.record import ForeignEvents
from y4s.samples.buffers import concatenate
from y4s.samples.description import DESCRIPTION, Description, check_format
from y4s.samples.events import MC_TYPES, EventTable, ListColumns
from y4s.samples.formats.hepmc_listing import Listing

_START = b"HepMC::Version 3.02.05\nHepMC::Asciiv3-START_EVENT_LISTING\n"
_END = b"HepMC::Asciiv3-END_EVENT_LISTING\n"
_COLUMN_TYPES = "y4s_columns"  # a run attribute: the names and types of the values in each event's attribute
_HEADER_PIECE = 8_000  # characters, which escapes may double: Delphes reads lines of up to 16,383
# Delphes takes any attribute line that holds one of these for that attribute, and stops.
_RESERVED = re.compile("mpi|signal_process_id|event_scale|alphaQCD|alphaQED|GenCrossSection|GenPdfInfo")
_BLOCK = 1_000  # events that are parsed at a time, so that their text is not copied whole
_FINAL, _DECAYED, _BEAM = 1, 2, 4  # HepMC's status codes
_N_BEAMS = 2
# Of `from_hepevt`, before and after `children`. By name, they would take longer to pass than to use.
_PARTICLE_ARGUMENTS = "px", "py", "pz", "en", "m", "pid", "status", "parents"
_POINT_ARGUMENTS = "vx", "vy", "vz", "vt"


def _piece_names(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}_{number}" for number in itertools.count(1))


def _attribute_lines(name: str, json_text: str) -> Iterator[bytes]:
    """A run attribute. JSON can spell any letter as its code, so a reserved word loses its last that way."""
    text = _RESERVED.sub(lambda word: f"{word[0][:-1]}\\u{ord(word[0][-1]):04x}", json_text)
    for piece_name, start in zip(_piece_names(name), range(0, len(text), _HEADER_PIECE), strict=False):
        yield f"A {piece_name} {text[start : start + _HEADER_PIECE]}\n".replace("\\", "\\\\").encode()


class Writer:
    def __init__(self, path: Path, beams: Beams) -> None:
        self._path, self._beams = path, beams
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
            for event in _as_hepmc(table, self._beams):
                listing.write(event)
        written = text.getvalue()
        self._events.write(memoryview(written)[written.index(b"\nE ") + 1 : written.rindex(_END)])

    def finish(self, header: str) -> None:
        with self._path.open("wb") as file:
            file.write(_START)
            if "weight" in self._types:
                file.write(b"W Default\n")
            file.writelines(_attribute_lines(DESCRIPTION, header))
            file.writelines(_attribute_lines(_COLUMN_TYPES, json.dumps(self._types)))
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


def hepevt_of(mc: ListColumns, beams: Beams) -> Columns:
    """The arguments of `from_hepevt`, with the beams before each event.

    They are the nominal beams, without their spread, as Rivet wants the same ones in every event.
    """
    counts, fields = mc
    starts, mother = np.cumsum(counts) - counts, fields["mother"]
    status = np.full(len(mother), _FINAL, np.int32)
    status[(mother + np.repeat(starts, counts))[mother >= 0]] = _DECAYED
    e, px, py, pz = (fields[name] for name in ("e", "px", "py", "pz"))
    tree = {"en": e, "px": px, "py": py, "pz": pz, "m": np.sqrt(np.maximum(e**2 - px**2 - py**2 - pz**2, 0))}
    tree |= {"vx": fields["x"], "vy": fields["y"], "vz": fields["z"], "vt": fields["t"] * C_LIGHT}
    tree |= {"pid": fields["pdg"], "status": status}
    tree |= {"first": np.where(mother < 0, 0, mother + _N_BEAMS), "last": mother + _N_BEAMS}

    tilts = beams.electron_tilt, beams.positron_tilt
    electron = collision_momentum(beams.electron_energy, 0.0, tilts)
    positron = collision_momentum(0.0, beams.positron_energy, tilts)
    incoming: dict[str, Any] = dict(
        zip(("en", "px", "py", "pz"), zip(electron, positron, strict=True), strict=True)
    )
    incoming |= {"m": M_ELECTRON, "pid": (11, -11), "status": _BEAM, "first": -1, "last": -1}
    places = np.repeat(starts, _N_BEAMS)
    record = {
        name: np.insert(values, places, np.resize(incoming.get(name, 0.0), len(places)))
        for name, values in tree.items()
    }
    record["parents"] = np.column_stack([record.pop("first"), record.pop("last")])
    return record


def _as_hepmc(table: EventTable, beams: Beams) -> Iterator[Any]:
    record, stops = (
        hepevt_of(table.lists["mc"], beams),
        np.cumsum(table.lists["mc"].counts + _N_BEAMS).tolist(),
    )
    numbers = table.flat.get("event", np.arange(table.n_rows))
    numbers = np.where(np.isfinite(numbers), numbers, 0).astype(np.int64) % 2**31  # HepMC's has 32 bits
    rows = zip(numbers.tolist(), *(values.tolist() for values in table.flat.values()), strict=True)
    weights = table.flat.get("weight")
    arrays, points = ([record[name] for name in names] for names in (_PARTICLE_ARGUMENTS, _POINT_ARGUMENTS))
    for i, (own, (number, *row)) in enumerate(zip(map(slice, [0, *stops], stops), rows, strict=True)):
        event = pyhepmc.GenEvent(pyhepmc.Units.GEV, pyhepmc.Units.CM)
        event.from_hepevt(
            number, *[values[own] for values in arrays], None, *[values[own] for values in points], False
        )
        event.attributes[DESCRIPTION] = to_json(row, inf_nan_mode="constants").decode()
        if weights is not None and np.isfinite(weights[i]):  # HepMC could not read another back
            event.weights = [float(weights[i])]
        yield event


class Reader:
    """Of a sample of ours; and, through `foreign_events`, of any file that is to go through the chain."""

    def __init__(self, path: Path) -> None:
        self.listing = Listing(path)

    def _json(self, name: str) -> str:
        return "".join(map(str, itertools.takewhile(bool, map(self.listing.attribute, _piece_names(name)))))

    def header(self) -> str | None:
        return self._json(DESCRIPTION) or None

    def _flat(self, text: Any, names: Container[str]) -> Columns:
        types = json.loads(self._json(_COLUMN_TYPES) or "{}")
        rows = from_json(b"[%s]" % b",".join(re.findall(rb"\nA 0 %s (.*)" % DESCRIPTION.encode(), text)))
        wanted = ((i, name) for i, name in enumerate(types) if name in names)
        return {name: np.array([row[i] for row in rows], types[name]) for i, name in wanted}

    def branches(self, names: Iterable[str]) -> dict[str, Any]:
        flat = self._flat(self.listing.text, names := list(names))
        lists = {} if set(names) <= set(flat) else {"mc": self._mc()}
        branches = EventTable(flat, lists).branches()
        return {name: ak.Array(branches[name]) for name in names}

    def _mc(self) -> ListColumns:
        if not len(self.listing):
            empty = {name: np.zeros(0, kind) for name, kind in MC_TYPES.items()}
            return ListColumns(np.zeros(0, int), empty)
        blocks = (self.listing.parse(part).particles for part in split(range(len(self.listing)), _BLOCK))
        tables = (EventTable({}, {"mc": _without_beams(block)}) for block in blocks)
        mc = concatenate(tables, len(self.listing)).lists["mc"]
        upsilon = np.cumsum(mc.counts) - mc.counts
        for name in "xyzt":  # in format 1 the Υ(4S) has no production vertex; it decays where it is made
            mc.fields[name][upsilon] = mc.fields[name][upsilon + SIGNAL]
        return mc

    @functools.cached_property
    def description(self) -> Description | None:
        """None for another generator's file, and for one of ours that has had more events appended."""
        try:
            description = json.loads(self.header() or "null")
        except ValueError:
            raise InputError(f"The y4s header of {self.listing.path} is damaged.") from None
        if description is None or len(self.listing) > description["stored"]["rows"]:
            return None
        return check_format(description, self.listing.path)

    def foreign_events(self, events: range) -> ForeignEvents:
        (counts, fields), weights, text = self.listing.parse(events)
        del fields["status"]
        columns = {"weight": weights}
        if self.description is not None:
            paths = "sig.mode", "sig.flavour", *(["weight"] if np.isnan(weights).all() else [])
            branches = self.description["stored"]["branches"]
            flat = self._flat(text, [*map(branches.get, paths)])
            for path in paths:
                if len(values := flat.get(branches.get(path), ())) == len(events):
                    columns[flat_name(path)] = np.asarray(values, float)
        return ForeignEvents(counts, fields, columns)

    def close(self) -> None:
        self.listing.text.close()


def _without_beams(particles: ListColumns) -> ListColumns:
    """Format 1 has none."""
    counts, fields = particles
    kept = fields["status"] != _BEAM
    n_beams = 0 if kept.all() else _N_BEAMS
    mc = {name: fields[name][kept] for name in MC_TYPES}
    return ListColumns(counts - n_beams, mc | {"mother": np.maximum(mc["mother"] - n_beams, -1)})
