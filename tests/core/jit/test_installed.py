import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp

import y4s
from y4s.core.jit import installed


def test_the_imports_are_those_that_a_parser_finds():
    graph = grimp.build_graph("y4s", cache_dir=None)
    parts = graph.find_children("y4s")
    assert len(parts) > 10
    for part in parts:
        modules = {part} | graph.find_descendants(part)
        direct = {
            name.split(".")[1] for each in modules for name in graph.find_modules_directly_imported_by(each)
        }
        assert direct <= set(installed.reached_from([part.removeprefix("y4s.")])), part
    assert installed.reached_from(["detector"]) == ["core", "detector"]  # so other edits do not recompile it


HASHES = """
import sys
from pathlib import Path
from y4s.core.jit import installed

def code_hash():
    for function in installed.code_hash, installed.data_hash, installed._sources, installed._files:
        function.cache_clear()
    return installed.code_hash()

print(code_hash())
for file in map(Path, sys.argv[1:]):
    file.parent.mkdir(exist_ok=True)
    with file.open("ab") as changed:
        changed.write(b" ")
    print(code_hash())
"""


def test_the_code_hash_follows_every_file_and_not_the_place(tmp_path):
    shutil.copytree(Path(y4s.__file__).parent, tmp_path / "y4s", ignore=shutil.ignore_patterns("__pycache__"))
    files = sorted(path for path in (tmp_path / "y4s").rglob("*") if path.is_file())
    kinds = list({(path.parent, path.suffix): path for path in files}.values())  # one of each, in each folder
    kinds += [tmp_path / "y4s" / "__init__.py", tmp_path / "y4s" / "data" / "new.toml"]
    leavings = ["y4s/gen/__pycache__/a.pyc", "y4s/gen/.generator.py.swp", "y4s/gen/generator.py~"]
    command = [sys.executable, "-c", HASHES, *leavings, *kinds]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    hashes = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()
    assert set(hashes[: 1 + len(leavings)]) == {installed.code_hash()}
    assert len(set(hashes)) == 1 + len(kinds) > 30
