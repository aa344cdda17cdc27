"""The code of every logged model. MLflow stores this file with the model, and runs it to load one."""

from mlflow.models import set_model

from lspray.tracking.pyfunc import SavedModel

set_model(SavedModel())
