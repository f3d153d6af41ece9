"""The rule by which a challenger replaces the champion."""

from dataclasses import dataclass
from typing import NamedTuple

from informer.fields import at_least

OUTDATED_MARGIN = 0.05


@dataclass(frozen=True)
class GateSettings:
    margin: float = at_least(0, 0.002, below=1)
    consistency: float = at_least(0, 0.6, below=1.001)
    min_days: int = at_least(1, 5, below=15)
    stale_days: float = at_least(0, 7.0)


class Comparison(NamedTuple):
    days: int  # clean ones, of up to 14; a "day" is longer where the gate is
    gain: float  # the share of the champion's error that the challenger removes
    wins: float  # the share of days on which it is ahead

    def clear(self, gate: GateSettings) -> bool:
        return (
            self.days >= gate.min_days
            and self.gain >= gate.margin
            and self.wins >= gate.consistency
        )

    def __str__(self) -> str:
        change = f"{abs(self.gain):.2%} {'lower' if self.gain >= 0 else 'higher'}"
        return (
            f"its error is {change} than the champion's, and lower on "
            f"{round(self.wins * self.days)} of {self.days} days"
        )


class Verdict(NamedTuple):
    outcome: str  # promoted, provisional, rejected or deferred
    reason: str

    @property
    def serves(self) -> bool:
        return self.outcome in ("promoted", "provisional")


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
