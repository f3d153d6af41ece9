"""Errors summed batch by batch, so that no evaluation holds every prediction."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

NEAR_ZERO = 1e-3  # in deviations: a percentage of less than this is left out of MAPE and MSPE


class Scores:
    """Tensors are (windows, series, pred_len), on the standardised scale. Missing actuals do not count."""

    def __init__(self, quantiles: Sequence[float]) -> None:
        self.quantiles, self.windows = quantiles, 0
        self.sums: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), dtype=torch.float64))

    def _add(self, name: str, values: Tensor) -> None:
        self.sums[name] = self.sums[name] + values.sum((0, 1)).cpu()

    def add(
        self, forecast: Tensor, actual: Tensor, mask: Tensor, mean: Tensor, std: Tensor
    ) -> None:
        self.windows += len(forecast)
        error = (forecast - actual).abs() * mask
        self._add("count", mask)
        for suffix, unit, offset in (("", 1, 0), ("_original", std, mean / std)):
            self._add("mae" + suffix, error * unit)
            self._add("mse" + suffix, (error * unit).square())
            size = (actual + offset).abs()
            counted = mask & (size > NEAR_ZERO)
            share = error * counted / size.clamp(NEAR_ZERO)
            self._add("nonzero" + suffix, counted)
            self._add("mape" + suffix, share)
            self._add("mspe" + suffix, share.square())

    def add_bands(self, bands: Tensor, actual: Tensor, mask: Tensor) -> None:
        pinball = torch.zeros_like(actual)
        for level, band in zip(self.quantiles, bands.unbind(-1), strict=True):
            pinball += (actual - band) * (level - (actual < band).float())
        self._add("pinball", pinball * mask / len(self.quantiles))
        slack = 1e-5  # a value on the band's edge is inside it, rounding or no
        self._add(
            "coverage",
            mask & (actual >= bands[..., 0] - slack) & (actual <= bands[..., -1] + slack),
        )

    def add_echoes(
        self, forecast: Tensor, actual: Tensor, mask: Tensor, copies: list[Tensor]
    ) -> None:
        """How much the forecast moves, and how far it is from a copy of its own input."""
        for name, values in (("forecast_movement", forecast), ("actual_movement", actual)):
            self._add(name, (values - values.mean(-1, keepdim=True)).abs() * mask)
        for i, copy in enumerate(copies):
            self._add(f"from_copy_{i}", (forecast - copy).abs() * mask)

    def summary(self) -> dict[str, float]:
        total = {name: float(values.sum()) for name, values in self.sums.items()}
        scores = {}
        for suffix in ("", "_original"):
            for name in ("mae", "mse", "mape", "mspe"):
                count = total["count"] if name in ("mae", "mse") else total["nonzero" + suffix]
                scores[name + suffix] = total[name + suffix] / max(count, 1)
            scores["rmse" + suffix] = scores["mse" + suffix] ** 0.5
        return scores | {
            name: total[name] / max(total["count"], 1)
            for name in ("coverage", "pinball")
            if name in total
        }

    def by_lead(self, name: str) -> list[float]:
        return (self.sums[name] / self.sums["count"].clamp(1)).tolist()

    def flags(self) -> list[str]:
        total = {name: float(values.sum()) for name, values in self.sums.items()}
        flags = []
        if total["forecast_movement"] < 0.05 * total["actual_movement"]:
            flags.append(
                "The forecast is flat: it moves less than a twentieth as much as the data."
            )
        if min(total[name] for name in total if name.startswith("from_copy")) < 0.1 * total["mae"]:
            flags.append("The forecast is only a delayed copy of its input.")
        return flags
