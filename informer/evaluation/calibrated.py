"""A method together with its calibration: fitted on the training rows, and checked on the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from informer.data import Rows, Split
from informer.errors import InformerError
from informer.evaluation.backtest import Backtest, Validation, backtest, sample_origins
from informer.evaluation.calibration import CALIBRATED_LEVELS, Calibration
from informer.evaluation.diagnostics import require_blind
from informer.features import Panel
from informer.methods import Method, is_built_in


@dataclass(frozen=True)
class Calibrated:
    method: Method
    calibration: Calibration

    @classmethod
    def fit(cls, method: Method, panel: Panel, split: Split) -> tuple[Self, Validation]:
        """Also gives the calibrated validation forecasts, so that nobody need make them again."""
        method.fit(panel, split)
        validation: Validation = method.validation or _validate(method, panel, split)
        method.validation = None  # it holds the whole panel
        if not np.isfinite(validation.forecasts.point).all():
            raise InformerError(
                f"{method.settings.preset} gave forecasts that are not finite on the validation rows."
            )
        if not is_built_in(method.settings.preset):
            require_blind(method, validation.forecasts)
        calibration = Calibration.fit(validation, method.shape)
        forecasts = calibration.apply(validation.forecasts, method.shape)
        return cls(method, calibration), replace(validation, forecasts=forecasts)

    def backtest(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Iterator[Backtest]:
        """Forecasts with calibrated quantiles, in batches. The median is added to any levels."""
        with_median = sorted({*levels, 0.5}) if levels else []
        for raw in backtest(self.method, panel, origins, with_median):
            yield self.calibration.apply(raw, self.method.shape)


def _validate(method: Method, panel: Panel, split: Split) -> Validation:
    usable = panel.trainable(split.validation, method.shape)
    every_origin = np.flatnonzero(usable.any(0))
    origins = sample_origins(panel, every_origin, [method])
    levels = sorted({*CALIBRATED_LEVELS, *method.settings.levels})
    forecasts = Backtest.joined(backtest(method, panel, origins, levels))
    apart = 1 + (len(every_origin) - 1) / method.shape.pred_len
    return Validation(forecasts, usable[:, origins].T, evidence=min(apart, len(origins)))
