"""The code of every logged model. MLflow stores this file with the model, and runs it to load one."""

import atexit
import shutil
import sys
import tempfile
import zipfile
from importlib.util import find_spec

from mlflow.models import set_model
from mlflow.pyfunc import PythonModel


class LoggedModel(PythonModel):
    """Uses the installed lspray, or else the source that was logged with the model."""

    def load_context(self, context):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        if not getattr(find_spec("lspray"), "origin", None):  # a mere folder of that name has none
            folder = tempfile.mkdtemp(prefix="lspray-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            with zipfile.ZipFile(context.artifacts["source"]) as source:
                source.extractall(folder)  # numba compiles only from files
            sys.path.append(folder)
        from lspray.tracking.pyfunc import SavedModel

        self._saved = SavedModel()
        self._saved.load_context(context)

    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        return self._saved.predict(context, model_input, params)


set_model(LoggedModel())
