"""Fetches a file, a folder of files or an address, within the limit on size."""

import io
import re
import zipfile
import zlib
from pathlib import PurePosixPath

import clevercsv
import fsspec
import pandas as pd
import pyarrow as pa

from informer.errors import InformerError
from informer.reading import loose, tidy
from pipeline.errors import PassingFault
from pipeline.sources import formats

MAX_BYTES = 2 << 30  # stored or decompressed
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (".csv", ".tsv", ".txt", ".parquet", ".pq", *SPREADSHEETS)
DAMAGE = (EOFError, zlib.error, zipfile.BadZipFile, pa.ArrowException, clevercsv.Error, ValueError)


def without_secrets(address: str) -> str:
    """An address fit for logs: no user, password or query."""
    return re.sub(r"(?<=://)[^/]*@|\?.*", "", address) if "://" in address else address


def read_cells(address: str, encoding: str | None = None) -> pd.DataFrame:
    """Rows are indexed by their line in the file, so that a message can point to one."""
    shown = without_secrets(address)
    try:
        system, path = fsspec.url_to_fs(address)
        if address.startswith("http") or not system.isdir(path):
            return _read_file(system, path, shown, encoding)
        listing = system.find(path, detail=True)
        names = [
            name
            for name in sorted(listing)
            if _kind(name) in TABLES and not _hidden(name[len(path) :])
        ]
        _require_small(sum(listing[name]["size"] for name in names), shown)
        if not names:
            raise InformerError(f"The folder {shown} holds no CSV, Parquet or Excel file.")
        return _joined({name: _read_file(system, name, name, encoding) for name in names})
    except FileNotFoundError:
        error = PassingFault if "://" in address else InformerError
        raise error(
            f"{shown} was not found; check the path, or name a catalogue data set."
        ) from None
    except (ImportError, ValueError) as error:
        raise InformerError(f"Cannot open {shown}: {error}") from None


def _kind(name: str) -> str:
    return PurePosixPath(re.sub(r"\.(gz|bz2|xz|zip)$", "", name.lower())).suffix


def _hidden(name: str) -> bool:
    return bool(re.search(r"(^|/)[.~_]", name))


def _require_small(size: int, shown: str) -> None:
    if size > MAX_BYTES:
        raise InformerError(
            f"{shown} is larger than the limit of {MAX_BYTES >> 20:,} MiB, stored or decompressed; "
            "use a shorter history or fewer columns."
        )


def _joined(drops: dict[str, pd.DataFrame]) -> pd.DataFrame:
    spelling: dict[str, str] = {}
    for path, frame in drops.items():
        renamed = frame.rename(columns=lambda name: spelling.setdefault(loose(name), name))
        drops[path] = tidy(renamed) if len(frame) else renamed
    joined = pd.concat(drops.values(), ignore_index=True)
    newest = list(drops)[-1]
    if lost := [name for name in list(drops.values())[-2:][0] if name not in drops[newest]]:
        raise InformerError(
            f"{newest} has lost the column {lost[0]!r}, which the file before it has."
        )
    joined.attrs = drops[newest].attrs
    return joined


def _read_file(
    system: fsspec.AbstractFileSystem, path: str, shown: str, encoding: str | None
) -> pd.DataFrame:
    size = system.size(path)
    _require_small(size or 0, shown)
    compression = fsspec.utils.infer_compression(shown)
    try:
        with system.open(
            path, compression=compression, block_size=0 if "://" in path else None
        ) as file:
            raw = io.BytesIO()
            while chunk := file.read(1 << 24):
                raw.write(chunk)
                _require_small(raw.tell(), shown)
        system.invalidate_cache()
        if system.size(path) != size:
            raise PassingFault(f"{shown} is still being written; try again when it is complete.")
        raw.seek(0)
        if _kind(shown) in (".parquet", ".pq"):
            return formats.from_parquet(raw, shown)
        if _kind(shown) not in SPREADSHEETS:
            return formats.from_text(raw.getvalue(), shown, encoding)
        if zipfile.is_zipfile(raw):
            _require_small(sum(part.file_size for part in zipfile.ZipFile(raw).infolist()), shown)
        return formats.from_workbook(raw, shown)
    except DAMAGE as error:
        raise InformerError(
            f"{shown} is damaged or cut short ({error}); export it again."
        ) from None
