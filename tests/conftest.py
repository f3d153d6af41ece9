import os
import shutil
from pathlib import Path

import pytest
import torch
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


@pytest.fixture(scope="session")
def three_nights(tmp_path_factory):
    """Built once by real nights. Version 1 is poor and served, 2 is good and serves, 3 is poor."""
    from filelock import FileLock

    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if os.environ.get("PYTEST_XDIST_WORKER") else shared
    with FileLock(shared / "nights.lock"):
        if not (shared / "nights").exists():
            folder = Folder.create(shared / "building")
            for night, poor in (("2024-03-10", True), ("2024-03-11", False), ("2024-03-12", True)):
                folder.run("run", "--as-of", night, *Folder.POOR * poor)
            folder.root.rename(shared / "nights")
    return shared / "nights"


@pytest.fixture
def project(three_nights, tmp_path, monkeypatch):
    """A private copy of `three_nights`."""
    return Folder(Path(shutil.copytree(three_nights, tmp_path / "project"))).enter(monkeypatch)
