from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from informer import InformerError
from informer.reading import implausible_inputs, read, require_plausible_inputs
from informer.settings import DataSettings
from pipeline.quality.expectations import require_passed, validate
from pipeline.quality.rules import Expected, typical_sizes
from tests.data import hourly

ROWS = 3000


def outcomes(frame, expected=None):
    findings = validate(read(frame, DataSettings()), 24, expected or Expected())
    return {finding.rule: finding.outcome for finding in findings if finding.outcome != "passed"}


def changed(columns, last, change, frame=None):
    frame = hourly(ROWS) if frame is None else frame.copy()
    frame.loc[ROWS - last :, columns] = change(frame.loc[ROWS - last :, columns])
    return frame


def test_one_row_in_other_units_is_seen_across_blocks_of_columns(monkeypatch):
    monkeypatch.setattr("informer.data.table.BLOCK_CELLS", 1)
    assert outcomes(changed(["load", "temp"], 1, lambda v: v * 1000))["units"] == "failed"
    assert "units" not in outcomes(changed("load", 1, lambda v: v * 1000))


def test_a_broken_time_axis_is_found_in_one_series_among_equal_ones():
    table = read(pd.concat(hourly(200, i).assign(id=f"s{i}") for i in range(3)), DataSettings())
    rows = np.arange(600)
    rows[450] = 449
    findings = validate(replace(table, times=table.times[rows]), 24, Expected())
    assert {each.rule for each in findings if each.outcome == "failed"} == {"step", "unique"}


def test_clean_data_passes_and_leaves_data_docs(tmp_path):
    frame = hourly(ROWS).rename(columns={"load": "<script>alert(1)</script>"})
    findings = validate(read(frame, DataSettings()), 24, Expected(), tmp_path)
    assert {finding.outcome for finding in findings} == {"passed"}
    assert "Values must be finite" in (tmp_path / "series.html").read_text()
    assert all("<script>alert" not in page.read_text() for page in tmp_path.glob("*.html"))


@pytest.mark.parametrize(
    ("frame", "rule"),
    [
        (changed("load", 1, lambda v: np.inf), "finite"),
        (changed("load", 24, lambda v: v * 1000), "units"),
        (changed("load", 24, lambda v: v / 1000), "units"),
        (changed("temp", 500, lambda v: v / 1000), "units"),
        (changed(["load", "temp"], 1, lambda v: v * 1000), "units"),
        (changed(["load", "temp"], 30, lambda v: v * 0), "feed"),
    ],
    ids=range(6),
)
def test_what_would_corrupt_a_model_stops_the_run(frame, rule):
    assert outcomes(frame)[rule] == "failed"


@pytest.mark.parametrize(
    ("frame", "rule"),
    [
        (changed("load", 24, lambda v: v * 3), "range"),
        (changed("load", 100, lambda v: 0), "flatline"),
        (changed(["load", "temp"], 24, lambda v: 0 * v + v.iloc[0]), "flatline"),
        (changed("load", 100, lambda v: np.nan), "gaps"),
        (hourly(ROWS).drop(range(2900, 2960)), "gaps"),
    ],
    ids=range(5),
)
def test_what_real_data_does_is_a_warning(frame, rule):
    found = outcomes(frame)
    assert found[rule] == "warning"
    assert "failed" not in found.values()


def test_a_failure_names_column_rows_and_rule():
    findings = validate(
        read(changed("load", 24, lambda v: v * 1000), DataSettings()), 24, Expected()
    )
    named = (
        r"'units'.*column 'load', 24 rows from 2024-05-04 00:00:00 to 2024-05-04 23:00:00.*--accept"
    )
    with pytest.raises(InformerError, match=named):
        require_passed(findings)


def test_one_dead_or_rescaled_meter_among_321_blocks_no_other():
    frame = (
        pd.concat([hourly(ROWS, seed)["load"].rename(f"m{seed}") for seed in range(321)], axis=1)
        .set_index(hourly(ROWS)["date"])
        .reset_index()
    )
    for column, change in {
        "m1": lambda v: 0,
        "m2": lambda v: np.nan,
        "m3": lambda v: v / 1000,
    }.items():
        frame = changed(column, 200, change, frame)
    assert set(outcomes(frame).values()) == {"warning"}


def test_most_channels_at_zero_stop_the_run_once_the_history_cannot_explain_it():
    for rows, hours, stops in [(3000, 60, False), (3000, 120, True), (10_000, 24, True)]:
        frame = hourly(rows).assign(flow=lambda frame: frame["load"] / 3)
        frame.loc[rows - hours :, ["load", "flow"]] = 0
        assert ("feed" in outcomes(frame)) == stops


def test_a_young_series_neither_breaks_the_checks_nor_blinds_them():
    def with_young_site(frame):
        sites = [frame.assign(site="a"), frame.assign(site="b"), frame[-10:].assign(site="c")]
        return pd.concat(sites, ignore_index=True)

    assert outcomes(with_young_site(hourly(ROWS))) == {}
    dead = with_young_site(changed(["load", "temp"], 120, lambda values: 0 * values))
    assert outcomes(dead)["feed"] == "failed"
    accepted = Expected(accepted={"feed": dead["date"].max().isoformat()})
    assert outcomes(dead, accepted)["feed"] == "accepted"


