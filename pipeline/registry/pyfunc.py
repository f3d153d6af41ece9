"""The model as MLflow serves it. This file is copied into every logged model, with `informer`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from informer import Forecaster, InformerError
from informer.methods import imported_from


class InformerModel(PythonModel):
    """Raw rows in, dated forecast out. Known-future inputs go in rows whose targets are blank."""

    def load_context(self, context: PythonModelContext) -> None:
        self.user_code = context.artifacts.get("user_code")
        with imported_from(Path(self.user_code)) if self.user_code else nullcontext():
            self.forecaster = Forecaster.load(context.artifacts["model"])
        if self.user_code:  # for what a method imports only as it forecasts
            sys.path.append(self.user_code)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            return self.forecaster.predict(model_input, skip_ended=True, **params or {})
        except InformerError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None  # a 400 reply


set_model(InformerModel())
