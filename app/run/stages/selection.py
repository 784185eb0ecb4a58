"""The stages of a chain whose candidates come from a selection. From `Choosing` on, a row is a candidate."""

from dataclasses import replace

import numpy as np

from y4s.candidates.choosing import in_region, ranked, take_combinations, take_lists
from y4s.candidates.combining import Combiner
from y4s.candidates.daughters import DaughterColumns
from y4s.candidates.labels import Source, as_selected, label
from y4s.candidates.parts import Objects
from y4s.candidates.screening import OPEN, OVER_LIMIT
from y4s.candidates.selection import Selection
from y4s.candidates.shapes import event_shapes
from y4s.candidates.tables import compile_selection, list_order
from y4s.core.columns import SIDES, take
from y4s.core.errors import InputError, option
from y4s.core.records import SIGNAL, TAG, Columns, Integers, Records
from y4s.run.selections import open_selection
from y4s.run.stages.basic import CharmVertexing, Detection, TruthAlongBoost, Vertexing
from y4s.run.stages.block import EventBlock, Stage
from y4s.run.stages.tagging import BTagging, D0Tagging
from y4s.tagging.suppression import inputs_of
from y4s.vertexing.conditions import new_conditions
from y4s.vertexing.status import Status

_CHARM_QUARK, _B_PLUS = 4, 521
_SHAPES = "r2", "cos_thrust"
_TRUE = "pdg", "t_true", "x_true", "y_true", "z_true"  # of each side


def objects_of(block: EventBlock) -> Objects:
    return Objects(block.measured.tracks, block.measured.photons, block.measured.klongs)


class SelectionStage(Stage):
    @property
    def selection(self) -> Selection:
        assert self.job.reconstruct is not None
        return self.job.reconstruct.selection

    @property
    def vertexing_conditions(self) -> Records:
        return new_conditions(*self.settings.apparatus, self.settings.vertexing)


class Combining(SelectionStage):
    def set_up(self) -> None:
        assert self.job.reconstruct is not None
        self.combiner = Combiner(self.selection, self.vertexing_conditions)
        self.described = {
            "selection": self.job.reconstruct.described | {"all_candidates": self.job.all_candidates}
        }
        lists, limit = self.selection.lists, self.selection.options.max_combinations
        self._reasons = {OVER_LIMIT: f"over the limit of {limit:,} combinations"}
        for i, name in enumerate(list_order(self.selection)):
            if self.combiner.tables.lists[i].essential:
                self._reasons[i] = f"no {lists[name].table} passes its cuts"
        self._reasons[len(self.combiner.tables.lists) - 1] = _outside(self.selection)

    def __call__(self, block: EventBlock) -> EventBlock:
        found, outcomes = self.combiner.run(objects_of(block), block.outcomes)
        failed = block.truth["gen_status"] != 0
        if failed.any():
            found = take_combinations(found, np.flatnonzero(~failed[found.candidates.event]))
            outcomes[failed] = OPEN
        lost = {Status.GENERATOR_FAILED.name: int(failed.sum())}
        lost |= {reason: int(np.count_nonzero(outcomes == code)) for code, reason in self._reasons.items()}
        return replace(block, candidates=found.candidates, combinations=found, lost=lost)


def _outside(selection: Selection) -> str:
    return f"no {' or '.join(selection.signals)} lies in the window"


