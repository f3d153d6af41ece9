"""Writes a table for people: CSV that is safe to open in a spreadsheet, or Parquet."""

from pathlib import Path

import pandas as pd

from informer.errors import InformerError

FORMULA = r"^([=+\-@\t\r])"


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    text = {
        str(name): frame[name].astype("str").str.replace(FORMULA, r"'\1", regex=True)
        for name in frame.select_dtypes(["str", "object"])
    }
    safe = frame.assign(**text).set_axis(
        frame.columns.str.replace(FORMULA, r"'\1", regex=True), axis=1
    )
    return safe.to_csv(index=False, lineterminator="\n")


def export(frame: pd.DataFrame, path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InformerError(f"--out must end in .csv or .parquet, unlike {path}.")
    write_whole(
        path,
        as_csv(frame).encode() if path.suffix.lower() == ".csv" else frame.to_parquet(index=False),
    )


def write_whole(path: Path, content: bytes) -> None:
    """A reader finds the old file or the new one, and never half of one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f".{path.name}.part")
    part.write_bytes(content)
    part.replace(path)
