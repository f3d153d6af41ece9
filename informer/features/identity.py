"""Tells series apart for a model that they share: by name, and by their static attributes."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from informer.data import Rows, Values
from informer.features.panel import Panel

MOST_NAMED_SERIES = 64  # among more, a series' name is learned by heart and not understood
MOST_ATTRIBUTES = 24


class Identities(NamedTuple):
    """An attribute is an input that differs between a long table's series and is constant in each."""

    names: list[str]
    channels: list[int]  # of the attributes
    centres: list[float]  # their mean and deviation over the series that were trained on
    deviations: list[float]

    @classmethod
    def of(cls, panel: Panel) -> Self:
        series, scaler = panel.table.series, panel.scaler
        constant = np.asarray(np.isinf(scaler.reach).all(0))
        constant[: panel.n_targets] = False
        channels = np.flatnonzero(constant & (np.ptp(scaler.mean, axis=0) > 0))[:MOST_ATTRIBUTES]
        values = scaler.mean[:, channels]
        names = series if 1 < len(series) <= MOST_NAMED_SERIES else []
        return cls(names, channels.tolist(), values.mean(0).tolist(), values.std(0).tolist())

    def places(self, panel: Panel) -> Rows:
        """(groups, targets): each series' place in `names`, or -1 for one that is not there."""
        places = pd.Index(self.names, dtype=str).get_indexer(pd.Index(panel.table.series))
        return np.asarray(places.reshape(-1, panel.n_targets))

    def attributes(self, panel: Panel) -> Values:
        """(groups, attributes). Scaling turns a constant into zero, so it is read from the scaler."""
        return np.asarray((panel.scaler.mean[:, self.channels] - self.centres) / self.deviations)
