"""Tells series apart for a model that they share: by name, and by their static attributes."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from informer.data import Rows, Values
from informer.features.panel import Panel

MOST_NAMED_SERIES = 64  # among more, a series' name is learned by heart and not understood
MOST_ATTRIBUTES, LARGEST_ATTRIBUTE = 24, 8  # the second in deviations
NAMELESS_SHARE = 0.2  # of the training windows, so that a series that is new is forecast well too


class Identities(NamedTuple):
    """An attribute is an input that differs between a long table's series and is constant in each."""

    names: list[str]
    channels: list[int]  # of the attributes
    centres: list[float]  # their mean and deviation over the series that were trained on
    deviations: list[float]

    @classmethod
    def of(cls, panel: Panel) -> Self:
        series, scaler = panel.table.series, panel.scaler
        constant = np.ptp(panel.values, axis=1) < 1e-9  # each series' own scaling has made it zero
        constant[: panel.n_targets] = False
        differs = ~np.isclose(scaler.mean.min(0), scaler.mean.max(0), atol=0)
        channels = np.flatnonzero(constant & differs)[:MOST_ATTRIBUTES]
        values = scaler.mean[:, channels]
        names = series if 1 < len(series) <= MOST_NAMED_SERIES else []
        return cls(names, channels.tolist(), values.mean(0).tolist(), values.std(0).tolist())

    def places(self, panel: Panel) -> Rows:
        """(groups, targets): each series' place in `names`, or -1 for one that is not there."""
        places = pd.Index(self.names, dtype=str).get_indexer(pd.Index(panel.table.series))
        return np.asarray(places.reshape(-1, panel.n_targets))

    def attributes(self, panel: Panel) -> Values:
        """(groups, attributes). Scaling turns a constant into zero, so it is read from the scaler."""
        scaled = (panel.scaler.mean[:, self.channels] - self.centres) / self.deviations
        return np.asarray(scaled.clip(-LARGEST_ATTRIBUTE, LARGEST_ATTRIBUTE))
