"""What SOURCE can be: the generated demo, a data set of the catalogue, or the user's own data."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

import fsspec
import pandas as pd
import yaml
from filelock import FileLock

from informer.data import Schema, Table
from informer.errors import InformerError
from informer.reading import read
from informer.settings import DataSettings
from pipeline.errors import PassingFault
from pipeline.project import Project
from pipeline.sources import demo
from pipeline.sources.files import read_cells, without_secrets


def slug(text: str) -> str:
    """Safe in paths, addresses and MLflow, in any script."""
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:40] or "data"


@dataclass(frozen=True)
class Source:
    project: Project
    address: str  # a catalogue name, an absolute path or an address
    entry: dict[str, Any] | None  # from the catalogue

    @classmethod
    def named(cls, project: Project, text: str) -> Self:
        """A relative path is taken from the project's folder."""
        catalogue = {"demo": {}} | yaml.safe_load(project.file("data/catalogue.yaml").read_bytes())
        for name, entry in catalogue.items():
            if name.lower() == text.lower():
                return cls(project, name, entry)
        return cls(
            project,
            text if "://" in text else str((project.root / Path(text).expanduser()).resolve()),
            None,
        )

    @property
    def shown(self) -> str:
        """Without secrets, and the same after the project's folder is moved."""
        return without_secrets(self.address).removeprefix(f"{self.project.root}{os.sep}")

    @property
    def dataset(self) -> str:
        stem = re.sub(r"(\.\w{2,7})?(\.gz|\.bz2|\.xz|\.zip)?$", "", PurePosixPath(self.shown).name)
        return slug(stem)

    def read(
        self, data: DataSettings, as_of: str | None = None, like: Schema | None = None
    ) -> Table:
        table = read(self.cells(data.encoding), data, like=like, as_of=as_of)
        generated = ("The demo data is generated, not measured.",) * (self.address == "demo")
        return replace(table, notes=generated + table.notes)

    def cells(self, encoding: str | None) -> pd.DataFrame:
        if self.entry is None:
            return read_cells(self.address, encoding)
        if self.address == "demo":
            return demo.generate()
        path = self._fetch(self.entry)
        if not (layout := self.entry.get("layout")):
            return read_cells(str(path))
        frame = pd.read_csv(path, header=None).rename(columns=layout["names"].format)
        times = pd.date_range(layout["start"], periods=len(frame), freq=layout["freq"], name="date")
        return frame.set_index(times)

    def _fetch(self, entry: dict[str, Any]) -> Path:
        path = self.project.root / "data" / (entry.get("file") or PurePosixPath(entry["url"]).name)
        self.project.state.mkdir(parents=True, exist_ok=True)
        with FileLock(self.project.state / "catalogue.lock"):
            if path.exists():
                _require_blob(path, entry["blob"], str(path))
            else:
                self._download(entry, path)
            if (self.project.root / ".dvc").exists() and not Path(f"{path}.dvc").exists():
                from pipeline.storage.workspace import track

                track(self.project, path)
        return path

    def _download(self, entry: dict[str, Any], path: Path) -> None:
        mirror = os.environ.get("INFORMER_DATA_MIRROR")
        address = f"{mirror.rstrip('/')}/{path.name}" if mirror else entry.get("url")
        remedies = (
            f"put the file at {path}, or set INFORMER_DATA_MIRROR to a folder or address that has "
            "it."
        )
        if address is None:
            raise InformerError(
                f"{self.address} has no stable address (see {entry['page']}); {remedies}"
            )
        path.parent.mkdir(exist_ok=True)
        part = path.with_name(f".{path.name}.part")
        options = (
            {"block_size": 0, "client_kwargs": {"trust_env": True}}
            if address.startswith("http")
            else {}
        )
        try:
            with fsspec.open(address, **options) as origin, part.open("wb") as copy:
                shutil.copyfileobj(origin, copy)
        except Exception as error:  # each file system raises errors of its own
            raise PassingFault(
                f"Could not fetch {without_secrets(address)} ({type(error).__name__}); {remedies}"
            ) from None
        else:
            _require_blob(part, entry["blob"], without_secrets(address))
            part.replace(path)
        finally:
            part.unlink(missing_ok=True)


def _require_blob(path: Path, expected: str, origin: str) -> None:
    content = path.read_bytes()
    found = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    if found != expected:
        raise InformerError(
            f"{origin} is not the published file (hash {found[:12]}, expected {expected[:12]}); "
            "replace it or, if you changed it on purpose, give its path as the source."
        )
