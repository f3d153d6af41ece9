"""Issued forecasts: MODEL/ORIGIN/r0001.parquet, in a folder or an object store, never overwritten."""

import io
from dataclasses import dataclass
from pathlib import PurePosixPath

import fsspec
import pandas as pd

from pipeline.project import Project
from pipeline.storage.locks import model_lock

STAMP = ["model", "version", "snapshot", "origin", "revision"]


@dataclass(frozen=True)
class Issued:
    address: str
    frame: pd.DataFrame


class ForecastStore:
    def __init__(self, project: Project, name: str) -> None:
        self.project, self.name = project, name
        self.system, self.folder = fsspec.url_to_fs(
            f"{project.forecasts}/{name}", use_listings_cache=False
        )

    def _origin_folder(self, origin: pd.Timestamp) -> str:
        """Names sort by time. They are in UTC if the data has a zone, as a wall clock repeats an hour."""
        utc = origin.tz_convert("UTC") if origin.tz else origin
        fraction = f".{utc:%f}" if utc.microsecond else ""
        return f"{self.folder}/{utc:%Y%m%dT%H%M%S}{fraction}{'Z' if origin.tz else ''}"

    def _read(self, path: str) -> Issued:
        address = f"{self.project.forecasts}/{self.name}{path.removeprefix(self.folder)}"
        return Issued(address, pd.read_parquet(io.BytesIO(self.system.cat(path))))

    def _paths(self, folder: str) -> list[str]:
        return sorted(path for path in self.system.find(folder) if path.endswith(".parquet"))

    def latest(self, origin: pd.Timestamp) -> Issued | None:
        paths = self._paths(self._origin_folder(origin))
        return self._read(paths[-1]) if paths else None

    def history(self, most: int, until: pd.Timestamp) -> list[Issued]:
        """The latest revision for each of the newest origins up to `until`, oldest first."""
        newest = {str(PurePosixPath(path).parent): path for path in self._paths(self.folder)}
        paths = [path for folder, path in newest.items() if folder <= self._origin_folder(until)]
        return [self._read(path) for path in paths[-most:]]

    def current(self, origin: pd.Timestamp, version: int, snapshot: str) -> Issued | None:
        """The latest revision, if this very model made it from this very data."""
        latest = self.latest(origin)
        made_from = latest and (latest.frame["version"][0], latest.frame["snapshot"][0])
        return latest if made_from == (version, snapshot) else None

    def issue(
        self, frame: pd.DataFrame, origin: pd.Timestamp, version: int, snapshot: str
    ) -> Issued:
        with model_lock(self.project, self.name):
            if current := self.current(origin, version, snapshot):
                return current
            folder, before = self._origin_folder(origin), self.latest(origin)
            revision = int(before.frame["revision"][0]) + 1 if before else 1
            stamped = frame.assign(
                model=self.name,
                version=version,
                snapshot=snapshot,
                origin=origin,
                revision=revision,
            )
            # Readers of a folder of Parquet files skip names that start with a dot.
            self.system.makedirs(folder, exist_ok=True)
            self.system.pipe(f"{folder}/.part", stamped.to_parquet(index=False))
            self.system.mv(f"{folder}/.part", path := f"{folder}/r{revision:04}.parquet")
            return Issued(self._read(path).address, stamped)
