"""The examples, which `init` copies for a start."""

import shutil
from pathlib import Path

from liteproc.engine import Engine, Folder
from liteproc.errors import InputError, suggest
from liteproc.inputs.values import either, show


def init(engine: Engine, example: str = "order", into: Folder = "processes") -> dict[str, bool]:
    """Copy an example, overwriting nothing. Say of each file whether it is new."""
    sources = {folder.name: folder for folder in sorted(_examples().iterdir())}
    if example not in sources:
        raise InputError(f"no example {show(example)}.{suggest(example, sources)} Use {either([*sources])}")
    source, target = sources[example], home_of(example, into)
    names = [file.relative_to(source) for file in sorted(source.rglob("*")) if file.is_file()]
    return {
        str(target / name): _copy(source / name, target / name)
        for name in names
        if "__pycache__" not in name.parts
    }


def home_of(example: str, into: Folder) -> Path:
    """Each example has a handlers.py, so only one can do without a folder."""
    return Path(into, "" if example == "order" else example)


def _examples() -> Path:
    """A wheel has them inside this package, and a checkout at its top."""
    package = Path(__file__).parents[1]
    return shipped if (shipped := package / "examples").is_dir() else package.parents[1] / "processes"


def _copy(source: Path, target: Path) -> bool:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_new := not target.exists(follow_symlinks=False):
            shutil.copy(source, target)
    except OSError as error:
        raise InputError(f"{error.filename or target} cannot be created: {error.strerror}") from None
    return is_new
