"""The generator: a decay file and beams in, events of particles out."""

import functools
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from y4s.core import random
from y4s.core.beams import Beams
from y4s.core.errors import InputError
from y4s.core.records import PARTICLE, SIGNAL, Columns, Jagged
from y4s.gen.decays.cascade import Cascade
from y4s.gen.decays.layout import B_DECAY, appended
from y4s.gen.failures import TIMES_FAILED
from y4s.gen.files.opening import Master, Source, decay_source, master_source
from y4s.gen.pair import drawing
from y4s.gen.settings import GenSettings
from y4s.gen.table_cache import Arrays, as_text, shared, stored

if TYPE_CHECKING:
    from y4s.gen.pair.plan import Plan


class _Builder:
    """Does the work that the cache saves. Its imports are slow, so they wait until it is needed."""

    def __init__(self, master: Source, user: Source, settings: GenSettings) -> None:
        self._inputs = master, user, settings
        self.master = Master.under(user, master, settings)

    @functools.cached_property
    def _plan(self) -> "Plan":
        from y4s.gen.pair.plan import plan_of
        from y4s.gen.pair.refusals import refuse_misleading

        refuse_misleading(plan := plan_of(*self._inputs))
        if plan.refusal:
            raise InputError(plan.refusal)
        return plan

    def pair_tables(self) -> Arrays:
        from y4s.gen.pair.likely_mistakes import notices_about
        from y4s.gen.pair.tables import pair_tables

        text = as_text(notices=notices_about(self._plan), summary=self._plan.summary)
        return pair_tables(self._plan) | {"text": text}

    def generic_tables(self) -> Arrays:
        from y4s.gen.pair.generic import generic_tables

        return generic_tables(self.master)

    def own_tables(self, generic: Arrays) -> Arrays:
        from y4s.gen.decays.compiler import compile_table

        survey, mesons = self._plan.survey, self._plan.production.mesons
        return compile_table(survey.checked_table(), mesons, generic, survey.unchanged)


class Generator:
    """Makes any range of events of one decay file. Several threads may share one.

    `notices` lists what the user should know about the file; `summary` has the values that are generated.
    """

    def __init__(self, decay: str | Path, beams: Beams, settings: GenSettings | None = None) -> None:
        settings = settings or GenSettings()
        master, user = master_source(settings.master_table), decay_source(decay)
        builder = _Builder(master, user, settings)
        shaping = settings.model_dump(exclude={"fsr", "isr", "secondary_lifetimes"})
        tables = stored(("pairs", builder.master.key, user, shaping), builder.pair_tables)
        text = json.loads(tables["text"].tobytes())
        self.decay_text = user.text
        self.notices: list[str] = text["notices"]
        self.summary: dict[str, Any] = text["summary"]
        if settings.master_table:
            self.summary["master_table_text"] = master.text
        records = (tables[name].view(dtype) for name, dtype in drawing.PAIR_TYPES.items())
        self._tables = drawing.beams_record(beams), drawing.PairTables(*records)
        if (threshold := 2 * tables["mesons"]["mass"].max()) >= beams.sqrt_s:
            raise InputError(
                f"The B masses in {user.name} need √s > {threshold:.4f} GeV; "
                f"the beams give {beams.sqrt_s:.4f}."
            )
        mesons = sorted(tables["mesons"]["species"].tolist())
        generic = shared(("generic tables", builder.master.key), builder.generic_tables)
        places = zlib.crc32(generic["channels"].tobytes()) if generic else 0  # on which the later rows rely
        inputs = builder.master.key, places, user.text, mesons, settings.only_additions()
        own = stored(("cascade", *inputs), lambda: builder.own_tables(generic))
        self._cascade = Cascade(
            appended(generic, own), settings.secondary_lifetimes, settings.fsr, settings.models
        )

    def generate(self, seed: int, first_event: int, n_events: int) -> tuple[Jagged, Columns]:
        """The particles of each event, and the truth about its two Bs."""
        heads, b_decays = np.zeros((n_events, 3), PARTICLE), np.zeros((n_events, 2), B_DECAY)
        truths, scratch = np.zeros(n_events, drawing.TRUTH), (random.new_streams(), np.zeros(1, drawing.DRAW))
        drawing.make_pairs(*self._tables, seed, first_event, *scratch, heads, b_decays, truths)
        particles, status = self._cascade.run(heads, b_decays, seed, first_event)
        status[truths["failed"]] = TIMES_FAILED
        times = b_decays["proper_time"]
        truth = {
            "dt_true": times[:, 0] - times[:, 1],
            "sig_mode": truths["mode"],
            "sig_charge": heads["charge"][:, SIGNAL],
            "sig_flavour": truths["flavour"],
            "gen_status": status,
        }
        for side, name in enumerate(("sig", "tag")):
            truth |= {f"{name}_pdg": heads["pdg"][:, side + 1], f"{name}_t_true": times[:, side]}
            truth |= {f"{name}_{axis}_true": truths["points"][:, side, i] for i, axis in enumerate("xyz")}
        return particles, {name: np.ascontiguousarray(column) for name, column in truth.items()}


def time_dependence(description: Mapping[str, Any]) -> dict[str, Any] | None:
    """How a sample's Δt was generated, from its `y4s.describe`; None if that does not tell.

    Samples of version 0.1.0 do not store it, so it is worked out from their decay file and settings.
    """
    generated = description["generated"]
    if "time_dependence" in generated or "tau_b0" not in generated:
        return generated.get("time_dependence")
    own_master, settings = generated.get("master_table_text"), GenSettings(**description["settings"]["gen"])
    master = Source("master table", own_master) if own_master else master_source(None)
    user = Source(str(description["decay"]), description["decay_text"])

    def build() -> Arrays:
        from y4s.gen.pair.plan import Plan

        return {"text": as_text(**Plan(master, user, settings).summary["time_dependence"])}

    return json.loads(stored(("time dependence", master, user, settings), build)["text"].tobytes())
