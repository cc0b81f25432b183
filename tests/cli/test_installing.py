"""The package as users get it. Only liteproc is installed afresh, beside this Python's libraries."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
OFFLINE = "--no-deps", "--no-index", "--no-build-isolation"


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    for name in "core", "cli", "processes":
        shutil.copytree(ROOT / name, folder / name)
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(source):
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    git = "git", "-C", source, "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for words in ["init"], ["add", "."], ["commit", "--no-verify", "--no-gpg-sign", "-m", "All"]:
        call(*git, *words)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_a_fresh_install_runs_the_order(space, source, tmp_path, package):
    prefix = tmp_path / "venv"
    venv.create(prefix, symlinks=True)
    site = next(prefix.glob("lib/*/site-packages"))
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    pip = prefix / "bin/python", *PIP[1:]
    call(*pip, "install", *OFFLINE, "--no-compile", "--ignore-installed", package(source), env=space.env)
    shutil.rmtree(source)
    assert {path.name for path in site.glob("*") if not path.suffix} == {"liteproc", "liteproc_cli"}
    liteproc, place = prefix / "bin/liteproc", {"cwd": space.folder, "env": space.env}
    call(liteproc, "init", **place)
    told = call(liteproc, "run", "orderProcess", "--vars", "processes/order.vars.json", **place)
    assert told.startswith("orderProcess completed")
    assert (site / "liteproc/stores/postgres/tables.sql").exists()
