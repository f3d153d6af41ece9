"""The rule by which a challenger replaces the champion."""

from typing import NamedTuple

import pandas as pd

from informer.data import Table
from informer.errors import listed
from informer.model import Model
from pipeline.params import GateSettings
from pipeline.promotion.comparison import Comparison, compare

OUTDATED_MARGIN = 0.05


class Verdict(NamedTuple):
    outcome: str  # promoted, provisional, rejected or deferred
    reason: str

    @property
    def serves(self) -> bool:
        return self.outcome in ("promoted", "provisional")


def face(
    challenger: Model,
    champion: Model,
    table: Table,
    gate: GateSettings,
    *,
    provisional: bool,
    loss_accepted: bool,
) -> Verdict:
    """The gate's verdict. A champion that cannot read the table gives way only to a change that was meant."""
    old, new = champion.schema.clock, table.schema.clock
    resettled = champion.settings.data != challenger.settings.data
    if champion.shape.pred_len != challenger.shape.pred_len:
        return Verdict(
            "rejected",
            f"The champion forecasts {champion.shape.pred_len} steps; use another --name.",
        )
    if lost := [name for name in champion.schema.columns if name not in table.schema.columns]:
        return _unreadable(f"has no {listed(lost)}", meant=resettled or loss_accepted)
    if old != new:
        # With the same step, only the working hours or the day of the month have changed.
        same_step = (old.seconds, old.timezone) == (new.seconds, new.timezone)
        return _unreadable(
            f"has {new}, where the champion knows {old}", meant=resettled or same_step
        )
    outdated = (
        resettled
        or champion.settings.model.quantiles != challenger.settings.model.quantiles
        or champion.schema.targets != challenger.schema.targets
    )
    seen = [max(map(pd.Timestamp, model.seen_until.values())) for model in (challenger, champion)]
    behind = (seen[0] - seen[1]) / pd.Timedelta(days=1)
    return judge(compare(challenger, champion, table), behind, provisional, gate, outdated)


def _unreadable(change: str, meant: bool) -> Verdict:
    if meant:
        return Verdict("promoted", f"The champion cannot read the data, which now {change}.")
    return Verdict(
        "rejected", f"The data {change}; if that is meant, promote this version with --force."
    )


def judge(
    comparison: Comparison,
    days_behind: float,
    provisional: bool,
    gate: GateSettings,
    outdated: bool = False,
) -> Verdict:
    """`days_behind` is how much more history the challenger has seen than the champion.

    An `outdated` champion lacks something that is now asked for: a series, a quantile, a bound.
    """
    if outdated and comparison.days < gate.min_days:
        return Verdict(
            "provisional", "The settings or columns changed, and too few rows allow a test."
        )
    if outdated and comparison.gain > -OUTDATED_MARGIN:
        return Verdict("promoted", f"The settings or columns changed, and {comparison}.")
    if comparison.days < gate.min_days:
        return Verdict(
            "deferred",
            f"Only {comparison.days} clean days are new to both models, and the gate needs "
            f"{gate.min_days}.",
        )
    if comparison.clear(gate):
        return Verdict("promoted", f"A clear win: {comparison}.")
    if (provisional or days_behind >= gate.stale_days) and comparison.gain > -gate.margin:
        weakness = "is provisional" if provisional else f"is {days_behind:.0f} days of data behind"
        return Verdict("promoted", f"No clear loss, and the champion {weakness}: {comparison}.")
    needed = f"{gate.margin:.1%} lower, on {gate.consistency:.0%} of days"
    return Verdict("rejected", f"No clear win: {comparison}; the gate asks for {needed}.")
