"""Table in, dated forecast out."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from informer.errors import InformerError
from informer.method import Session
from informer.model import Model
from informer.prediction import attention, forecast
from informer.reading import read
from informer.settings import Settings
from informer.split import Split
from informer.table import Table


class Forecaster:
    """Takes any setting of params.yaml by its last name: `Forecaster(pred_len=48, preset="paper")`."""

    def __init__(self, **settings: Any) -> None:
        self.settings = Settings.from_keywords(settings)
        self._model: Model | None = None

    @property
    def model(self) -> Model:
        if self._model is None:
            raise InformerError(
                "This forecaster is not fitted; call fit(frame) or Forecaster.load(folder)."
            )
        return self._model

    def fit(self, frame: pd.DataFrame) -> Self:
        """Learns from a DataFrame that has a time column or index."""
        table = read(frame, self.settings.data).history()
        split = Split.by_horizon(table, self.settings.window.pred_len, gate=False)
        self._model = Model.fit(self.settings, table, split, Session())
        return self

    def predict(
        self,
        frame: pd.DataFrame,
        future: pd.DataFrame | None = None,
        quantiles: Sequence[float] | None = None,
    ) -> pd.DataFrame:
        """The steps after each series' last value: columns series, time, forecast, q10 and q90.

        Known-future inputs come from `future`, or from rows of `frame` whose targets are blank.
        """
        return forecast(self.model, self._read(frame, future), quantiles)

    def attention(
        self, frame: pd.DataFrame, future: pd.DataFrame | None = None
    ) -> dict[str, NDArray[np.float32]]:
        """Each layer's attention behind `predict`: (samples, heads, queries, keys)."""
        return attention(self.model, self._read(frame, future))

    def _read(self, frame: pd.DataFrame, future: pd.DataFrame | None) -> Table:
        return read(frame, self.settings.data, like=self.model.schema, future=future)

    def save(self, folder: str | PathLike[str]) -> None:
        self.model.save(Path(folder))

    @classmethod
    def load(cls, folder: str | PathLike[str], device: str = "cpu") -> Self:
        forecaster = cls()
        forecaster._model = Model.load(Path(folder), device)
        forecaster.settings = forecaster._model.settings
        return forecaster
