"""A project folder, and where its state lives. Only locations and credentials come from the environment."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from informer.errors import InformerError
from pipeline.params import Params

PACKAGE = Path(__file__).parent
# A wheel carries the checkout's own project files, in pipeline/template.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").exists() else PACKAGE.parent
PROJECT_FILES = (
    *("params.yaml", "dvc.yaml", "data/catalogue.yaml", "dags/nightly.py"),
    *(".dvc/config", ".dvc/.gitignore", ".dvcignore", ".gitignore"),
)


@dataclass(frozen=True)
class Project:
    root: Path
    state: Path  # everything that belongs to this machine
    tracking_uri: str
    store: str  # the DVC remote for the nights' snapshots, apart from the one for `dvc push`
    forecasts: str
    jobs: str  # the folder of their definitions
    lock_uri: str | None

    @classmethod
    def find(cls) -> Self:
        """The project around the current folder. Outside one, the folder itself, with default settings."""
        here = Path.cwd()
        around = (
            folder for folder in (here, *here.parents) if (folder / "data/catalogue.yaml").exists()
        )
        # `dvc exp run --temp` runs in a copy, and names the original in DVC_ROOT.
        given = os.environ.get("DVC_ROOT")
        root = Path(given or next(around, here)).resolve()
        if str(root) not in sys.path:  # so that model.preset can name a module of the project
            sys.path.append(str(root))
        state = Path(os.environ.get("INFORMER_STATE") or root / "state").resolve()
        os.environ["INFORMER_CACHE"] = str(state / "cache")  # for a pretrained model's forecasts
        store = os.environ.get("INFORMER_STORE")
        return cls(
            root,
            state,
            os.environ.get("MLFLOW_TRACKING_URI") or embedded_store(state),
            _address(store or str(state / "store")),
            _address(os.environ.get("INFORMER_FORECASTS") or str(root / "forecasts")),
            # Workers that share a store may share no disk.
            f"{_address(store)}/jobs" if store else str(root / "jobs"),
            os.environ.get("INFORMER_LOCK_URI") or None,
        )

    def apart(self, state: Path) -> "Project":
        """The same data and settings, with a registry and forecasts of its own."""
        return Project(
            self.root,
            state,
            embedded_store(state),
            str(state / "store"),
            str(state / "forecasts"),
            str(state / "jobs"),
            None,
        )

    @property
    def has_registry(self) -> bool:
        """A file store is made when it is first opened, which a mere question should not do."""
        return (
            self.tracking_uri != embedded_store(self.state) or (self.state / "mlflow.db").exists()
        )

    def file(self, name: str) -> Path:
        return self.root / name if (self.root / name).exists() else TEMPLATE / name

    def params(self) -> Params:
        return Params.load(self.file("params.yaml"))


def embedded_store(state: Path) -> str:
    return f"sqlite:///{state / 'mlflow.db'}"


def _address(location: str) -> str:
    return location.rstrip("/") if "://" in location else str(Path(location).resolve())


def create(folder: Path) -> None:
    if taken := [name for name in PROJECT_FILES[:4] if (folder / name).exists()]:
        raise InformerError(f"{folder / taken[0]} already exists; choose another folder.")
    for name in PROJECT_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("ignore"):  # the user's own rules stay
            with (folder / name).open("a") as rules:
                separator = "\n" if rules.tell() else ""
                rules.write(separator + (TEMPLATE / name).read_text())
        elif not (folder / name).exists():
            shutil.copyfile(TEMPLATE / name, folder / name)
    if not shutil.which("git"):
        (folder / ".dvc/config.local").write_text("[core]\n    no_scm = true\n")
    elif not (folder / ".git").exists():
        subprocess.run(["git", "init", "--quiet", folder], check=True)
