"""Finds the times of day at which a series is always zero, as solar power is at night."""

import numpy as np

from informer.data import DAY, Flags, Rows
from informer.features.panel import Panel, Shape

SEASONS_AT_ZERO, LEAST_SEASONS_AT_ZERO = 14, 2
# In fewer seasons than these, a phase may be zero by chance. So most of the zeros must keep to a phase.
CONVINCING_SEASONS, LEAST_REGULAR_SHARE = 7, 0.85
LEAST_ACTIVE_SHARE = 0.2  # of the latest steps; below it, zeros are chance and not a time of day


def always_zero(panel: Panel, origins: Rows, shape: Shape) -> Flags:
    """(origins, series, pred_len): the steps whose phase was zero in each of the latest seasons."""
    n_seasons = min(SEASONS_AT_ZERO, shape.seq_len // shape.season)
    if shape.season == 1 or n_seasons < LEAST_SEASONS_AT_ZERO:
        return np.zeros((1, 1, 1), bool)
    zero = panel.history(origins, n_seasons * shape.season) == 0
    by_phase = zero.reshape(*zero.shape[:2], n_seasons, shape.season).all(2)
    active = (~zero).mean(-1, keepdims=True) > LEAST_ACTIVE_SHARE
    if n_seasons < CONVINCING_SEASONS:
        regular = by_phase.mean(-1) >= LEAST_REGULAR_SHARE * zero.mean(-1)
        active &= regular[..., None] & (shape.clock.seconds < DAY)
    return np.asarray((by_phase & active)[..., np.arange(shape.pred_len) % shape.season])
