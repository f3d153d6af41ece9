"""Fits each member, weighs them by their validation forecasts, and keeps those that have a weight."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from informer.data import Rows, Split, Values
from informer.ensemble.weights import choose_weights
from informer.evaluation import Backtest, Calibrated, Calibration, summarise
from informer.features import Panel
from informer.methods import Abilities, Forecast, Method, member_settings, method_class
from informer.methods.ensemble_settings import EnsembleSettings, EnsembleTraining
from informer.methods.lookback import long_lookback
from informer.progress import Tracker

MEMBERS, WEIGHTS, CALIBRATION = "members.json", "shares.safetensors", "calibration.safetensors"


class Ensemble(Method):
    """All members read the same look-back, and take their own keys from the ensemble's settings."""

    Settings = EnsembleSettings
    Training = EnsembleTraining
    abilities = Abilities(future_inputs=True, other_columns=True, gpu=True)
    settings: EnsembleSettings
    members: list[Calibrated]
    weights: Values  # (members, targets, pred_len), adding up to one over the members

    @classmethod
    def lookback(cls, season: int, pred_len: int) -> int:
        return long_lookback(season, pred_len)

    @property
    def longest_context(self) -> int:
        return max(member.method.longest_context for member in self.members)

    @property
    def most_origins(self) -> int:
        return min(member.method.most_origins for member in self.members)

    def _member(self, name: str) -> Method:
        model, train = member_settings(name, self.settings, self.train_settings)
        method, shape = method_class(name), self.shape
        label_len = shape.label_len or method.start_token(shape.seq_len)
        return method(model, train, shape._replace(label_len=label_len))

    def _entrants(self, panel: Panel) -> list[Method]:
        names = self.settings.members
        suited = [name for name in names if method_class(name).suits(panel, self.shape)]
        return [self._member(name) for name in suited or names]

    def check(self) -> None:
        for name in self.settings.members:
            self._member(name).check()

    def fit(self, panel: Panel, split: Split) -> None:
        members, validations = [], []
        for place, method in enumerate(self._entrants(panel)):
            method.tracker = self.tracker if place == 0 else self._own_tracker(place)
            member, validation = Calibrated.fit(method, panel, split)
            members.append(member)
            validations.append(validation)

        shared = min(validations, key=lambda validation: len(validation.forecasts.origins))
        forecasts = [each.forecasts.at(shared.forecasts.origins) for each in validations]
        weights = choose_weights(forecasts, shared)
        for member, forecast, weight in zip(members, forecasts, weights, strict=True):
            name, scores = member.method.settings.preset, summarise([forecast], in_units=False)
            self.metrics[f"weight_{name}"] = float(weight.mean())
            self.metrics |= {f"validation_{key}_{name}": scores[key] for key in ("mae", "pinball")}
        self.validation = replace(shared, forecasts=_mean(members, forecasts, weights))
        (kept,) = np.nonzero(weights.any((1, 2)))
        self._keep([members[place] for place in kept], weights[kept])

    def _own_tracker(self, place: int) -> Tracker:
        """The run's loss curve is the first member's. Any other still resumes from a checkpoint."""
        path = self.tracker.checkpoint
        return Tracker(self.tracker.title, path and path.with_stem(f"{path.stem}-{place}"))

    def _keep(self, members: list[Calibrated], weights: Values) -> None:
        self.members, self.weights = members, weights
        methods = [member.method for member in members]
        self.requirements = tuple(name for method in methods for name in method.requirements)
        self.device = max(method.device for method in methods)  # "cuda" sorts after "cpu"

    def refit(self, panel: Panel, split: Split) -> None:
        for member in self.members:
            member.method.refit(panel, split)

    def predict(self, panel: Panel, origins: Rows, levels: Sequence[float]) -> Forecast:
        forecasts = [
            Backtest.joined(each.backtest(panel, origins, levels)) for each in self.members
        ]
        mean = _mean(self.members, forecasts, self.weights)
        return Forecast(mean.point, mean.quantiles)

    def attention(self, panel: Panel, origins: Rows) -> dict[str, Values]:
        layers = (member.method.attention(panel, origins) for member in self.members)
        return next(filter(None, layers), {})

    def save(self, folder: Path) -> None:
        names = [member.method.settings.preset for member in self.members]
        (folder / MEMBERS).write_text(
            json.dumps({"names": names, "metrics": self.metrics}, indent=1)
        )
        save_file({"weights": np.ascontiguousarray(self.weights)}, folder / WEIGHTS)
        for name, member in zip(names, self.members, strict=True):
            own = _folder_of(name, folder)
            own.mkdir()
            member.method.save(own)
            member.calibration.save(own / CALIBRATION)

    def load(self, folder: Path) -> None:
        facts, members = json.loads((folder / MEMBERS).read_text()), []
        for name in facts["names"]:
            method, own = self._member(name), _folder_of(name, folder)
            method.load(own)
            members.append(Calibrated(method, Calibration.load(own / CALIBRATION)))
        self.metrics = facts["metrics"]
        self._keep(members, load_file(folder / WEIGHTS)["weights"])


def _folder_of(name: str, folder: Path) -> Path:
    return folder / name.replace(":", ".")


def _mean(members: list[Calibrated], forecasts: list[Backtest], weights: Values) -> Backtest:
    """Of the points, and of each quantile. A member that knows no holidays has no say on one."""
    holiday = forecasts[0].panel.on_holiday(forecasts[0].origins, weights.shape[-1])
    unaware = np.array([not member.method.abilities.future_inputs for member in members])
    if holiday.any() and weights[~unaware].any():
        weights = np.where(unaware[:, None, None, None] & holiday, 0, weights[:, None])
        weights = weights / weights.sum(0)
    weighted = list(zip(forecasts, weights, strict=True))
    point = sum(each.point * weight for each, weight in weighted)
    quantiles = sum(each.all_quantiles * weight[..., None] for each, weight in weighted)
    return replace(forecasts[0], point=np.asarray(point), quantiles=np.asarray(quantiles))
