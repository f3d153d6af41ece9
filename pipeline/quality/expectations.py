"""Holds a table to the rules, with Great Expectations. This is the only module that speaks to it.

GX passes NaN in a range, infinity as a value, and gaps in rising stamps, and it takes milliseconds
for each column. So it is given two small tables: the rows' times, and each series' measurements.
"""

import html
import json
import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations import (
    ExpectColumnValuesToBeBetween,
    ExpectColumnValuesToNotBeNull,
    ExpectCompoundColumnsToBeUnique,
    ExpectTableColumnsToMatchSet,
    ExpectTableRowCountToBeBetween,
)
from great_expectations.expectations.metadata_types import FailureSeverity
from great_expectations.render.renderer import ValidationResultsPageRenderer
from great_expectations.render.view import DefaultJinjaPageView

from informer.data import Split, Table, ranges, rows_needed
from informer.errors import InformerError, listed
from informer.reading import describe_input, implausible_inputs
from pipeline.quality.rules import ACCEPTABLE, RULES, Expected, Rule, end_of_history, measure

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    rule: str
    outcome: str  # passed, warning, accepted or failed
    message: str


def validate(
    table: Table,
    pred_len: int,
    expected: Expected,
    folder: Path | None = None,
    *,
    training: bool = True,
) -> list[Finding]:
    """Every rule's finding. With `folder`, they are written there too, with GX's Data Docs."""
    logging.getLogger("great_expectations").setLevel(logging.ERROR)
    inputs = [describe_input(table, each) for each in implausible_inputs(table, pred_len)]
    table = table.history()
    if training or table.lengths.max() >= rows_needed(pred_len):
        old_ends = Split.by_horizon(table, pred_len, gate=True).train.ends
    else:
        old_ends = table.ends - table.lengths // 5
    facts = measure(table, old_ends, expected)
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas("snapshot")

    def check(name: str, frame: pd.DataFrame, expectations: list[Any]) -> Any:
        batch = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        return batch.get_batch({"dataframe": frame}).validate(
            gx.ExpectationSuite(name, expectations=expectations)
        )

    least_rows = rows_needed(pred_len) if training else 1
    results = {
        "rows": check("rows", _time_axis(table), _row_expectations(least_rows)),
        "columns": check(
            "columns",
            pd.DataFrame(columns=_as_text(table.schema.columns)),
            [_column_expectation(_as_text(expected.sizes or table.schema.targets))],
        ),
        "series": check("series", facts, [_series_expectation(rule) for rule in RULES]),
    }
    if table.schema.future:
        counted = pd.DataFrame({"implausible": [len(inputs)]})
        results["inputs"] = check("inputs", counted, [_inputs_expectation()])
    newest = end_of_history(table, old_ends).tz_localize(None)
    accepted = {rule for rule, until in expected.accepted.items() if pd.Timestamp(until) > newest}
    findings = sorted(
        (
            _finding(result, _details(result, table, facts, expected, inputs), accepted)
            for suite in results.values()
            for result in suite.results
        ),
        key=lambda finding: finding.rule,
    )
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "checks.json").write_text(
            json.dumps([asdict(finding) for finding in findings], indent=1)
        )
        for name, suite in results.items():
            page = DefaultJinjaPageView().render(ValidationResultsPageRenderer().render(suite))
            (folder / f"{name}.html").write_text(page, "utf-8")
    return findings


def print_warnings(findings: list[Finding]) -> None:
    for finding in findings:
        if finding.outcome in ("warning", "accepted"):
            logger.info(f"{finding.outcome.capitalize()}: {finding.message}")


def require_passed(findings: list[Finding]) -> None:
    if failed := [finding for finding in findings if finding.outcome == "failed"]:
        remedy = "Correct the data"
        if all(finding.rule in ACCEPTABLE for finding in failed):
            remedy += " or, if the change is real, record that with `informer run --accept REASON`"
        raise InformerError(
            " ".join(["Validation failed.", *(finding.message for finding in failed), f"{remedy}."])
        )


