"""LightGBM for all series and lead times: one model of the median, and one for each side of it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from pydantic import TypeAdapter

from informer.data import Part, Rows, Split, Values
from informer.features import Panel, Shape
from informer.methods.base import Abilities, Forecast, Method
from informer.methods.lookback import long_lookback
from informer.methods.quantiles import interpolate
from informer.methods.trees.examples import Examples
from informer.methods.trees.features import Features, FeatureSet
from informer.methods.trees.settings import TreeSettings

KNOTS = (0.1, 0.5, 0.9)
LEARNING_RATE, PATIENCE = 0.1, 20
SMOOTHING = 0.2  # in scales: a smaller error counts by its square
LONGEST_HORIZON = 168
TRIAL_SHARE = 0.75  # of `n_samples`, in the fit that counts the trees
MORE_TREES = 1.25  # times as many in the refit, which has more points
# A spread is smoother than a forecast, and takes fewer and smaller trees.
SIDE_TREES_SHARE = 0.24
SIDE_OPTIONS = {"objective": "quantile", "num_leaves": 12, "min_data_in_leaf": 150}
POINTS_IN_A_BATCH, VALIDATION_POINTS = 200_000, 100_000


class Side(NamedTuple):
    """A quantile's distance from the median."""

    usual: float
    change: lightgbm.Booster


class Trees(Method):
    Settings = TreeSettings
    abilities = Abilities(future_inputs=True, other_columns=True)
    requirements = ("lightgbm",)
    settings: TreeSettings
    feature_set: FeatureSet
    n_trees: int  # as many as lowered the error on points that they had not seen
    median: lightgbm.Booster
    sides: list[Side]

    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        return long_lookback(season, pred_len)

    @classmethod
    def suits(cls, panel: Panel, shape: Shape) -> bool:
        """Far ahead and without inputs, they add nothing to a linear map, and are slow."""
        return shape.n_known > 0 or shape.pred_len <= max(LONGEST_HORIZON, 2 * shape.season)

    @property
    def longest_context(self) -> int:
        return self.shape.seq_len + self.feature_set.year

    @property
    def most_origins(self) -> int:
        return VALIDATION_POINTS // (self.shape.pred_len * self.shape.n_targets)

    def fit(self, panel: Panel, split: Split) -> None:
        """The sides learn from errors on unseen points: on its own, a median seems far too sure."""
        self.feature_set = FeatureSet.of(panel, self.shape, split.train)
        learned, unseen = self._draw(panel, split.train, TRIAL_SHARE).divided(self.shape)
        dataset = learned.dataset()
        self.median = lightgbm.train(
            self._options(learned),
            dataset,
            self.settings.n_trees,
            valid_sets=[unseen.dataset().set_reference(dataset)],
            callbacks=[lightgbm.early_stopping(PATIENCE, verbose=False)],
        )
        self.n_trees = max(1, self.median.best_iteration)
        median = np.asarray(self.median.predict(unseen.features))
        self.sides = [self._fit_side(unseen, median, level) for level in (KNOTS[0], KNOTS[-1])]

    def _fit_side(self, unseen: Examples, median: Values, level: float) -> Side:
        usual = float(np.quantile(unseen.departures - median, level))
        options = self._options(unseen) | SIDE_OPTIONS | {"alpha": level}
        n_trees = max(1, int(SIDE_TREES_SHARE * self.settings.n_trees))
        return Side(usual, lightgbm.train(options, unseen.dataset(median + usual), n_trees))

    def refit(self, panel: Panel, split: Split) -> None:
        """The median learns afresh from all rows, and the sides stay."""
        examples = self._draw(panel, split.seen, 1)
        n_trees = round(MORE_TREES * self.n_trees)
        self.median = lightgbm.train(self._options(examples), examples.dataset(), n_trees)

    def _draw(self, panel: Panel, part: Part, share: float) -> Examples:
        most, seed = max(100, int(share * self.settings.n_samples)), self.train_settings.seed
        return Examples.draw(panel, self.shape, part, self.feature_set, most, seed)

    def _options(self, examples: Examples) -> dict[str, Any]:
        return {
            "objective": _smooth_absolute_error,
            "metric": "l1",
            "learning_rate": LEARNING_RATE,
            "num_leaves": self.settings.n_leaves,
            "min_data_in_leaf": int(np.clip(len(examples.features) // 1000, 10, 60)),
            "feature_fraction": 0.6,
            "bagging_fraction": 0.6,
            "bagging_freq": 1,
            "extra_trees": True,  # random thresholds, which smooth what is learned
            "seed": self.train_settings.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        n_targets, pred_len = self.shape.n_targets, self.shape.pred_len
        every_origin = origins.repeat(n_targets)
        every_column = np.tile(np.arange(n_targets), len(origins))
        size, parts = max(1, POINTS_IN_A_BATCH // pred_len), []
        for first in range(0, len(every_origin), size):
            batch = slice(first, first + size)
            leads = np.tile(np.arange(pred_len), (len(every_origin[batch]), 1))
            windows = every_origin[batch], every_column[batch], leads
            features = Features(panel, self.shape, self.feature_set, *windows)
            parts.append(self._quantiles(features))
        by_knot = np.concatenate(parts, 1).reshape(len(KNOTS), len(origins), n_targets, pred_len)
        knots = np.moveaxis(panel.in_units(by_knot, origins), 0, -1)
        return Forecast(knots[..., 1], interpolate(knots, KNOTS, levels))

    def _quantiles(self, features: Features) -> Values:
        """(knots, windows, leads), standardised."""
        matrix = features.matrix()
        median = np.asarray(self.median.predict(matrix))
        below, above = (side.usual + np.asarray(side.change.predict(matrix)) for side in self.sides)
        departures = np.stack([median + below.clip(max=0), median, median + above.clip(min=0)])
        departures = departures.reshape(len(KNOTS), *features.rows.shape)
        dated = features.panel.dated[features.columns, features.rows]
        return np.asarray(features.base + dated + features.scale * departures)

    def save(self, folder: Path) -> None:
        facts = {
            "feature_set": self.feature_set._asdict(),
            "n_trees": self.n_trees,
            "median": _as_text(self.median),
            "sides": [(side.usual, _as_text(side.change)) for side in self.sides],
        }
        (folder / "trees.json").write_text(json.dumps(facts))

    def load(self, folder: Path) -> None:
        facts = json.loads((folder / "trees.json").read_text())
        self.feature_set = TypeAdapter(FeatureSet).validate_python(facts["feature_set"])
        self.n_trees = facts["n_trees"]
        self.median = lightgbm.Booster(model_str=facts["median"])
        self.sides = [
            Side(usual, lightgbm.Booster(model_str=text)) for usual, text in facts["sides"]
        ]


def _smooth_absolute_error(forecast: Values, points: lightgbm.Dataset) -> tuple[Values, Values]:
    """Its gradient, and the curvature under which a leaf moves by a robust mean of its errors.

    LightGBM's own `l1` takes twice as long, and its splits do not see how large an error is.
    """
    error = forecast - np.asarray(points.get_label())
    curvature = np.asarray(points.get_weight()) / np.sqrt(error * error + SMOOTHING**2)
    return error * curvature, curvature


def _as_text(trees: lightgbm.Booster) -> str:
    """LightGBM's own format, up to the notes at its end, which change when it is read back."""
    return "".join(trees.model_to_string().partition("end of trees\n")[:2])
