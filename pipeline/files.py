"""Reads a file, a folder of files or an address into a DataFrame of cells, as yet uninterpreted."""

import csv
import io
import re
import zipfile
import zlib
from itertools import islice
from pathlib import PurePosixPath

import charset_normalizer
import clevercsv
import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from informer import InformerError
from informer.dates import MONTH_NAME
from informer.grid import MAX_CELLS
from informer.reading import MAX_COLUMNS, loose, tidy
from informer.stamps import TIME_NAME
from pipeline.errors import PassingFault

MAX_BYTES = 2 << 30  # stored or decompressed
HEAD_ROWS = 40  # the header is among the first this many
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # a few column names are too little to tell others apart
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
                _require_small(raw.write(chunk) and raw.tell(), shown)
        system.invalidate_cache()
        if system.size(path) != size:
            raise PassingFault(f"{shown} is still being written; try again when it is complete.")
        raw.seek(0)
        if _kind(shown) in (".parquet", ".pq"):
            return _parquet(raw, shown)
        return (
            _sheet(raw, shown)
            if _kind(shown) in SPREADSHEETS
            else _text(raw.getvalue(), shown, encoding)
        )
    except DAMAGE as error:
        raise InformerError(
            f"{shown} is damaged or cut short ({error}); export it again."
        ) from None


def _parquet(raw: io.BytesIO, shown: str) -> pd.DataFrame:
    facts = pyarrow.parquet.read_metadata(raw)
    if facts.num_rows * facts.num_columns > MAX_CELLS:
        raise InformerError(f"{shown} holds more than the limit of {MAX_CELLS:,} values.")
    return pd.read_parquet(raw)


def _sheet(raw: io.BytesIO, shown: str) -> pd.DataFrame:
    """The workbook's largest sheet."""
    from python_calamine import CalamineError

    if zipfile.is_zipfile(raw):
        _require_small(sum(part.file_size for part in zipfile.ZipFile(raw).infolist()), shown)
    try:
        sheets = pd.read_excel(
            raw, None, header=None, engine="calamine", keep_default_na=False, na_values=[""]
        )
    except CalamineError as error:
        raise ValueError(error) from None
    grid = max(sheets.values(), key=lambda sheet: sheet.size)
    head = grid.head(HEAD_ROWS).astype(object).fillna("").astype(str).to_numpy().tolist()
    first, names = _header(head, shown)
    body = grid.iloc[first:].set_axis(names, axis=1).infer_objects()
    return body.set_axis(body.index + 1)


def _text(raw: bytes, shown: str, encoding: str | None) -> pd.DataFrame:
    text = str(
        charset_normalizer.from_bytes(
            raw, threshold=9, cp_isolation=[encoding] if encoding else ENCODINGS
        ).best()
        or ""
    )
    lines = io.StringIO(text[: 1 << 23], newline=None).readlines()[:HEAD_ROWS]
    sample = "".join(line[:400].rstrip("\n") + "\n" for line in lines)
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|") if sample.strip() else None
    separator = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=separator)
    head = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    first, names = _header([row for row, _ in head], shown)
    skipped = head[first - 1][1] if first else 0
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}\x1a"):
            ragged.append(row)
        return "error" if ragged else "skip"

    sample_row = next((row for row, _ in head[first:] if any(row)), names)
    spare = "".join(sample_row[len(names) :] + head[first - 1][0][len(sample_row) :]).strip()
    keys = [
        str(i) for i in range(len(names if spare else sample_row))
    ]  # either may end in a separator
    names = names[: len(keys)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=1 << 24, skip_rows=skipped, column_names=keys
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row = ragged[0]
        raise InformerError(
            f"Line {row.number} of {shown} has {row.actual_columns} fields where the header has "
            f"{row.expected_columns} ({row.text[:60]!r}); if the file was cut off, export it "
            "again, "
            "and otherwise correct or remove the line."
        ) from None
    frame: pd.DataFrame = table.to_pandas().iloc[:, : len(names)].set_axis(names, axis=1)
    frame.index += skipped + 1
    frame.attrs["separator"] = separator
    repeated_header = (frame.iloc[:, 0] == names[0]) & (frame.iloc[:, -1] == names[-1])
    return frame[~repeated_header] if repeated_header.any() else frame


def _header(rows: list[list[str]], shown: str) -> tuple[int, list[str]]:
    """Where the data starts, and the column names. Titles and notes above the header are skipped.

    The header is the fullest row above the first row of figures.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InformerError(
            f"{shown} is empty, or is not text in UTF-8, UTF-16 or Windows-1252; data.encoding "
            "names another."
        )
    if max(map(len, rows)) > MAX_COLUMNS:
        raise InformerError(f"{shown} has more than the limit of {MAX_COLUMNS:,} columns.")
    usual = sorted(filled)[3 * len(filled) // 4]
    full = [i for i, count in enumerate(filled) if count >= max(min(usual, 2), usual / 2, 1)]
    anchor = next((i for i, cell in enumerate(rows[full[-1]]) if _figure(cell)), 0)
    start = next((i for i in full if any(map(_figure, rows[i][anchor : anchor + 1]))), full[0] + 1)
    if start == full[0]:
        return start, [f"column_{i + 1}" for i in range(len(rows[start]))]

    def likeness(i: int) -> tuple[int, bool, int]:
        """Of two that are as full, the lower may be units, and in a narrow file the upper a note."""
        return (
            filled[i],
            bool(TIME_NAME.search("".join(rows[i][anchor : anchor + 1]))),
            i if usual <= 2 else -i,
        )

    line = max((i for i in full if i < start), key=likeness)
    return line + 1, [name.strip() or f"column_{i + 1}" for i, name in enumerate(rows[line])]


def _figure(cell: str) -> bool:
    """A number or a date."""
    date = rf".*\d\d[-/.]\d+[-/.]\d\d.*|[\d -]*{MONTH_NAME}[\d\s,:-]{{3,}}"
    return bool(re.fullmatch(rf"[-+$€£]?\d[\d\s.,:/TZQWMeE+%-]*|{date}", cell.strip()))
