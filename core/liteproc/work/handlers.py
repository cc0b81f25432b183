"""A handler is a function that a definition names. This finds it, importing each module once."""

import importlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from types import ModuleType
from typing import Any

from liteproc.errors import InputError, NotFound, suggest

ENTRY_POINTS = "liteproc.handlers"

type Function = Callable[..., Any]

_importing = threading.RLock()
_added_folders: set[str] = set()


@cache
def find_handler(name: str, folder: str) -> Function:
    """Look for `module:function`, then in the folder's handlers.py, then among entry points."""
    folder = os.path.abspath(folder)
    with _importing:
        if ":" in name and all(part.isidentifier() for part in name.replace(":", ".", 1).split(".")):
            return _in_module(name, folder)
        beside = _beside(folder)
        return beside[name] if name in beside else _in_packages(name, folder)


def own_path() -> list[str]:
    """This process's import path, without the folders of definitions."""
    return [entry for entry in sys.path if entry not in _added_folders]


def _in_module(name: str, folder: str) -> Function:
    module_name, _, path = name.partition(":")
    module = _handlers_module(folder) if module_name == "handlers" else None
    module = module or _import(module_name, folder)
    if module is None:
        hint = suggest(module_name, _module_names(folder))
        raise NotFound(f'no handler "{name}": no module "{module_name}" is installed or in {folder}.{hint}')
    found: object = module
    for step in path.split("."):
        found = getattr(found, step, None)
    if not callable(found):
        where, hint = getattr(module, "__file__", None) or module_name, suggest(path, _functions(module))
        raise NotFound(f'no handler "{name}": {where} has no function "{path}".{hint}')
    return found


@cache
def _beside(folder: str) -> dict[str, Function]:
    module = _handlers_module(folder)
    if module is None:
        return {}
    named: dict[str, Function] = {}
    for function in filter(callable, vars(module).values()):
        for name in getattr(function, "__dict__", {}).get("liteproc_names", ()):
            if named.setdefault(name, function) is not function:
                raise InputError(f'{module.__file__}: two functions are the handler "{name}". Rename one.')
    return _functions(module) | named


def _in_packages(name: str, folder: str) -> Function:
    from importlib.metadata import entry_points

    offered = entry_points(group=ENTRY_POINTS)
    match list(offered.select(name=name)):
        case []:
            file = os.path.join(folder, "handlers.py")
            raise NotFound(
                f'no handler "{name}" in {file}{"" if os.path.isfile(file) else " (no such file)"} '
                f"or among the entry points of {ENTRY_POINTS}."
                f"{suggest(name, [*_beside(folder), *offered.names])}"
            )
        case [entry]:
            return _in_module(f"{entry.module}:{entry.attr}", folder)
        case entries:
            packages = " and ".join(sorted(entry.dist.name for entry in entries if entry.dist))
            raise InputError(
                f'the packages {packages} each offer the handler "{name}". '
                f'Uninstall one, or name the function, as in "{entries[0].value}".'
            )


def _functions(module: ModuleType) -> dict[str, Function]:
    return {
        name: value
        for name, value in vars(module).items()
        if callable(value) and not isinstance(value, type) and not name.startswith("__")
    }


def _import(name: str, folder: str) -> ModuleType | None:
    with _importing_from(folder, name):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if f"{name}.".startswith(f"{error.name}."):
                return None
            raise


@cache
def _handlers_module(folder: str) -> ModuleType | None:
    from importlib.util import find_spec, module_from_spec, spec_from_file_location

    file = os.path.join(folder, "handlers.py")
    if not os.path.isfile(file):
        return None
    with _importing_from(folder, file):
        # Under its own name, other processes can import it too, which multiprocessing relies on.
        if (spec := find_spec("handlers")) and spec.origin == file:
            return importlib.import_module("handlers")
        spec = spec_from_file_location(f"handlers_{_handlers_module.cache_info().misses}", file)
        assert spec and spec.loader
        module = sys.modules[spec.name] = module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


@contextmanager
def _importing_from(folder: str, what: str) -> Iterator[None]:
    _prefer(folder)
    try:
        with redirect_stdout(sys.stderr):  # Standard output is for results.
            yield
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise InputError(_import_fault(error, folder, what)) from error


def _prefer(folder: str) -> None:
    """Make the folder's modules importable: after installed ones, but before other definitions' namesakes."""
    if folder not in sys.path:
        sys.path.append(folder)
        _added_folders.add(folder)
    others = [other for other in sys.path if other in _added_folders and other != folder]
    sys.path[:] = [entry for entry in sys.path if entry not in others] + others
    sys.path_importer_cache.pop(folder, None)
    if not others:
        return
    own = _module_names(folder) - {"handlers"}
    for name, module in list(sys.modules.items()):
        if (top := name.partition(".")[0]) in own:
            place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
            if place.startswith(tuple(os.path.join(other, top) for other in others)):
                del sys.modules[name]


def _module_names(folder: str) -> set[str]:
    files = os.listdir(folder) if os.path.isdir(folder) else []
    return {name for file in files if (name := file.removesuffix(".py")).isidentifier()}


def _import_fault(error: BaseException, folder: str, what: str) -> str:
    from traceback import extract_tb

    cause = f"{type(error).__name__}: {error}"
    frames = [frame for frame in extract_tb(error.__traceback__) if frame.name == "<module>"]
    frames = [frame for frame in frames if frame.filename.startswith(folder + os.sep)] or frames
    if isinstance(error, SyntaxError) and error.filename:
        what, cause = f"{error.filename}:{error.lineno}", f"{type(error).__name__}: {error.msg}"
    elif frames:
        what = f"{frames[-1].filename}:{frames[-1].lineno}"
    return f"{what}: cannot be imported: {cause}"
