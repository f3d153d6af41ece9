"""One registered model for each data set and forecast shape."""

from informer.data import Schema
from informer.settings import Settings
from pipeline.sources.source import slug


def model_name(dataset: str, schema: Schema, settings: Settings) -> str:
    """ETTh1-M-24 forecasts every column; ETTh1-MS-OT-24 and ETTh1-S-OT-24 forecast one.

    The shape is the one that was asked for, so a file that loses a column keeps its model.
    """
    data, pred_len = settings.data, settings.window.pred_len
    features = data.features or ("MS" if data.target else "M")
    target = "" if features == "M" else f"-{slug(schema.targets[0])}"
    return f"{dataset}-{features}{target}-{pred_len}"
