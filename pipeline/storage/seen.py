"""The rows that a job last trained or forecast on, as a hash for each stamp.

They tell a source that has grown from one that has shrunk or has been rewritten.
"""

import io

import numpy as np
import pandas as pd

from informer.data import Table
from pipeline.project import Project
from pipeline.storage import documents

MOST_STAMPS = 500_000


def hashes_of(table: Table) -> pd.Series:
    """By the data's wall clock, for the stamps at which some series has a value."""
    schema = table.schema
    measured = pd.DataFrame(table.values[:, : len(schema.targets + schema.past)], copy=False)
    of_ids = pd.util.hash_array(np.array(table.ids, object))[table.group_of_row]
    of_rows = pd.util.hash_pandas_object(measured, index=False).to_numpy()
    hashes = pd.Series(pd.util.hash_array(of_rows ^ of_ids), table.times.tz_localize(None))
    return hashes[table.has_target].groupby(level=0).sum().iloc[-MOST_STAMPS:]


def _address(project: Project, name: str) -> str:
    return f"{project.store}/attempts/{name}/seen.parquet"


def load(project: Project, name: str) -> pd.Series | None:
    content = documents.read(_address(project, name))
    return pd.read_parquet(io.BytesIO(content))["hash"] if content else None


def save(project: Project, name: str, hashes: pd.Series) -> None:
    documents.write(_address(project, name), hashes.to_frame("hash").to_parquet())
