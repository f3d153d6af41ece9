"""What the network is told beside the values: when each token is, and of which series."""

import numpy as np
import torch
import torch.nn.functional as F
from einops import repeat
from numpy.typing import NDArray
from torch import Tensor

from informer.data import DAY, YEAR
from informer.features import Identities, Panel, Shape, calendar_marks, count_marks
from informer.features.identity import MOST_ATTRIBUTES, MOST_NAMED_SERIES, NAMELESS_SHARE
from informer.methods.patched.settings import PatchedSettings
from informer.nn.windows import Batch, Windows

PHASE_MARKS = 2  # a sine and a cosine
DATE_MARKS = 7 + PHASE_MARKS  # the weekday, and the time of year
SERIES_MARKS = MOST_NAMED_SERIES + MOST_ATTRIBUTES + 1  # and the height above zero
SPREAD_FLOOR = 0.01


def count_own_marks(settings: PatchedSettings, shape: Shape) -> int:
    if settings.embed != "timeF":
        return count_marks(shape.clock, settings.embed)
    phase_and_spread = PHASE_MARKS + 1
    return phase_and_spread + (DATE_MARKS + SERIES_MARKS if settings.identity else 0)


class Marks:
    """Under `timeF` they replace the paper's, whose finer calendar would name single days."""

    def __init__(
        self, settings: PatchedSettings, shape: Shape, identities: Identities, windows: Windows
    ) -> None:
        self.settings, panel = settings, windows.panel
        if settings.embed != "timeF":
            by_row = calendar_marks(shape.clock, panel.table.times, settings.embed)
        elif settings.identity:
            by_row = np.hstack([_phase_marks(panel, shape), _date_marks(panel, shape)])
        else:
            by_row = _phase_marks(panel, shape)
        self.by_row = windows.tensor(by_row)
        attributes = windows.tensor(identities.attributes(panel)).float()
        self.attributes = F.pad(attributes, (0, MOST_ATTRIBUTES - attributes.shape[1]))
        self.places = windows.tensor(identities.places(panel))  # (groups, targets)
        self.zeros = windows.tensor(panel.scaler.zero).float()
        self.group_of_row = windows.tensor(panel.table.group_of_row)

    def of(
        self, batch: Batch, token_starts: Tensor, level: Tensor, spread: Tensor, training: bool
    ) -> Tensor:
        """(samples, tokens, marks). `level` and `spread` are (windows, series, 1)."""
        of_tokens = repeat(
            self.by_row[batch.origins[:, None] + token_starts],
            "window token mark -> (window series) token mark",
            series=spread.shape[1],
        )
        if self.settings.embed != "timeF":
            return of_tokens
        spread = spread + SPREAD_FLOOR
        of_series = [spread.log()]
        if self.settings.identity:
            groups = self.group_of_row[batch.origins, None].expand_as(batch.columns)
            names = torch.arange(MOST_NAMED_SERIES, device=level.device)
            named = self.places[groups, batch.columns, None] == names
            if training:
                named &= torch.rand_like(level) > NAMELESS_SHARE
            height = (level - self.zeros[groups, batch.columns, None]) / spread
            of_series += [named, self.attributes[groups], height.asinh() / 2]
        pattern = "window series mark -> (window series) token mark"
        for_each_token = repeat(torch.cat(of_series, -1), pattern, token=len(token_starts))
        return torch.cat([of_tokens, for_each_token], -1)


def _phase_marks(panel: Panel, shape: Shape) -> NDArray[np.float32]:
    """(rows, PHASE_MARKS): how far the season has come."""
    return _on_circle(shape.clock.count(panel.table.times) % shape.season / shape.season)


def _date_marks(panel: Panel, shape: Shape) -> NDArray[np.float32]:
    """(rows, DATE_MARKS). With under two years of history, a date would only name single days."""
    times = panel.table.times
    marks = np.zeros((len(times), DATE_MARKS), np.float32)
    if not shape.clock.numeric and shape.clock.seconds <= DAY:
        marks[np.arange(len(times)), times.day_of_week] = 1
        if panel.scaler.cycles[1] > 1:
            marks[:, -PHASE_MARKS:] = _on_circle(times.day_of_year.to_numpy() * DAY / YEAR)
    return marks


def _on_circle(shares: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.stack([np.sin(2 * np.pi * shares), np.cos(2 * np.pi * shares)], 1, dtype=np.float32)
