"""A fitted model: schema, scaler, method and intervals, and how they are fitted and stored."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from informer.baselines import LastValue, Ridge, SeasonalNaive, repeat
from informer.device import choose_device
from informer.errors import InformerError, unknown
from informer.intervals import Intervals
from informer.lookback import choose_window
from informer.memory import reused_memory
from informer.method import Method, Session, Shape
from informer.paper import PaperInformer
from informer.patched import PatchInformer
from informer.progress import Progress
from informer.scaler import Scaler
from informer.scores import Scores
from informer.settings import Settings
from informer.split import Part, Split
from informer.table import Schema, Table
from informer.windows import Batch, Windows, spread

FORMAT = 1
METHODS: dict[str, type[Method]] = {
    "default": PatchInformer,
    "paper": PaperInformer,
    "ridge": Ridge,
    "seasonal_naive": SeasonalNaive,
    "last_value": LastValue,
}


class Forecasts(NamedTuple):
    """One batch, (windows, series, pred_len), on the standardised scale and within the bounds."""

    batch: Batch
    forecast: Tensor
    bands: Tensor  # with one more axis, for the quantiles
    mean: Tensor  # (windows, series, 1), float64
    std: Tensor

    def in_units(self, values: Tensor) -> Tensor:
        return values.double() * self.std + self.mean


@dataclass(frozen=True)
class Model:
    settings: Settings
    schema: Schema
    scaler: Scaler
    method: Method
    intervals: Intervals
    seen_until: dict[str, str]  # for each group, the last row that anything was learned from
    validation: dict[str, float]  # scores from before the model caught up with those rows

    @classmethod
    def fit(
        cls,
        settings: Settings,
        table: Table,
        split: Split,
        session: Session,
        scaler: Scaler | None = None,
    ) -> Self:
        table.require_finite()
        for name in settings.data.bounds.keys() - set(table.schema.columns):
            raise unknown("column", name, table.schema.columns)
        device = choose_device(settings.train.device)
        scaler = scaler or Scaler.fit(table, split.train.ends, settings.data.holidays)
        windows = Windows.of(table, scaler, device)
        shape = choose_window(settings, windows, split)
        seen = table.times[np.maximum(split.validation.ends - 1, table.starts[:-1])]
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(settings.train.seed)
            method = METHODS[settings.model.preset](settings, shape).to(device).eval()
            method.fit(windows, split, session)
            intervals = Intervals(shape).to(device)
            intervals.fit(method.on(windows), windows, split.validation)
            seen_until = dict(zip(table.ids, map(pd.Timestamp.isoformat, seen), strict=True))
            model = cls(settings, table.schema, scaler, method, intervals, seen_until, {})
            validation = model.score(windows, split.validation, most=6000).summary()
            if session.finish_on_validation:
                method.finish(windows, split)
        return replace(model, validation=validation)

    @property
    def shape(self) -> Shape:
        return self.method.shape

    def windows(self, table: Table, known_until: np.ndarray) -> Windows:
        """`table` as this model reads it. A new series is scaled by its rows before `known_until`."""
        table.require_finite()
        return Windows.of(
            table, self.scaler.covering(table, known_until), self.intervals.width.device
        )

    @torch.no_grad()
    def forecasts(
        self, windows: Windows, origins: Tensor, quantiles: Sequence[float]
    ) -> Iterator[Forecasts]:
        predict, targets = self.method.on(windows), self.schema.targets
        groups = torch.from_numpy(windows.table.group_of_row).to(windows.device)
        means, stds = (
            torch.tensor(moment[:, : len(targets), None], device=windows.device)
            for moment in (windows.scaler.mean, windows.scaler.std)
        )
        low, high = torch.from_numpy(self.bounds()).to(windows.device)[..., None]
        size = 32 if self.settings.model.preset == "paper" else max(1, 512 // len(targets))
        for chunk in origins.split(size):
            batch, mean, std = windows.whole(chunk), means[groups[chunk]], stds[groups[chunk]]
            forecast = predict(batch)
            bands = self.intervals.around(forecast, windows, batch, quantiles)
            if self.settings.data.bounds:
                slack = 1e-6  # so that a value at a bound is exactly there, once clipped in its own units
                floor = ((low - mean) / std - slack).float()
                ceiling = ((high - mean) / std + slack).float()
                forecast = forecast.clamp(floor, ceiling)
                bands = bands.clamp(floor[..., None], ceiling[..., None])
            yield Forecasts(batch, forecast, bands, mean, std)

    def bounds(self) -> np.ndarray:
        """(2, targets): the lowest and highest value of each, in its own units."""
        given = [self.settings.data.bounds.get(name, (None, None)) for name in self.schema.targets]
        return np.where(np.isnan(limits := np.array(given, float).T), [[-np.inf], [np.inf]], limits)

    @reused_memory()
    def score(self, windows: Windows, part: Part, most: int | None = None) -> Scores:
        """Scores every window of `part`, or an even spread of about `most` series-windows."""
        shape, quantiles = self.shape, sorted(self.settings.model.quantiles)
        origins = windows.origins(part, shape.seq_len, shape.pred_len)
        origins = spread(origins, max(48, most // shape.n_targets)) if most else origins
        delays = {1, min(shape.season, shape.seq_len), min(shape.pred_len, shape.seq_len)}
        copies = [repeat(windows, delay, shape.pred_len) for delay in sorted(delays)]
        scores = Scores(quantiles)
        with Progress("Scoring", len(origins)) as progress:
            for batch, forecast, bands, mean, std in self.forecasts(windows, origins, quantiles):
                actual = batch.take(windows.values, 0, shape.pred_len)
                mask = batch.take(windows.observed, 0, shape.pred_len)
                scores.add(forecast, actual, mask, mean.float(), std.float())
                scores.add_echoes(forecast, actual, mask, [copy(batch) for copy in copies])
                if len(quantiles) > 1:
                    scores.add_bands(bands, actual, mask)
                progress.update(scores.windows)
        return scores

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.scaler.save(folder / "scaler.safetensors")
        state = nn.ModuleDict({"method": self.method, "intervals": self.intervals}).state_dict()
        save_file(
            {key: value.contiguous() for key, value in state.items()},
            folder / "weights.safetensors",
        )
        facts = {
            "format": FORMAT,
            "sha256": _checksum(folder),
            "settings": asdict(self.settings),
            "schema": self.schema.to_json(),
            "shape": self.shape._asdict(),
            "seen_until": self.seen_until,
            "validation": self.validation,
        }
        (folder / "model.json").write_text(json.dumps(facts, indent=1))

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        try:
            facts = json.loads((folder / "model.json").read_text())
            if facts["format"] != FORMAT:
                raise InformerError(
                    f"The model in {folder} has format {facts['format']}, and this release reads "
                    f"format {FORMAT}; upgrade informer-pipeline."
                )
            if facts["sha256"] != _checksum(folder):
                raise ValueError("its files do not match their checksum")
            settings, shape = Settings.from_groups(facts["settings"]), Shape(**facts["shape"])
            with torch.random.fork_rng([]):
                method = METHODS[settings.model.preset](settings, shape)
                intervals = Intervals(shape)
            parts = nn.ModuleDict({"method": method, "intervals": intervals})
            parts.load_state_dict(load_file(folder / "weights.safetensors"))
            scaler = Scaler.load(folder / "scaler.safetensors")
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            raise InformerError(f"{folder} does not hold a whole saved model: {error}") from error
        parts.to(choose_device(device)).eval()
        schema = Schema.from_json(facts["schema"])
        return cls(
            settings, schema, scaler, method, intervals, facts["seen_until"], facts["validation"]
        )


def _checksum(folder: Path) -> str:
    files = (folder / f"{name}.safetensors" for name in ("scaler", "weights"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