class Choosing(SelectionStage):
    """The cuts on the fitted kinematics and on the event shapes, and then the best candidate."""

    def set_up(self) -> None:
        assert self.job.reconstruct is not None
        self._conditions, self._suppression = self.vertexing_conditions, self.job.reconstruct.suppression
        if self._suppression and not self.settings.is_detector(self._suppression.about["detector_id"]):
            made_for = self._suppression.about["detector"]
            self.notices.append(
                f"The continuum suppression was trained for {made_for}, and may do worse here."
            )

    def __call__(self, block: EventBlock) -> EventBlock:
        found = block.combinations._replace(candidates=block.vertexed.candidates)
        columns, steps = self._cuts(
            event_shapes(found.candidates, objects_of(block), self._conditions), block.columns
        )
        kept, lost, event = np.arange(len(found.rows)), dict(block.lost), found.candidates.event
        for reason, passes in steps.items():
            before, kept = len(np.unique(event[kept])), kept[passes[kept]]
            lost[reason] = lost.get(reason, 0) + before - len(np.unique(event[kept]))
        order, ranks = ranked(found.rows, kept, self.selection.options.best, columns)
        if not self.job.all_candidates:
            order, ranks = order[ranks["candidate"] == 0], take(ranks, ranks["candidate"] == 0)
        found, columns = take_combinations(found, order), take(columns, order) | ranks
        chosen, roles = found.candidates, take_lists(block.vertexed.roles, order)
        columns |= {"sig_charge": chosen.charge.astype(np.int32), "sig_flavour": found.rows["flavour"]}
        vertexed = block.vertexed._replace(candidates=chosen, roles=roles, columns=columns)
        return replace(
            block, candidates=chosen, combinations=found, vertexed=vertexed, columns=columns, lost=lost
        )

    def _cuts(self, shapes: Records, fitted: Columns) -> tuple[Columns, Columns]:
        """The columns with the event shapes, and who passes each cut, under its words in the cut flow."""
        window, cuts = self.selection.options.window, self.selection.options.continuum
        columns = fitted | {name: shapes[name] for name in _SHAPES}
        is_jet = (shapes["r2"] > cuts.max_r2) | (shapes["cos_thrust"] > cuts.max_cos_thrust)
        steps = {
            _outside(self.selection): in_region(window, columns, len(shapes)),
            "a charmed daughter's vertex is bad": columns["sig_found"],
            "the event has the shape of the continuum": ~is_jet,
        }
        if self._suppression:
            score = columns["continuum_score"] = self._suppression.score(inputs_of(shapes, columns))
            steps["the continuum score is too low"] = score >= cuts.min_score
        return columns, steps


class Describing(SelectionStage):
    def set_up(self) -> None:
        self._daughters = DaughterColumns(self.selection, self.vertexing_conditions)

    def __call__(self, block: EventBlock) -> EventBlock:
        channels = block.combinations.choices.rows["channel"]
        block = block.with_columns(self._daughters.measure(block.candidates, objects_of(block), channels))
        inside = in_region(self.selection.options.signal_region, block.columns, len(block.candidates.event))
        return block.with_columns({"in_signal_region": inside} if self.selection.is_b else {})


class CandidateLabels(SelectionStage):
    """All the truth that a row has. Every source of events gives the same columns."""

    def set_up(self) -> None:
        self._tables = compile_selection(self.selection)

    def __call__(self, block: EventBlock) -> EventBlock:
        labels = label(block.particles, objects_of(block), block.combinations, self._tables)
        truth = take(block.truth, block.candidates.event)
        quark, b_meson = (np.abs(truth.get(name, np.zeros(len(labels)))) for name in ("quark", "sig_pdg"))
        background = np.select(
            [quark == _CHARM_QUARK, quark > 0, b_meson == _B_PLUS],
            [Source.CCBAR.value, Source.UDS.value, Source.BPLUS_PAIR.value],
            Source.B0_PAIR.value,
        )
        source = np.where(labels["has_signal"], Source.CROSS_FEED.value, background)
        columns = {
            "event": block.events.start + block.candidates.event,
            "is_signal": labels["is_signal"],
            "source": np.where(labels["is_signal"], Source.SIGNAL.value, source).astype(np.int32),
        }
        columns |= {"weight": truth["weight"]} if "weight" in truth else {}
        if self.selection.is_b:
            side = np.where(quark > 0, np.int32(-1), labels["side"])
            columns |= _true_pair(truth, side) if "dt_true" in truth else _no_pair(len(labels))
        return block.with_columns(columns)


