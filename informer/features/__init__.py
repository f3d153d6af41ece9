"""What methods read of a table: scaled values, seasons, the calendar, and windows."""

from informer.features.calendar import calendar_marks, count_marks, is_holiday
from informer.features.outliers import lone_outliers
from informer.features.panel import Panel, Shape, evenly, first_negatives, windows
from informer.features.scaler import Scaler, season_of
from informer.features.zeros import always_zero

__all__ = [
    "Panel",
    "Scaler",
    "Shape",
    "always_zero",
    "calendar_marks",
    "count_marks",
    "evenly",
    "first_negatives",
    "is_holiday",
    "lone_outliers",
    "season_of",
    "windows",
]
