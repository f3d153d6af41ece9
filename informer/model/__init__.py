"""A fitted model: how it is made, stored, asked for tomorrow, and tried on the past."""

from informer.model.fitted import Model, unfitted_method
from informer.model.prediction import Prediction, attention, predict
from informer.model.rolling import last_cutoffs, rolling_forecasts
from informer.model.saving import load, save

__all__ = [
    "Model",
    "Prediction",
    "attention",
    "last_cutoffs",
    "load",
    "predict",
    "rolling_forecasts",
    "save",
    "unfitted_method",
]
