"""The stages after the candidates take any number of them an event."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from y4s.candidates.truth import true_candidates
from y4s.core.candidates import Candidates
from y4s.core.records import SIGNAL, TAG, Jagged
from y4s.run.chain import Chain
from y4s.run.job import make_job
from y4s.run.stages.basic import Vertexing
from y4s.run.stages.tagging import Tagging

pytestmark = pytest.mark.filterwarnings("ignore::y4s.Y4SWarning")
N_EVENTS = 60


def lists_of(jagged):
    return np.split(jagged.rows[: jagged.offsets[-1]], jagged.offsets[1:-1])


def picked(sets, picks):
    """One set of candidates from (set, event) pairs."""
    parts = [[lists_of(sets[which][field])[event] for which, event in picks] for field in (1, 2, 3)]
    jagged = [
        Jagged(np.concatenate(rows).view(whole.rows.dtype), np.cumsum([0, *map(len, rows)]))
        for rows, whole in zip(parts, sets[0][1:], strict=True)
    ]
    return Candidates(np.array([event for _, event in picks]), *jagged)


def other_b(block):
    """The tag B as the signal, or in the continuum the signal without one of its tracks."""
    particles = copy.deepcopy(block.particles)
    side = particles.rows["side"]
    if (side == TAG).any():
        side[side > 0] = SIGNAL + TAG - side[side > 0]
    else:
        side[abs(particles.rows["pdg"]) == 321] = 0
    return true_candidates(particles, block.measured.tracks, block.measured.photons)


@pytest.mark.parametrize(
    ("decay", "options"),
    [
        ("jpsi-ks", {}),
        ("generic", {"detector": "belle2"}),
        ("d-pi", {"settings": {"tagging.tagger": "table"}}),
        ("ccbar-kpi", {"detector": "belle2"}),
    ],
)
def test_each_candidate_gets_what_it_would_get_alone(decay, options):
    chain = Chain(make_job(decay, 1, seed=1, **options))
    block = chain.run(range(N_EVENTS))
    vertexing, tagging = (stage for stage in chain.stages if isinstance(stage, Vertexing | Tagging))

    def analysed(candidates):
        inputs = candidates.event, *(each.rows for each in (*candidates[1:], *block.measured[:2]))
        before = [array.tobytes() for array in inputs]
        done = tagging(vertexing(replace(block, candidates=candidates)))
        assert [array.tobytes() for array in inputs] == before
        return done.columns, lists_of(done.vertexed.roles)

    sets = block.candidates, other_b(block)
    alone = [analysed(each) for each in sets]
    assert not np.array_equal(alone[0][0]["sig_z"], alone[1][0]["sig_z"], equal_nan=True)
    # Events have no, one or two candidates, in either order.
    picks = [(which, event) for event in range(N_EVENTS) for which in ([], [1], [0, 1], [1, 0])[event % 4]]
    columns, roles = analysed(picked(sets, picks))
    assert columns["q"].any()
    for name, values in columns.items():
        np.testing.assert_array_equal(values, [alone[which][0][name][event] for which, event in picks], name)
    np.testing.assert_equal(roles, [alone[which][1][event] for which, event in picks])


def test_a_block_without_candidates():
    chain = Chain(make_job("jpsi-ks", 1, seed=1))
    block = chain.run(range(5))
    empty = (Jagged(each.rows[:0], each.offsets[:1]) for each in block.candidates[1:])
    block = replace(block, candidates=Candidates(block.candidates.event[:0], *empty))
    for stage in chain.stages:
        block = stage(block) if isinstance(stage, Vertexing | Tagging) else block
    assert {len(values) for values in block.columns.values()} == {0} and "q" in block.columns
