"""The points that trees learn from: a random sample, in which newer ones are likelier."""

from dataclasses import dataclass
from typing import Self

import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from informer.data import Flags, Part, Rows, Values
from informer.features import Panel, Shape
from informer.features.identity import NAMELESS_SHARE
from informer.methods.trees.features import Features, FeatureSet

LEADS_IN_A_WINDOW = 6  # a window gives only this many points, as its leads are much alike
HALF_LIFE = 0.3  # of the period: windows that much older are drawn half as often
LARGEST_WEIGHT = 3  # so that the windows around one outage do not decide
# A departure counts up to this many scales, or as far as its series has gone on this many occasions.
WILD_DEPARTURE, LEAST_OCCASIONS = 20, 3
# To judge the trees, one stretch of time in four is kept from them. Where there are too few
# stretches, the newest quarter of the windows is.
FOLDS, LEAST_STRETCHES, LONGEST_STRETCH = 4, 12, 9


@dataclass(frozen=True)
class Examples:
    features: NDArray[np.float32]  # (points, features)
    departures: Values
    weights: Values  # each point's scale, so that the loss is that of the standardised values
    origin_steps: Rows  # by the clock, so that they agree across series
    leads: Rows

    @classmethod
    def draw(
        cls, panel: Panel, shape: Shape, part: Part, feature_set: FeatureSet, most: int, seed: int
    ) -> Self:
        random, usable = np.random.default_rng(seed), panel.trainable(part, shape)
        (rows,) = np.nonzero(usable.any(0))
        stamps = panel.table.times.to_numpy("M8[us]")[rows].astype(float)
        likelihood = 0.5 ** ((stamps.max() - stamps) / max(1, np.ptp(stamps)) / HALF_LIFE)
        n_leads = min(LEADS_IN_A_WINDOW, shape.pred_len)
        n_windows = min(most // n_leads, 2 * int(usable.sum()))
        origins = random.choice(rows, n_windows, p=likelihood / likelihood.sum())
        columns = random.integers(shape.n_targets, size=n_windows)
        columns = np.where(usable[columns, origins], columns, usable.argmax(0)[origins])
        leads = random.integers(shape.pred_len, size=(n_windows, n_leads))

        features = Features(panel, shape, feature_set, origins, columns, leads)
        points = columns[:, None], features.rows
        series = panel.table.group_of(origins) * shape.n_targets + columns
        occasions = origins // (2 * (shape.season + shape.pred_len))
        departures = _tamed(features.relative(panel.undated[points]), series, occasions)
        matrix = features.matrix()
        nameless = random.random(n_windows) < NAMELESS_SHARE
        matrix[nameless.repeat(n_leads), 0] = np.nan
        examples = cls(
            features=matrix,
            departures=departures.ravel(),
            weights=np.minimum(features.scale, LARGEST_WEIGHT).repeat(n_leads),
            origin_steps=shape.clock.count(panel.table.times[origins]).repeat(n_leads),
            leads=leads.ravel(),
        )
        known = panel.observed[points].ravel()
        return examples.only(known) if known.any() else examples

    def only(self, points: Flags) -> Self:
        return type(self)(*(values[points] for values in vars(self).values()))

    def divided(self, shape: Shape) -> tuple[Self, Self]:
        """Those to learn from, and those to judge by. A window that spans both kinds is in neither."""
        age = self.origin_steps.max() - self.origin_steps
        stretch = min(
            age.max() // LEAST_STRETCHES, LONGEST_STRETCH * max(shape.season, shape.pred_len)
        )
        if stretch < 2 * shape.pred_len:
            newest = age <= age.max() // FOLDS
            return self.only(~newest if age.any() else newest), self.only(newest)
        origin_kept, point_kept = (
            steps.clip(0) // stretch % FOLDS == FOLDS - 1 for steps in (age, age - self.leads)
        )
        return self.only(~origin_kept & ~point_kept), self.only(origin_kept & point_kept)

    def dataset(self, start: Values | None = None) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            self.features,
            self.departures,
            weight=self.weights,
            init_score=start,
            categorical_feature=[0],
            params={"max_bin": 63, "verbosity": -1, "feature_pre_filter": False},
        )


def _tamed(departures: Values, series: Rows, occasions: Rows) -> Values:
    """Clips (windows, leads). Trees would learn a lone jump by heart, and forecast it again."""
    largest = pd.Series(np.abs(departures).max(1)).groupby([series, occasions]).max()
    ranked = largest.sort_values(ascending=False).groupby(level=0)
    recurring = ranked.nth(LEAST_OCCASIONS - 1).droplevel(1).reindex(series).to_numpy()
    limit = np.fmax(recurring, WILD_DEPARTURE)[:, None]
    return np.asarray(departures.clip(-limit, limit))
