"""Keeps the pretrained model's forecasts, so that it never forecasts the same window twice.

A forecast follows from the weights and the window's values alone, and is found by a hash of those.
The file lies in the folder INFORMER_CACHE or, without that, lasts as long as the process.
"""

import hashlib
import os
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from informer.data import Values
from informer.errors import InformerError

MOST_BYTES = 1 << 28  # beyond these, the forecasts that were used longest ago go
WAIT_SECONDS = 60  # for another process that is writing
FORGET_OLDEST = """
    DELETE FROM forecasts WHERE rowid IN (
        SELECT id FROM (
            SELECT rowid AS id, SUM(LENGTH(quantiles)) OVER (ORDER BY rowid DESC) AS total
            FROM forecasts
        ) WHERE total > ?
    )
"""


def key_of(model: str, window: Values) -> bytes:
    return hashlib.sha256(f"{model} {window.shape}".encode() + window.tobytes()).digest()


def kept_or_made(keys: Sequence[bytes], make: Callable[[list[int]], list[Values]]) -> list[Values]:
    """A flat array for each key. `make` is given the places of those that are not kept."""
    with _database() as database:
        database.execute("CREATE TABLE IF NOT EXISTS forecasts (key BLOB UNIQUE, quantiles BLOB)")
        query = "SELECT key, quantiles FROM forecasts WHERE key = ?"
        found = dict(row for key in keys for row in database.execute(query, [key]).fetchall())
        if missing := [place for place, key in enumerate(keys) if key not in found]:
            for place, quantiles in zip(missing, make(missing), strict=True):
                found[keys[place]] = quantiles.astype(np.float32).tobytes()
        with database:  # writing a row again makes it the newest
            database.executemany("REPLACE INTO forecasts VALUES (?, ?)", found.items())
            database.execute(FORGET_OLDEST, [MOST_BYTES])
    return [np.frombuffer(found[key], np.float32) for key in keys]


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = Path(os.environ.get("INFORMER_CACHE") or _scratch().name, "pretrained.db")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, WAIT_SECONDS)) as database:
            yield database
    except sqlite3.DatabaseError as error:
        raise InformerError(
            f"{path} cannot be used ({error}); delete it, or let this user write to its folder."
        ) from error


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="informer-")
