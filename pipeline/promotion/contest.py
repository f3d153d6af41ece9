"""Chooses a night's challenger: its best candidate, unless a baseline clearly beats that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import pandas as pd

from informer.data import Split, Table
from informer.evaluation import Backtest, diagnose, summarise
from informer.methods import BASELINES
from informer.model import Model
from pipeline.params import GateSettings
from pipeline.promotion.comparison import shared_origins, weigh

BASELINE_MARGIN = 0.03  # different methods swap places by more than two fits of one method do


@dataclass(frozen=True)
class Contest:
    entrants: list[Model]  # the candidate first, and then the baselines
    forecasts: dict[str, Backtest]  # by method, all from the same origins
    rows: str  # "gate" or, where the data is too short to have one, "validation"
    gate: GateSettings

    @classmethod
    def hold(cls, entrants: list[Model], table: Table, gate: GateSettings) -> Self:
        split = Split.by_horizon(table, entrants[0].shape.pred_len, gate=True)
        panel = entrants[0].panel(table, split.held_out.starts)  # they all have one scaler
        rows, origins = "gate", shared_origins(entrants, panel, split.held_out)
        if not len(origins):
            rows, origins = "validation", shared_origins(entrants, panel, split.validation)
        forecasts = {
            model.name: Backtest.joined(model.backtest(panel, origins)) for model in entrants
        }
        return cls(entrants, forecasts, rows, gate)

    @property
    def candidate(self) -> Model:
        return self.entrants[0]

    @cached_property
    def scores(self) -> dict[str, dict[str, float]]:
        """Without gate rows, the honest scores are from before the models saw the validation rows."""
        if self.rows == "validation":
            return {model.name: model.validation for model in self.entrants}
        return {name: summarise([forecasts]) for name, forecasts in self.forecasts.items()}

    @cached_property
    def mae_by_lead(self) -> pd.DataFrame:
        errors = {name: forecasts.mae_by_lead() for name, forecasts in self.forecasts.items()}
        leads = pd.RangeIndex(1, self.candidate.shape.pred_len + 1, name="lead")
        return pd.DataFrame(errors, leads)

    @cached_property
    def winner(self) -> Model:
        best_on_validation = min(self.entrants, key=lambda model: model.validation["mae"])
        if self.rows == "validation":
            return best_on_validation
        strict = self.gate.changed(margin=max(self.gate.margin, BASELINE_MARGIN))
        winner = self.candidate
        for baseline in self.entrants[1:]:
            comparison = weigh(self.forecasts[baseline.name], self.forecasts[winner.name])
            too_few_days = comparison.days < strict.min_days
            if comparison.clear(strict) or (too_few_days and baseline is best_on_validation):
                winner = baseline
        return winner

    @cached_property
    def flags(self) -> list[str]:
        """A baseline is meant to be simple, and gets none."""
        if self.winner.name in BASELINES:
            return []
        return diagnose(self.forecasts[self.winner.name], self.winner.shape)
