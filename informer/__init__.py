"""Long-horizon forecasting: `Forecaster(pred_len=24).fit(frame).predict(frame)`.

`Method` and the names beside it are for those who add a method of their own.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from informer.errors import ForecastWarning, InformerError

if TYPE_CHECKING:
    from informer.data import Split
    from informer.features import Panel
    from informer.forecaster import Forecaster
    from informer.methods import Abilities, Forecast, Method
    from informer.settings import ModelSettings

__all__ = [
    "Abilities",
    "Forecast",
    "ForecastWarning",
    "Forecaster",
    "InformerError",
    "Method",
    "ModelSettings",
    "Panel",
    "Split",
]
_HOMES = {
    "Abilities": "methods",
    "Forecast": "methods",
    "Forecaster": "forecaster",
    "Method": "methods",
    "ModelSettings": "settings",
    "Panel": "features",
    "Split": "data",
}


def __getattr__(name: str) -> Any:
    """Imports a name when it is first used, so that `informer --help` does not wait for pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"informer.{_HOMES[name]}"), name)
