"""The decorator for a user's model, the text that a sample keeps of it, and its machine code.

The settings hold only a model's name and text. Its code runs only if this process was handed the function.
"""

import functools
import hashlib
import inspect
import runpy
import sys
import textwrap
import traceback
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from y4s.core.errors import InputError, option
from y4s.core.jit import callbacks
from y4s.core.output_files import as_input
from y4s.core.settings import validated
from y4s.gen.settings import ModelDescription

Function = Callable[..., Any]
_LIBRARIES = {"y4s", "numpy", "numba", "scipy", *sys.stdlib_module_names}  # whose text a sample need not keep
_LOADED: dict[ModelDescription, "DecayModel"] = {}


@dataclass(frozen=True)
class DecayModel:
    """A function with what `decay_model` was told about it. Calling it runs the function as plain Python."""

    function: Function
    description: ModelDescription

    def __call__(self, p: Any, args: Any = ()) -> Any:
        return self.function(np.asarray(p, float), np.asarray(args, float))

    @property
    def __wrapped__(self) -> Function:
        """So that another model may call this one."""
        return self.function

    def address(self) -> int:
        """Of the machine code, which the first call compiles."""
        try:
            return int(callbacks.compiled(self.function).address)
        except callbacks.CompileError as error:
            lines = [line for line in str(error).splitlines() if line.strip() and "nopython" not in line]
            account = textwrap.indent("\n".join(lines[:20]), "    ")
            raise InputError(
                f"The model {self.description.name} does not compile. It may use what Numba knows of Python, "
                f"math, cmath and NumPy, and must return numbers. The compiler says:\n{account}"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """For a Dask worker, which may lack the user's files. Dask brings cloudpickle."""
        import cloudpickle

        for _, value in _used(self.function):
            name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
            if name in sys.modules and name.partition(".")[0] not in _LIBRARIES:
                cloudpickle.register_pickle_by_value(sys.modules[name])
        return _received, (cloudpickle.dumps((self.function, self.description)),)


def _received(content: bytes) -> DecayModel:
    import cloudpickle

    model = DecayModel(*cloudpickle.loads(content))
    return _LOADED.setdefault(model.description, model)


def decay_model(name: Any = None, /, **options: Any) -> Any:
    """Make `function(p, args)` a model that decay files can name. Hand it to `generate` as `models=[…]`.

    `p[i]` is (E, px, py, pz) of the i-th daughter in the parent's rest frame, and `args` are the numbers on
    the line. The function returns the weight of that point of phase space. The options are:

    name            in the decay file; by default the function's, in capitals
    daughters       how many a line must have
    arguments       likewise
    amplitudes      True if it returns complex helicity amplitudes
    time_dependent  True if it returns the amplitudes of a B0, and then those of an anti-B0
    search_points   at which its maximum is first looked for
    """

    def decorate(function: Function) -> DecayModel:
        if not inspect.isfunction(function) or len(inspect.signature(function).parameters) != 2:
            raise InputError(f"decay_model needs a plain Python function of (p, args), not {function!r}.")
        for value in filter(_is_users, (function, *function.__globals__.values())):
            _source(value.__code__)
        given = {"name": name if isinstance(name, str) else function.__name__.upper()} | options
        return DecayModel(function, validated(ModelDescription, given))

    return decorate if name is None or isinstance(name, str) else decorate(name)


def _used(function: Any, callers: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The names and values from outside a function that it uses, and that its helpers use; then itself."""
    names = callbacks.names_in(function.__code__)
    scope = {name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())}
    scope |= inspect.getclosurevars(function).nonlocals
    for name, value in list(scope.items()):
        if inspect.ismodule(value) and value.__name__.partition(".")[0] not in _LIBRARIES:
            scope |= {f"{name}.{part}": getattr(value, part) for part in sorted(names & vars(value).keys())}
    for name, value in scope.items():
        if not _is_users(plain := callbacks.unwrapped(value)):
            yield name, value
        elif plain not in (function, *callers):
            yield from _used(plain, (function, *callers))
    yield function.__name__, function


def _is_users(value: Any) -> bool:
    return inspect.isfunction(value) and (value.__module__ or "").partition(".")[0] not in _LIBRARIES


@functools.cache
def _source(code: types.CodeType) -> str:
    """Read once, since the file may be edited later. The digest tells versions apart even then."""

    def content(part: Any) -> Any:
        if inspect.iscode(part):
            return part.co_code, part.co_names, [*map(content, part.co_consts)]
        return sorted(map(repr, part)) if isinstance(part, frozenset) else part

    try:
        text = textwrap.dedent(inspect.getsource(code))
    except OSError:  # it was typed at Python's prompt
        text = f"# The text of {code.co_name} is not available.\n"
    return f"\n{text}# code {hashlib.sha256(repr(content(code)).encode()).hexdigest()[:16]}\n"


def _literal(value: Any) -> str:
    """With every digit."""
    if isinstance(value, tuple):
        return f"({''.join(f'{_literal(part)}, ' for part in value)})"
    return f"np.array({value.tolist()})" if isinstance(value, np.ndarray) else repr(value)


def _text_of(name: str, value: Any) -> str:
    if inspect.ismodule(value):
        return f"import {value.__name__}" + f" as {name}" * (name != value.__name__)
    if _is_users(value):
        defaults = value.__defaults__
        return _source(value.__code__) + (f"# defaults {_literal(defaults)}\n" if defaults else "")
    if hasattr(value, "class_type"):
        raise InputError(f"A model cannot use the jitclass {name}, as y4s could not tell when that changes.")
    if callable(value) and hasattr(value, "__name__"):
        return f"from {getattr(value, '__module__', 'numpy')} import {value.__name__} as {name}"
    return f"{name} = {_literal(value)}"


def _whole_source(function: Function) -> str:
    """Each part stands once. The digest is of all in their order, as two helpers may share their text."""
    parts = [_text_of(*used) for used in _used(function)]
    text = "\n".join(sorted(dict.fromkeys(parts), key=lambda part: part.startswith("\n"))).strip()
    return f"{text}\n# all {hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}\n"


def _in_file(path: Path) -> list[DecayModel]:
    """Run a user's Python file, with its folder on the search path as for any script."""
    if not path.is_file():
        raise InputError(f"There is no file of models {path}.")
    sys.path.insert(0, folder := str(path.absolute().parent))
    try:
        found = [
            value for value in runpy.run_path(str(as_input(path))).values() if isinstance(value, DecayModel)
        ]
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        where = f"{path}:{lines[-1]}" if lines else str(path)
        raise InputError(f"{where}: {type(error).__name__}: {error}") from None
    finally:
        sys.path.remove(folder)
    if not found:
        raise InputError(f"{path} has no function with @y4s.decay_model.")
    return found


def load_models(given: Any) -> tuple[ModelDescription, ...]:
    """Compile decorated functions, or those of Python files, with the values that their globals have now."""
    models: list[DecayModel] = []
    for each in given if isinstance(given, Iterable) and not isinstance(given, str) else [given]:
        if not isinstance(each, DecayModel | str | Path):
            raise InputError(f"A model is a function with @y4s.decay_model, or a Python file, not {each!r}.")
        models += [each] if isinstance(each, DecayModel) else _in_file(Path(each).expanduser())
    described: dict[str, ModelDescription] = {}
    for model in models:
        old = model.function
        description = model.description.model_copy(update={"source": _whole_source(old)})
        if described.setdefault(description.name, description) != description:
            raise InputError(f"Two models are called {description.name}.")
        if description not in _LOADED:  # a copy, since machine code is remembered by its function
            copy = types.FunctionType(old.__code__, old.__globals__, None, old.__defaults__, old.__closure__)
            loaded = DecayModel(copy, description)
            loaded.address()
            _LOADED[description] = loaded
    return tuple(described.values())


def loaded_model(description: ModelDescription) -> DecayModel:
    if description not in _LOADED:
        raise InputError(
            f"These events need the model {description.name}, and y4s never runs the text of one from a "
            f"sample or from settings. To make events, give its function with {option('models')}. To look "
            f"at their particles and tracks later, store those with {option('keep')}."
        )
    return _LOADED[description]
