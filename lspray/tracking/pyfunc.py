"""Log a model folder as an MLflow pyfunc model, from code, so that nothing is pickled."""

from pathlib import Path
from typing import Any

import mlflow
from mlflow.pyfunc import PythonModel
from mlflow.pyfunc import log_model as log_pyfunc

from lspray import __version__


class SavedModel(PythonModel):
    """Takes a DataFrame laid out like the training table, or examples as `Model.predict` does."""

    def load_context(self, context: Any) -> None:
        from lspray.pipeline.model_file import load_model

        self._model = load_model(context.artifacts["model"])

    # MLflow would read annotations here as a schema for the input.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        import pandas as pd

        return pd.DataFrame(self._model.predict(model_input))


def log_model(client: Any, experiment: str, run_id: str, folder: Path) -> None:
    for earlier in client.search_logged_models([experiment], f"source_run_id = '{run_id}'"):
        client.delete_logged_model(earlier.model_id)
    with mlflow.start_run(run_id):
        log_pyfunc(
            name="model",
            python_model=str(Path(__file__).with_name("pyfunc_code.py")),
            artifacts={"model": str(folder)},
            pip_requirements=[f"lspray=={__version__}"],
            signature=False,
        )