def test_nights_of_zeros_that_the_history_shows_are_no_fault():
    frame = hourly(ROWS)
    frame.loc[~frame["date"].dt.hour.between(8, 16), ["load", "temp"]] = 0
    assert outcomes(frame) == {}
    frame.loc[frame["date"].dt.hour.isin([8, 16]), "load"] = 0.5  # dawn and dusk
    assert outcomes(changed("load", 300, lambda v: v / 1000, frame))["units"] == "failed"


def test_the_champions_columns_and_units_are_expected_even_if_the_whole_file_changes():
    expected = Expected(typical_sizes(read(hourly(ROWS), DataSettings())))
    assert outcomes(hourly(ROWS), expected) == {}
    assert outcomes(hourly(ROWS).drop(columns="temp"), expected) == {"schema": "failed"}
    assert outcomes(changed("load", ROWS, lambda v: v / 1000), expected)["units"] == "failed"


def test_an_acceptance_covers_the_change_and_then_lapses():
    frame = changed("load", 24, lambda v: v * 1000)
    assert outcomes(frame, Expected({}, {"units": str(frame["date"].max())}))["units"] == "accepted"
    assert outcomes(frame, Expected({}, {"units": "2024-01-15"}))["units"] == "failed"


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_factor_of_ten_stops_the_run_in_the_whole_file_or_in_its_newest_rows(factor):
    expected = Expected(typical_sizes(read(hourly(ROWS - 24), DataSettings())))
    for rows in (ROWS, 200, 7):
        assert outcomes(changed("load", rows, lambda v: v * factor), expected)["units"] == "failed"


def test_growth_and_a_window_that_slides_into_spring_are_no_change_of_units():
    frame = hourly(ROWS)
    frame["load"] *= 20 ** (frame.index / ROWS)
    frame["temp"] = frame["temp"] / 5 - 2 + np.maximum(frame.index - 2500, 0) / 20
    expected = Expected(typical_sizes(read(frame[2100:2800], DataSettings())))
    assert frame["temp"][-700:].abs().median() > 6 * expected.sizes["temp"]
    assert "failed" not in outcomes(frame[-700:], expected).values()


def with_tomorrow(change, stores=("a",)):
    frame = changed("load", 24, lambda v: np.nan)
    parts = [frame.assign(store=name) for name in stores]
    parts[-1] = changed("temp", 24, change, parts[-1])
    return read(pd.concat(parts), DataSettings(future_columns=("temp",), id_column=("store",)))


@pytest.mark.parametrize(
    ("change", "stops"),
    [
        (lambda v: v + 273.15, True),
        (lambda v: v * 1.8 + 32, True),
        (lambda v: v * 10, True),
        (lambda v: v / 1000, True),
        (lambda v: v.mask(v.index == ROWS - 5, -999), True),
        (lambda v: v.mask(v.index > ROWS - 5, v * 1.8 + 32), True),
        (lambda v: v, False),
        (lambda v: v + 15, False),
        (lambda v: v - 15, False),
    ],
    ids=range(9),
)
def test_tomorrows_input_may_break_a_record_but_not_change_its_units(change, stops):
    found = implausible_inputs(with_tomorrow(change, stores="ab"), 24)
    assert [(each.group, each.column) for each in found] == ([(1, 1)] if stops else [])


def test_an_input_in_other_units_is_named_and_can_be_accepted():
    table = with_tomorrow(lambda v: v + 273.15)
    named = r"'temp' of a is 28\d\.\d+ at 2024-05-04 00:00:00, after 1\d"
    with pytest.raises(InformerError, match=f"Rule 'inputs'.*{named}.*--accept"):
        require_passed(validate(table, 24, Expected(), training=False))
    with pytest.raises(InformerError, match=named):
        require_plausible_inputs(table, 24)
    findings = validate(table, 24, Expected({}, {"inputs": str(table.last_row)}), training=False)
    assert {each.rule: each.outcome for each in findings}["inputs"] == "accepted"


def test_a_second_night_in_kelvin_is_not_excused_by_the_first():
    frame = changed("load", 24, lambda v: np.nan, changed("temp", 48, lambda v: v + 273.15))
    assert implausible_inputs(read(frame, DataSettings(future_columns=("temp",))), 24)


def test_planned_inputs_may_take_a_value_that_they_never_had():
    frame = changed("load", 24, lambda v: np.nan).assign(price=9.99, holiday=0, discount=0.0)
    frame.loc[::10, "discount"] = 0.05
    frame.loc[ROWS - 24 :, ["price", "holiday", "discount"]] = [4.99, 1, 0.5]
    data = DataSettings(future_columns=("price", "holiday", "discount"))
    assert not implausible_inputs(read(frame, data), 24)
