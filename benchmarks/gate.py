"""Realised error under several gate settings, on nights before those that docs/ reports.

Each night's challenger is the linear path alone, which makes a month of nights take minutes.
"""

import os
from functools import cache
from itertools import product

import pandas as pd

from informer.method import Session
from informer.model import Model
from informer.prediction import forecast
from informer.settings import Settings
from informer.split import Split
from pipeline.comparison import compare
from pipeline.gate import GateSettings, judge
from pipeline.monitoring import matched
from pipeline.project import Project
from pipeline.sources import Source

SPANS = {"ETTh1": "2018-02-01", "ECL_7clients": "2014-06-01"}
NIGHTS = 30
GATES = {
    f"margin {margin}, consistency {consistency}, stale {stale}": GateSettings(
        margin, consistency, 5, stale
    )
    for margin, consistency, stale in product((0.002, 0.01, 0.03), (0.6, 0.8), (7, 21))
}


def realised(name: str, first: str) -> dict[str, float]:
    """Each policy's error, as a share of the error of never promoting."""
    settings = Settings.from_keywords({"paths": "linear"})
    whole = Source.named(Project.find(), f"{os.environ['INFORMER_DATA_MIRROR']}/{name}.csv").read(
        settings.data
    )
    ends = whole.times.searchsorted(pd.date_range(first, periods=NIGHTS))
    tables = [whole.cut(whole.starts[:-1], end) for end in ends[:, None]]
    models = [
        Model.fit(settings, table, Split.by_horizon(table, 24, gate=True), Session())
        for table in tables
    ]
    compared = cache(
        lambda night, champion: compare(models[night], models[champion], tables[night])
    )

    @cache
    def error(night: int, model: int) -> float:
        return float(
            matched(forecast(models[model], tables[night]).assign(origin=0), whole)["mae"].mean()
        )

    totals = {"every night": sum(error(night, night) for night in range(NIGHTS))}
    for title, gate in GATES.items():
        champion, totals[title] = 0, error(0, 0)
        for night in range(1, NIGHTS):
            if judge(compared(night, champion), night - champion, False, gate).serves:
                champion = night
            totals[title] += error(night, champion)
    return {
        title: total / sum(error(night, 0) for night in range(NIGHTS))
        for title, total in totals.items()
    }


if __name__ == "__main__":
    print(pd.DataFrame({name: realised(name, first) for name, first in SPANS.items()}).round(4))
