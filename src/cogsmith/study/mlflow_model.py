"""The predictor as an MLflow model. MLflow stores this file, and runs it on loading."""

from typing import Any

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

import cogsmith


class ChoiceRates(PythonModel):
    def predict(self, context: Any, model_input, params: Any = None) -> Any:  # type: ignore[no-untyped-def]
        # `model_input` has no annotation, since MLflow would read one as a schema to enforce.
        return cogsmith.predict(model_input, context.artifacts["predictor"])


set_model(ChoiceRates())
