from dataclasses import replace

import pytest

from informer.data import Split
from informer.methods import parse_keywords
from informer.model import Model
from informer.reading import read
from informer.settings import DataSettings
from pipeline.params import GateSettings
from pipeline.promotion.comparison import Comparison, compare
from pipeline.promotion.gate import gate_verdict, judge
from tests.data import hourly

GATE = GateSettings(margin=0.01, consistency=0.6, min_days=5, stale_days=7)


@pytest.mark.parametrize(
    ("comparison", "behind", "provisional", "outcome"),
    [
        (Comparison(14, 0.05, 0.8), 1, False, "promoted"),
        (Comparison(14, 0.05, 0.3), 1, False, "rejected"),  # one lucky day
        (Comparison(14, 0.005, 0.9), 1, False, "rejected"),
        (Comparison(14, -0.005, 0.5), 7, False, "promoted"),
        (Comparison(14, -0.005, 0.5), 1, True, "promoted"),
        (Comparison(14, -0.05, 0.2), 99, True, "rejected"),
        (Comparison(14, float("nan"), 0.0), 99, False, "rejected"),
        (Comparison(4, 0.5, 1.0), 99, False, "deferred"),
    ],
)
def test_the_rule(comparison, behind, provisional, outcome):
    assert judge(comparison, behind, provisional, GATE).outcome == outcome


def fit(table, preset, gate=True, **more):
    return Model.fit(
        parse_keywords({"preset": preset, **more}), table, Split.by_horizon(table, 24, gate=gate)
    )


@pytest.fixture(scope="module")
def table():
    return read(hourly(3000), DataSettings())


def test_the_better_model_wins_from_either_side_and_a_twin_ties(table):
    good, poor = fit(table, "ridge"), fit(table, "last_value")
    assert compare(good, poor, table).clear(GATE)
    assert compare(poor, good, table).gain < -1
    assert compare(good, good, table) == (13, 0, 0)


def test_a_setting_that_the_champion_lacks_wins_a_tie_but_not_a_loss(table):
    champion = fit(table, "ridge")

    def outcome(challenger, rows=table, accepted=False):
        return gate_verdict(
            challenger, champion, rows, GATE, provisional=False, loss_accepted=accepted
        ).outcome

    assert outcome(champion) == "rejected"
    assert outcome(fit(table, "ridge", quantiles=[0.05, 0.95])) == "promoted"
    assert outcome(fit(table, "last_value", bounds={"load": [0, None]})) == "rejected"
    narrow = read(hourly(3000)[["date", "load"]], DataSettings())
    assert [outcome(fit(narrow, "ridge"), narrow, accepted) for accepted in (False, True)] == [
        "rejected",
        "promoted",
    ]


def test_an_axis_of_step_numbers_has_days_enough():
    steps = read(hourly(3000).drop(columns="date").rename_axis("step"), DataSettings())
    assert compare(fit(steps, "ridge"), fit(steps, "last_value"), steps).clear(GATE)


def test_windows_that_either_model_has_seen_do_not_count(table):
    challenger = fit(table, "ridge")
    assert compare(challenger, fit(table, "ridge", gate=False), table).days == 0
    until_four_days_ago = read(hourly(3000)[:-96], DataSettings())
    assert compare(challenger, fit(until_four_days_ago, "ridge", gate=False), table).days == 3


def test_days_on_which_every_channel_is_frozen_do_not_count(table):
    values = table.values.copy()
    values[-240:] = values[-240]
    frozen = replace(table, values=values)
    comparison = compare(fit(frozen, "last_value"), fit(frozen, "ridge"), frozen)
    assert comparison.days < GATE.min_days
    assert comparison.gain < 0