def _as_text(names: Iterable[str]) -> list[str]:
    """GX's pages take names as HTML, and as templates."""
    return [html.escape(name).replace("$", "&#36;") for name in names]


def _time_axis(table: Table) -> pd.DataFrame:
    """Series with the very same stamps, as most of a long table's have, are checked as one."""
    stamps = table.times.to_numpy("M8[us]")
    repeated = pd.Series([stamps[rows].tobytes() for rows in table.spans()]).duplicated()
    kept = ranges(table.starts[:-1], np.where(repeated, 0, table.ends))
    series, clock = table.group_of_row[kept], table.schema.clock
    steps = pd.Series(stamps[kept].astype(np.int64)).groupby(series).diff() / 1e6 / clock.seconds
    longest = np.inf if clock.open_share < 1 else 1  # over a night or a weekend
    step = steps.where(~steps.between(1, longest), 1)
    return pd.DataFrame({"series": series, "time": table.times[kept], "step": step})


def _row_expectations(least_rows: int) -> list[Any]:
    return [
        ExpectTableRowCountToBeBetween(
            min_value=least_rows,
            meta={"rule": "rows", "says": f"there must be at least {least_rows} rows"},
        ),
        ExpectColumnValuesToNotBeNull(
            column="time", meta={"rule": "time", "says": "every row must have a time"}
        ),
        ExpectCompoundColumnsToBeUnique(
            column_list=["series", "time"],
            meta={"rule": "unique", "says": "no series may have a time twice"},
        ),
        # Months differ in length, and a clock change moves a two-hour step by half.
        ExpectColumnValuesToBeBetween(
            column="step",
            min_value=0.5,
            max_value=1.5,
            meta={"rule": "step", "says": "time must rise one step at a time"},
        ),
    ]


def _column_expectation(columns: list[str]) -> Any:
    meta = {
        "rule": "schema",
        "says": "every column that the champion reads, if there is one, must be present",
    }
    return ExpectTableColumnsToMatchSet(column_set=columns, exact_match=False, meta=meta)


def _series_expectation(rule: Rule) -> Any:
    return ExpectColumnValuesToBeBetween(
        column=rule.name,
        max_value=0,
        mostly=rule.mostly,
        severity=FailureSeverity.CRITICAL if rule.stops else FailureSeverity.WARNING,
        description=f"{rule.says.capitalize()}.",
        meta={"rule": rule.name, "says": rule.says},
    )


def _inputs_expectation() -> Any:
    says = "known-future inputs must be in the units of their history"
    return ExpectColumnValuesToBeBetween(
        column="implausible",
        max_value=0,
        description=f"{says.capitalize()}.",
        meta={"rule": "inputs", "says": says},
    )


def _details(
    result: Any, table: Table, facts: pd.DataFrame, expected: Expected, inputs: list[str]
) -> str:
    """What broke the rule, and where."""
    rule = result.expectation_config.meta["rule"]
    if result.success:
        return ""
    if rule == "inputs":
        return listed(inputs)
    if rule == "schema":
        missing = [name for name in expected.sizes if name not in table.schema.columns]
        return f"missing {listed(map(repr, missing))}"
    if rule not in facts:
        return ""
    broken, show = facts[facts[rule] > 0], table.schema.clock.show
    first = table.times[broken[f"{rule}_first"]].min()
    last = table.times[broken[f"{rule}_last"]].max()
    return (
        f"column {listed(map(repr, broken['series']))}, {broken[rule].max():,} rows from "
        f"{show(first)} to {show(last)}"
    )


def _finding(result: Any, details: str, accepted: set[str]) -> Finding:
    config = result.expectation_config
    rule = config.meta["rule"]
    if result.success:
        outcome = "passed"
    elif config.severity == "warning":
        outcome = "warning"
    else:
        outcome = "accepted" if rule in accepted else "failed"
    message = f"Rule '{rule}' ({config.meta['says']})"
    return Finding(rule, outcome, f"{message}: {details}." if details else f"{message}.")
