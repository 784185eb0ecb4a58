"""core/jit/ replaces private parts of Numba. After a renaming there, ours would be passed over in silence."""

import ast
import importlib.util
import inspect
import pkgutil
import re
import sys
from pathlib import Path

import numpy as np
from numba.core import caching, codegen, dispatcher

import y4s
from y4s.core import jit
from y4s.core.jit import cache, compiler, kernel, routine

OURS = sorted(Path(jit.__file__).parent.glob("*.py"))


def text_of(files):
    return "\n".join(file.read_text(encoding="utf-8") for file in files)


def unread_names(ours, theirs):
    """The private attributes and methods that our source sets, and that nobody looks up."""
    written, read = set(), set(re.findall(r"\.(_\w+)\b(?! =)", theirs))
    for node in ast.walk(ast.parse(ours)):
        if isinstance(node, ast.Attribute):
            (written if isinstance(node.ctx, ast.Store) else read).add(node.attr)
        elif isinstance(node, ast.ClassDef):
            written |= {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
            written |= {item.targets[0].id for item in node.body if isinstance(item, ast.Assign)}
    return {name for name in written - read if re.fullmatch(r"_[a-z]\w*", name)}


def test_numba_reads_every_private_name_that_we_set():
    """Only the modules that we extend count: another has a `_finalized` of its own."""
    theirs = "".join(map(inspect.getsource, (caching, codegen, dispatcher)))
    assert unread_names(text_of(OURS), theirs) == set()
    for name in "_finalized", "_optimize_final_module", "_compilation_chain_init_hook":
        assert unread_names(text_of(OURS), theirs.replace(name, "_renamed")) == {name}


def replacements(compiled):
    """The methods of our subclasses of Numba's classes, and the functions that we hang on a kernel."""
    modules = jit, cache, compiler
    classes = [value for module in modules for value in vars(module).values() if inspect.isclass(value)]
    heirs = [each for each in classes if any(base.__module__.startswith("numba") for base in each.__mro__)]
    values = [getattr(value, "__func__", value) for of in (*heirs, compiled) for value in vars(of).values()]
    codes = {value.__code__ for value in values if inspect.isfunction(value)}
    return {code for code in codes if Path(code.co_filename) in OURS}


def compile_and_load(monkeypatch, folder):
    """Compile a new kernel, and then take it from the cache. Returns it, and the replacements not called."""

    @routine
    def doubled(value):
        return 2 * value

    def double(given, out):
        out[0] = DOUBLED(given[0])  # noqa: F821

    monkeypatch.setitem(globals(), "DOUBLED", doubled)  # a closure would enter the cache's key
    monkeypatch.setattr(cache, "cache_folder", lambda _: folder)
    double.__module__, called, out = "y4s.core.probe", set(), np.zeros(1)
    sys.setprofile(lambda frame, *_: called.add(frame.f_code))
    try:
        compiled, loaded = kernel(double), kernel(double)
        compiled(np.ones(1), out)
        loaded(np.full(1, 3.0), out)
    finally:
        sys.setprofile(None)
    assert out[0] == 6 and len(loaded.stats.cache_hits) == 1
    return compiled, {code.co_qualname for code in replacements(compiled) - called}


def test_numba_calls_every_replacement(monkeypatch, tmp_path):
    compiled, passed_over = compile_and_load(monkeypatch, tmp_path)
    assert passed_over == set() and len(replacements(compiled)) > 10
    (code,) = compiled.inspect_llvm().values()
    assert not re.search(r"define .*doubled", code)  # the routine has dissolved in the kernel
    assert re.search(r"define .*@_ZN3y4s.*ptr noalias [^,]*%arg.given", code)


def test_a_replacement_that_is_passed_over_is_noticed(monkeypatch, tmp_path):
    monkeypatch.setattr(
        codegen.CPUCodeLibrary, "add_llvm_module", lambda self, module: self._final_module.link_in(module)
    )
    assert compile_and_load(monkeypatch, tmp_path)[1] == {"_Library._optimize_functions"}


def test_only_this_folder_imports_numba():
    names = [module.name for module in pkgutil.walk_packages(y4s.__path__, "y4s.")]
    files = [Path(importlib.util.find_spec(name).origin) for name in names]
    users = {file for file in files if re.search(r"(import|from) (numba|llvmlite)", text_of([file]))}
    assert len(files) > 100
    assert {file.parent.name for file in users} == {"jit"}
