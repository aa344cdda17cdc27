"""Log a model folder as an MLflow pyfunc model, from code, so that nothing is pickled.

lspray is on no package index, so a logged model carries lspray's source, and requires only the libraries it uses.
"""

import io
import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, packages_distributions, version
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model
from mlflow.protos.databricks_pb2 import BAD_REQUEST
from mlflow.pyfunc import PythonModel, save_model

from lspray.data.findings import FindingKind
from lspray.errors import InputError
from lspray.tracking.signature import describe, read_any_as_text

_LIBRARIES = (
    *("mlflow", "numpy", "scipy", "scikit-learn", "numba", "llvmlite", "pandas", "pyarrow", "pydantic"),
    *(
        "chardet",
        "clevercsv",
        "filelock",
        "fsspec",
        "h5py",
        "liac-arff",
        "openpyxl",
        "pillow",
        "psutil",
        "threadpoolctl",
        "xopen",
    ),
)
_BY_FORMAT = {"lightgbm": ["lightgbm"], "skops": ["skops"], "safetensors": ["torch", "safetensors"]}


class RequestError(MlflowException, InputError):
    """Bad input to a logged model. MLflow's server passes on the message of its own kind of error, and of no other."""

    def __init__(self, message: str) -> None:
        super().__init__(message, error_code=BAD_REQUEST)


class SavedModel(PythonModel):
    """Takes what `load_model(folder).predict` takes, and gives the columns of `lspray predict`.

    Every logged model imports this class by this name.
    """

    def load_context(self, context: Any) -> None:
        from lspray.pipeline.model_file import load_model

        read_any_as_text()
        self._model = load_model(context.artifacts["model"])

    # MLflow would read annotations here as a schema for the input.
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN201
        try:
            return self._answers(_as_sent(model_input))
        except InputError as error:
            raise RequestError(str(error)) from None

    def _answers(self, examples: Any) -> pd.DataFrame:
        model, data = self._model, self._model.dataset(examples)
        for finding in data.findings:
            # A file's reader warns of such a cell and goes on, but a warning would not reach a server's client.
            if finding.kind is FindingKind.ODD_CELLS:
                raise InputError(f"{finding.message} A logged model refuses that; for a gap, send an empty cell")
        answers, probabilities = zip(*model.answers(data), strict=True)
        table = pd.DataFrame(list(answers))
        if model.has_probabilities:
            columns = zip(*(p.T.tolist() for p in probabilities), strict=True)
            table = table.assign(**{f"p_{name}": list(p) for name, p in zip(model.classes, columns, strict=False)})
        return table


def _as_sent(given: Any) -> Any:
    """Undo what MLflow makes of a dictionary whose columns are all lists of text: one row, with a list in each cell."""
    is_one_row = isinstance(given, pd.DataFrame) and len(given) == 1
    if is_one_row and any(isinstance(cell, list) for cell in given.iloc[0]):
        return given.iloc[0].to_dict()
    return given


def log_model(
    client: Any, experiment: str, run_id: str, folder: Path, name: str = "model", setting: dict[str, str] | None = None
) -> str:
    """Returns the logged model's id. The run gets a copy, since `runs:/RUN/model` finds no model of another name."""
    earlier = client.search_logged_models([experiment], f"source_run_id = '{run_id}'")
    name = re.sub(r"""[/:.%"']""", "_", name)[:250]
    logged = client.create_logged_model(experiment, name, run_id, params=setting).model_id
    try:
        with tempfile.TemporaryDirectory() as scratch:
            source, saved = Path(scratch, "lspray.zip"), str(Path(scratch, "model"))
            source.write_bytes(_source())
            copy = shutil.copytree(folder, Path(scratch, "saved"))  # MLflow would read the folder's name as a URL
            signature, example = describe(folder)
            save_model(
                saved,
                python_model=str(Path(__file__).with_name("pyfunc_code.py")),
                artifacts={"model": str(copy), "source": str(source)},
                pip_requirements=requirements(folder),
                signature=signature,
                input_example=example,
                mlflow_model=Model(run_id=run_id, model_id=logged),
            )
            client.log_artifacts(run_id, saved, "model")
            client.log_model_artifacts(logged, saved)
    except Exception:
        with suppress(Exception):
            client.delete_logged_model(logged)
        raise
    client.finalize_logged_model(logged, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged, 0)])
    for model in earlier:
        client.delete_logged_model(model.model_id)
    return str(logged)


def requirements(folder: Path) -> list[str]:
    """The libraries that the model in `folder` and its members need, at the installed versions."""
    pins = []
    for library in dict.fromkeys((*_LIBRARIES, *_extra_libraries(folder))):
        with suppress(PackageNotFoundError):
            pins.append(f"{library}=={version(library).partition('+')[0]}")  # no index has a build such as +cpu
    return pins


def _extra_libraries(folder: Path) -> Iterator[str]:
    for file in sorted(folder.rglob("*")):
        formats = [file.suffix[1:]]
        if file.suffix == ".npz":
            with zipfile.ZipFile(file) as arrays:
                formats = [Path(name).stem for name in arrays.namelist()]
        yield from (library for name in formats for library in _BY_FORMAT.get(name, ()))
        if file.name == "model.json":
            description = json.loads(file.read_bytes())
            if "encoder" in description.get("reading", {}):
                yield from ("torch", "transformers", "safetensors", "imagecodecs", "tifffile", "timm")
            if "recordings" in description.get("reading", {}):
                yield from ("soundfile", "wfdb")
            if estimator := (description.get("arguments") or {}).get("estimator"):
                package = re.split("[.:]", estimator)[0]
                yield from () if package in ("sklearn", "lspray") else _distributions().get(package, ())


_distributions = cache(packages_distributions)


@cache
def _source() -> bytes:
    package, content = Path(__file__).parents[1], io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in sorted(package.rglob("*.py")):
            archive.write(file, file.relative_to(package.parent))
    return content.getvalue()
