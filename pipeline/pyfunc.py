"""The model as MLflow serves it. This file is copied into every logged model, with `informer`."""

from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from informer import Forecaster, InformerError


class InformerModel(PythonModel):
    """Raw rows in, dated forecast out. Known-future inputs go in rows whose targets are blank."""

    def load_context(self, context: PythonModelContext) -> None:
        self.forecaster = Forecaster.load(context.artifacts["model"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            return self.forecaster.predict(model_input)
        except InformerError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None  # a 400 reply


set_model(InformerModel())
