import subprocess
import sys

import pytest

from liteproc.errors import InputError, NotFound
from liteproc.graph import Handler
from liteproc.work.handlers import find_handler

HANDLERS = """
import dataclasses, pickle
import rates
from liteproc.task import handler

@dataclasses.dataclass
class Price:
    cents: "int"

@handler("price.get")
def price(task):
    return pickle.loads(pickle.dumps(Price(rates.CENTS))).cents
"""


def write(folder, **modules):
    folder.mkdir(exist_ok=True)
    for name, source in modules.items():
        (folder / f"{name}.py").write_text(source)
    return str(folder)


def test_two_folders_keep_their_own_handlers_and_siblings(bench):
    folders = [write(bench.folder / str(n), handlers=HANDLERS, rates=f"CENTS = {n}") for n in range(3)]
    for name in ("price", "price.get", "handlers:price"):
        found = [find_handler(name, folder) for folder in folders]
        assert [handler(None) for handler in found] == [0, 1, 2]


def test_module_and_function(bench):
    folder = write(bench.folder, billing="def charge(task): return 7", colorsys="raise SystemExit")
    assert find_handler("billing:charge", folder)(None) == 7
    assert find_handler("colorsys:rgb_to_hls", folder).__module__ == "colorsys"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("prise", r'handlers.py or among the entry points.*Did you mean "price"'),
        ("handlers:prise", r'has no function "prise". Did you mean "price"'),
        ("ratse:x", r'no module "ratse".*Did you mean "rates"'),
    ],
)
def test_a_miss_says_where_it_looked(bench, name, expected):
    write(bench.folder, handlers=HANDLERS, rates="")
    with pytest.raises(NotFound, match=expected):
        bench.open().check(bench.context(Handler(name)).graph)
    failed = bench.run(Handler(name))
    assert name in failed.failure.message and not failed.retry


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def (", "SyntaxError"),
        ("import absent_module", "absent_module"),
        ("raise SystemExit(3)", "SystemExit"),
    ],
)
def test_a_broken_module_is_located(bench, source, cause):
    with pytest.raises(InputError, match=f"handlers.py:2: cannot be imported: .*{cause}"):
        find_handler("x", write(bench.folder, handlers=f"\n{source}"))


def test_entry_points_of_installed_packages(bench):
    for name in ("acme", "zenith"):
        write(bench.folder / name, **{name: f"def ship(task): return {name!r}"})
        (bench.folder / name / "pyproject.toml").write_text(
            f'[build-system]\nbuild-backend = "hatchling.build"\nrequires = []\n'
            f'[project]\nname = "{name}"\nversion = "1"\n'
            f'[project.entry-points."liteproc.handlers"]\n'
            f'ship = "{name}:ship"\n"{name}.ship" = "{name}:ship"\n'
            f'[tool.hatch.build]\ninclude = ["{name}.py"]\n'
        )
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-build-isolation"]
    subprocess.run([*install, "--target", "site", "./acme", "./zenith"], cwd=bench.folder, check=True)
    sys.path.append(str(bench.folder / "site"))

    assert find_handler("acme.ship", str(bench.folder))(None) == "acme"
    with pytest.raises(InputError, match="acme and zenith each offer"):
        find_handler("ship", str(bench.folder))
    assert find_handler("ship", write(bench.folder / "own", handlers="def ship(task): return 1"))(None) == 1
