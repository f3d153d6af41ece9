"""From the few quantiles that a method learns to any that are asked for."""

from collections.abc import Sequence

import numpy as np

from informer.data import Values


def logit(levels: Sequence[float]) -> Values:
    shares = np.asarray(levels, float)
    return np.asarray(np.log(shares / (1 - shares)))


def interpolate(quantiles: Values, knots: Sequence[float], levels: Sequence[float]) -> Values:
    """`quantiles` has the levels `knots` on its last axis, and the result has `levels` there.

    It is a straight line in the logit of the level, also beyond the outer knots. That gives
    exponential tails, as forecast errors mostly have.
    """
    known, wanted = logit(knots), logit(levels)
    right = np.searchsorted(known, wanted).clip(1, len(known) - 1)
    share = (wanted - known[right - 1]) / (known[right] - known[right - 1])
    ordered = np.sort(quantiles)
    below, above = ordered[..., right - 1], ordered[..., right]
    return np.asarray(below + share * (above - below))
