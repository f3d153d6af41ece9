"""From a file's bytes to a DataFrame of cells, as yet uninterpreted. Rows keep their line numbers."""

import csv
import io
import re
from itertools import islice

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError

from informer.errors import InformerError
from informer.reading import MAX_CELLS, MAX_COLUMNS, MONTH_NAME, TIME_NAME

HEAD_ROWS = 40  # the header is among the first this many
SHAPE_ROWS, LEAST_SHAPE_ROWS = 500, 20  # how many show how a column's numbers are written
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # a few column names are too little to tell others apart


def _require_few(cells: int, shown: str) -> None:
    if cells > MAX_CELLS:
        raise InformerError(f"{shown} holds more than the limit of {MAX_CELLS:,} values.")


def from_parquet(raw: io.BytesIO, shown: str) -> pd.DataFrame:
    facts = pyarrow.parquet.read_metadata(raw)
    _require_few(facts.num_rows * facts.num_columns, shown)
    return pd.read_parquet(raw)


def from_workbook(raw: io.BytesIO, shown: str) -> pd.DataFrame:
    """The workbook's largest sheet."""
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


def from_text(raw: bytes, shown: str, encoding: str | None) -> pd.DataFrame:
    allowed = [encoding] if encoding else ENCODINGS
    text = str(charset_normalizer.from_bytes(raw, threshold=9, cp_isolation=allowed).best() or "")
    lines = io.StringIO(text[: 1 << 23], newline=None).readlines()[:HEAD_ROWS]
    sample = "".join(line[:400].rstrip("\n") + "\n" for line in lines)
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=",;\t|") if sample.strip() else None
    separator = (dialect and dialect.delimiter) or ","
    reader = csv.reader(lines, delimiter=separator)
    head = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    first, names = _header([row for row, _ in head], shown)
    skipped = head[first - 1][1] if first else 0
    _require_few(text.count("\n") * len(names), shown)
    # The header or the rows may end in a separator that the other lacks.
    example = next((row for row, _ in head[first:] if any(row)), names)
    surplus = "".join(example[len(names) :] + head[first - 1][0][len(example) :]).strip()
    width = len(names if surplus else example)
    names = names[:width]
    frame = (
        _cells(text, separator, skipped, width, shown).iloc[:, : len(names)].set_axis(names, axis=1)
    )
    frame.attrs["separator"] = separator
    if not text.endswith(("\n", "\r")) and _ends_in_a_cut_number(frame.iloc[:, -1]):
        frame.attrs["notes"] = [
            f"Set aside {frame.iloc[-1, -1]!r} in column {names[-1]!r}, line {frame.index[-1]} of "
            f"{shown}, where the file seems to be cut off."
        ]
        frame.iloc[-1, -1] = None
    repeated_header = (frame.iloc[:, 0] == names[0]) & (frame.iloc[:, -1] == names[-1])
    return frame[~repeated_header] if repeated_header.any() else frame


def _ends_in_a_cut_number(column: pd.Series) -> bool:
    """Whether the last cell is written like the start of those above it, and like none in full."""
    shapes = column.tail(SHAPE_ROWS).str.replace(r"\d", "9", regex=True).str.removeprefix("-")
    above = shapes.iloc[:-1].dropna()
    if len(above) < LEAST_SHAPE_ROWS or pd.isna(last := shapes.iloc[-1]):
        return False
    numeric = re.fullmatch(r"[9.,eE+-]*", last)
    return bool(numeric and not (above == last).any() and above.str.startswith(last).any())


def _cells(text: str, separator: str, skipped: int, width: int, shown: str) -> pd.DataFrame:
    keys = [str(i) for i in range(width)]
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}\x1a"):
            ragged.append(row)
        return "error" if ragged else "skip"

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
            "again, and otherwise correct or remove the line."
        ) from None
    frame: pd.DataFrame = table.to_pandas()
    return frame.set_axis(frame.index + skipped + 1)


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
