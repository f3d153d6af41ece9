import os
import shutil
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from hypothesis import settings

from tests.projects import Folder

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# Tests run side by side, and must not touch a registry or a store that the developer has set.
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"
for name in list(os.environ):
    if (
        name.startswith(("MLFLOW_TRACKING", "INFORMER_", "AIRFLOW"))
        and name != "INFORMER_DATA_MIRROR"
    ):
        del os.environ[name]


@pytest.fixture(scope="session")
def mirror():
    folder = os.environ.get("INFORMER_DATA_MIRROR")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real data: set INFORMER_DATA_MIRROR to a folder that has it")
    return Path(folder)


@pytest.fixture
def empty(tmp_path, monkeypatch):
    """A new project with load.csv as its source, and a very small training budget."""
    return Folder.create(tmp_path / "project").enter(monkeypatch)


@pytest.fixture
def quick(empty):
    """As `empty`, with a method that takes no time, and nights to come after the source's end."""
    empty.set({"model.preset": "ridge"})
    empty.export(days=60)
    return empty


def built_once(tmp_path_factory, build):
    """A project that all of pytest's workers share, and only copy."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared
    root = shared / build.__name__
    with FileLock(f"{root}.lock"):
        if not root.exists():
            folder = Folder.create(shared / f"building_{build.__name__}")
            build(folder)
            folder.root.rename(root)
    return root


@pytest.fixture(scope="session")
def first_night(tmp_path_factory):
    def ridge(folder):
        folder.set({"model.preset": "ridge"})
        folder.export(days=60)
        folder.run("run")

    return built_once(tmp_path_factory, ridge)


@pytest.fixture
def served(first_night, tmp_path, monkeypatch):
    """As `quick`, after its first night."""
    return Folder(Path(shutil.copytree(first_night, tmp_path / "project"))).enter(monkeypatch)


@pytest.fixture(scope="session")
def three_nights(tmp_path_factory):
    """Made by real nights. Version 1 is poor and served, 2 is good and serves, 3 is poor."""

    def nights(folder):
        for day, sets in ((10, Folder.POOR), (11, ()), (12, Folder.POOR)):
            folder.run("run", "--as-of", f"2024-03-{day}", *sets)

    return built_once(tmp_path_factory, nights)


@pytest.fixture
def project(three_nights, tmp_path, monkeypatch):
    """A private copy of `three_nights`."""
    return Folder(Path(shutil.copytree(three_nights, tmp_path / "project"))).enter(monkeypatch)
