"""Reading the branches of a TTree basket by basket, and an index that spares a small file its tree.

uproot takes 12 ms to parse a tree of ours, and 1 ms to read a small shard's values.
"""

import json
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import awkward as ak
import numpy as np
import uproot
from numpy.typing import NDArray

INDEX = "y4s_baskets"  # its key in a file
_MOST_INDEXED = 16  # baskets of a branch; with more, the tree costs little beside them


def _joined(baskets: Iterable[NDArray[np.uint8]], stored: np.dtype[Any], length: int) -> NDArray[Any]:
    """One basket is in memory at a time, so that the next can reuse its pages."""
    values, filled = np.empty(length, stored.newbyteorder("=")), 0
    for basket in baskets:
        part = basket.view(stored)
        values[filled : filled + len(part)] = part
        filled += len(part)
    if filled != length:
        raise EOFError(f"a branch has {filled:,} of its {length:,} values")
    return values


def read_branches(tree: Any, names: Iterable[str]) -> dict[str, Any]:
    """By whole names: uproot's own lookup takes a slash for a path. A list's fields share their offsets."""
    stored, offsets_by_counter, found = {branch.name: branch for branch in tree.branches}, {}, {}
    for name in names:
        branch = stored[name]
        baskets, kind = (branch.basket(i).data for i in range(branch.num_baskets)), branch.interpretation
        if (counter := branch.count_branch) is None:
            found[name] = _joined(baskets, kind.from_dtype, branch.num_entries)
            continue
        if counter.name not in offsets_by_counter:
            offsets_by_counter[counter.name] = np.append(
                0, counter.array(library="np").cumsum(dtype=np.int64)
            )
        offsets = offsets_by_counter[counter.name]
        values = ak.contents.NumpyArray(_joined(baskets, kind.content.from_dtype, offsets[-1]))
        found[name] = ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), values))
    return found


def _checksum(file: Any, tree_name: str) -> int:
    record, _ = file.key(tree_name).get_uncompressed_chunk_cursor()
    return zlib.crc32(record.raw_data)


def index_of(file: Any, tree_name: str) -> str | None:
    """The type of each flat branch, and where its baskets are. None for a large file."""
    tree, branches = file[tree_name], {}
    if tree.branches[0].num_baskets > _MOST_INDEXED:
        return None
    for branch in (branch for branch in tree.branches if branch.count_branch is None):
        keys = map(branch.basket_key, range(branch.num_baskets))
        places = [
            (key.data_cursor.index, key.data_compressed_bytes, key.data_uncompressed_bytes) for key in keys
        ]
        branches[branch.name] = branch.interpretation.from_dtype.str, places
    return json.dumps({"tree": _checksum(file, tree_name), "rows": tree.num_entries, "branches": branches})


def read_indexed(file: Any, tree_name: str, names: list[str]) -> dict[str, Any] | None:
    """None if the index lacks a name, or if another program has changed or copied the tree."""
    index: dict[str, Any] = json.loads(file[INDEX]) if INDEX in file else {"branches": {}}
    if not (index["branches"].keys() >= set(names) and index["tree"] == _checksum(file, tree_name)):
        return None

    def baskets(places: list[list[int]]) -> Iterator[NDArray[np.uint8]]:
        for start, packed, size in places:
            chunk = file.file.source.chunk(start, start + packed)
            if packed != size:
                chunk = uproot.compression.decompress(chunk, uproot.Cursor(start), {}, packed, size)
            yield chunk.raw_data

    wanted = {name: index["branches"][name] for name in names}.items()
    return {name: _joined(baskets(places), np.dtype(kind), index["rows"]) for name, (kind, places) in wanted}