def _true_pair(truth: Columns, side: Integers) -> Columns:
    """`sig` is the B that the candidate mostly comes from, which need not be the generator's signal."""
    swapped = side == TAG
    columns = {
        f"{own}_{name}": np.where(swapped, truth[f"{other}_{name}"], truth[f"{own}_{name}"])
        for own, other in (SIDES, SIDES[::-1])
        for name in _TRUE
    }
    columns["dt_true"] = np.where(swapped, -truth["dt_true"], truth["dt_true"])
    mode = np.where(side == SIGNAL, truth["sig_mode"], -1).astype(np.int32)
    return columns | {"sig_mode": mode, "sig_mc": side}


def _no_pair(n_rows: int) -> Columns:
    blank = {
        f"{side}_{name}": np.full(n_rows, np.int32(0) if name == "pdg" else np.nan)
        for side in SIDES
        for name in _TRUE
    }
    blank |= {"dt_true": np.full(n_rows, np.nan), "sig_mode": np.full(n_rows, -1)}
    return _true_pair(blank, np.full(n_rows, np.int32(-1)))


class CandidateTagging(BTagging):
    """The continuum is tagged as B pairs are, since data do not say which is which."""

    def set_up(self) -> None:
        self.generated = self.generated | ({"generic_tag": True} if self.generated.get("continuum") else {})
        super().set_up()

    def __call__(self, block: EventBlock) -> EventBlock:
        all_b0 = np.ones(len(block.events), np.int32)
        tags = self.tagger.tag(block.vertexed, all_b0, block.seed, block.events.start)
        if self.tagger.kind == "table":  # it needs the true flavour. The continuum's goes by turns
            true, by_turns = np.sign(block.columns["tag_pdg"]), 1 - 2 * (block.columns["event"] % 2)
            tags["q"] = (tags["q"] * np.where(true == 0, by_turns, true)).astype(np.int32)
        return block.with_columns(tags)


class CharmCandidateVertexing(CharmVertexing):
    def set_up(self) -> None:
        self.generated = self.generated | {"signal": True}
        super().set_up()


class CharmCandidateTagging(SelectionStage, D0Tagging):
    def set_up(self) -> None:
        signal = abs(self.selection.lists[self.selection.signals[0]].species.pdg)
        self.generated = {"pythia": None} | self.generated | {"signal": signal, "generic_tag": True}
        super().set_up()


class TrueCandidateColumns(Stage):
    """On request, what `Choosing` and `Describing` add, for candidates that the truth assigned."""

    def set_up(self) -> None:
        self._conditions = new_conditions(*self.settings.apparatus, self.settings.vertexing)
        if self.job.daughters:
            if "input" in self.generated:
                raise InputError(
                    "A HepMC file has no tree to name the daughters by. "
                    f"Give it a selection: {option('reconstruct')}."
                )
            selection = open_selection(self.job.decay, self.settings.gen).selection
            self._daughters = DaughterColumns(selection, self._conditions)

    def __call__(self, block: EventBlock) -> EventBlock:
        if not self.job.daughters:
            return block
        candidates, objects = block.vertexed.candidates, objects_of(block)
        shapes = event_shapes(candidates, objects, self._conditions)
        candidates, channels = as_selected(block.particles, candidates, self._daughters.tables)
        columns = {name: shapes[name] for name in _SHAPES}
        return block.with_columns(columns | self._daughters.measure(candidates, objects, channels))


class EventOfEachRow(Stage):
    """Each row gets its event's lists."""

    def __call__(self, block: EventBlock) -> EventBlock:
        if not self.job.keep:
            return block
        event = block.candidates.event
        return block.with_lists({name: take_lists(lists, event) for name, lists in block.lists.items()})


def stages_for(selection: Selection) -> tuple[type[Stage], ...]:
    rows = Choosing, Describing, CandidateLabels
    if selection.is_b:
        return Detection, Combining, Vertexing, *rows, CandidateTagging, TruthAlongBoost, EventOfEachRow
    return Detection, Combining, CharmCandidateVertexing, *rows, CharmCandidateTagging, EventOfEachRow
