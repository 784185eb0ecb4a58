import numpy as np
import pytest
import vector
from samples import assert_same_events

import y4s
from y4s.core.maths.helix import HELIX_NAMES, alpha_of
from y4s.core.measured import HIT, KLONG, PHOTON, TRACK
from y4s.core.parallel import tapered
from y4s.core.records import PARTICLE, Jagged
from y4s.detector.simulation import Measured
from y4s.samples.buffers import concatenate
from y4s.samples.columns import ChunkColumns
from y4s.samples.events import EventTable, ListColumns

# Items an event, block by block: none at first, then more than the earlier blocks lead one to expect.
BLOCKS = [[0, 0], [1, 0, 2], [40, 7], [0], [300, 1]]
COUNTS = np.concatenate(BLOCKS)


def field_of(rows, name):
    if name.startswith("pid_"):
        return rows["pid"][:, ["e", "mu", "pi", "k", "p"].index(name[4:])]
    if rows.dtype == TRACK and name in ("e", "px", "py", "pz"):
        _, phi, omega, _, tan_lambda = rows["helix"].T
        pt = 1 / abs(omega * alpha_of(1.2))
        return getattr(
            vector.array({"pt": pt, "phi": phi, "pz": pt * tan_lambda, "mass": abs(rows["mass"])}), name
        )
    if name.removesuffix("_true") in HELIX_NAMES:
        helix = rows["helix_true" if name.endswith("_true") else "helix"]
        return helix[:, HELIX_NAMES.index(name.removesuffix("_true"))]
    return rows["cov"][:, int(name[3]), int(name[4])] if name.startswith("cov") else rows[name]


@pytest.mark.parametrize(
    ("name", "kind", "n_fields"),
    [
        ("mc", PARTICLE, 10),
        ("tracks", TRACK, 43),
        ("hits", HIT, 10),
        ("photons", PHOTON, 7),
        ("klongs", KLONG, 4),
    ],
)
def test_each_field_gets_the_values_of_its_name(name, kind, n_fields):
    rng, rows = np.random.default_rng(1), np.zeros(COUNTS.sum(), kind)
    for field in kind.names:
        rows[field] = rng.uniform(-100, 100, rows[field].shape)
    roles = rng.integers(0, 9, len(rows), np.int8)
    chunk, start = ChunkColumns(len(COUNTS), [name]), 0
    for counts in BLOCKS:
        offsets = np.cumsum([0, *counts])
        block, its_roles = (Jagged(each[start : start + offsets[-1]], offsets) for each in (rows, roles))
        chunk.add_particles(block)
        chunk.add_measured(Measured(block, block, block, block, 1.2), its_roles)
        start += offsets[-1]
    from_roles = {"role": roles, "vertex": np.where(roles <= 2, roles, 0)}
    counts, fields = chunk.table().lists[name]
    np.testing.assert_array_equal(counts, COUNTS)
    assert len(fields) == n_fields
    for field, values in fields.items():
        expected = from_roles[field] if field in from_roles else field_of(rows, field)
        np.testing.assert_allclose(values, expected, rtol=1e-11, err_msg=field)
        assert values.dtype in (np.float64, np.int32, np.bool_)


def part(counts):
    items = np.repeat(counts, counts).astype(int)
    fields = {"a": items.astype(np.int8), "b": items / 3, "c": -items.astype(np.int8)}
    return EventTable({"n": np.array(counts, np.float32)}, {"l": ListColumns(np.array(counts, int), fields)})


def test_concatenation_keeps_values_and_types():
    whole = concatenate(map(part, [[], *BLOCKS, []]), len(COUNTS))
    assert_same_events(whole.to_awkward(None), part(COUNTS).to_awkward(None))


def test_concatenation_leaves_no_row_unset():
    with pytest.raises(RuntimeError, match="Expected 11 rows"):
        concatenate(map(part, BLOCKS), 11)


def test_generating_in_several_chunks_changes_nothing():
    options = {"seed": 1, "stage": "gen", "threads": 3}
    (whole,) = y4s.iterate("generic", 7000, chunk_size=7000, **options)
    assert_same_events(y4s.generate("generic", 7000, **options), whole)


@pytest.mark.parametrize(("threads", "sizes"), [(1, [40, 40, 20]), (2, [40, 30, 15, 8, 5, 2])])
def test_chunks_shrink_toward_the_end(threads, sizes):
    chunks = list(tapered(range(7, 107), threads, least=5, most=40))
    assert [len(chunk) for chunk in chunks] == sizes
    assert [event for chunk in chunks for event in chunk] == list(range(7, 107))
