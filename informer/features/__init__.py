"""What methods read of a table: scaled values, seasons, the calendar, and windows."""

from informer.features.calendar import calendar_marks, count_marks
from informer.features.holidays import Holidays, require_named_series
from informer.features.identity import Identities
from informer.features.leads import lead_bands
from informer.features.outliers import lone_outliers
from informer.features.panel import GOLDEN_RATIO, Panel, Shape, evenly, first_negatives, windows
from informer.features.scaler import Scaler, season_of
from informer.features.zeros import always_zero

__all__ = [
    "GOLDEN_RATIO",
    "Holidays",
    "Identities",
    "Panel",
    "Scaler",
    "Shape",
    "always_zero",
    "calendar_marks",
    "count_marks",
    "evenly",
    "first_negatives",
    "lead_bands",
    "lone_outliers",
    "require_named_series",
    "season_of",
    "windows",
]
