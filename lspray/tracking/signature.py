"""What a logged model tells MLflow that it takes and gives, and an example of a request."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

from lspray.data.reading import Reading

# The roles of the columns that prediction needs beside the features, each with its value in the example.
_NEEDED_ROLES = {
    "bag": "example",
    "time": 0,
    "channel": "",
    "file": "path/to/a/file",
    "text": "A text.",
    "covariates": 0,
}
_OPTIONAL_ROLES = ("id", "row_id")
_WIDEST_EXAMPLE = 10_000


def describe(folder: Path) -> tuple[ModelSignature, Any]:
    """Return the signature of the model in `folder`, and an input example if it has one.

    Every input column has the type `any`, so that lspray reads its cells as it reads a file's. With `double`, MLflow
    would refuse whole numbers and gaps such as `?`; with `string`, a column of ids that pandas has read as numbers;
    and with no signature, its server would turn the category `1.10` into 1.1. The example is made up, since a training
    row may be confidential.
    """
    first_member = folder / "members/0/model.json"
    described = json.loads((first_member if first_member.exists() else folder / "model.json").read_bytes())
    reading, outputs = Reading.from_json(described["reading"]), _outputs(described)
    if required := _example_row(reading, described["feature_names"]):
        assert reading.columns
        optional = [name for role in _OPTIONAL_ROLES for name in reading.columns.names.get(role, ())]
        inputs: list[ColSpec | TensorSpec] = [ColSpec(AnyType(), name) for name in required]
        inputs += [ColSpec(AnyType(), name, required=False) for name in optional if name and name not in required]
        return ModelSignature(Schema(inputs), outputs), pd.DataFrame([required])
    # Any schema of inputs would make MLflow refuse some of the forms in which such a model takes examples.
    takes_rows = described["view"]["structure"] == "bags" and not (reading.columns or reading.encoder)
    if takes_rows and described["n_features"] <= _WIDEST_EXAMPLE:
        return ModelSignature(outputs=outputs), [[[0.0] * described["n_features"]]]
    return ModelSignature(outputs=outputs), None


@cache
def read_any_as_text() -> None:
    """Have MLflow's server read a CSV request for columns of the type `any`, as text.

    By itself it refuses such a request, because `Schema.pandas_types` raises for that type. It has no setting for
    this, so the method is wrapped. Every other schema is left to MLflow.
    """
    mlflows_own = Schema.pandas_types

    def pandas_types(self: Schema) -> list[Any]:
        if all(isinstance(column.type, AnyType) for column in self.inputs):
            return [object] * len(self.inputs)
        return mlflows_own(self)

    Schema.pandas_types = pandas_types  # type: ignore[method-assign]


def _example_row(reading: Reading, feature_names: list[str] | None) -> dict[str, Any]:
    """Return a value for each column that the model needs; nothing, unless it was trained on a table with names."""
    columns = reading.columns
    if not columns or not columns.names:
        return {}
    row: dict[str, Any] = {}
    for role, value in _NEEDED_ROLES.items():
        row |= dict.fromkeys(columns.names.get(role, ()), value)
    features = (columns.features or feature_names or []) if columns.count else []
    row |= dict.fromkeys(features, 0.0)
    categorical = [features[position] for position in columns.categorical]
    known = dict(zip(categorical, columns.categories or (), strict=False))
    known |= {covariate.name: list(covariate.categories) for covariate in reading.covariates if covariate.categories}
    row |= {name: next(filter(None, categories), "") for name, categories in known.items()}
    return row if all(row) else {}  # a column without a name cannot be asked for


def _outputs(described: dict[str, Any]) -> Schema:
    """Return the columns of `lspray predict`. A structured output has lists in them, and so has a hidden path."""
    classes, is_whole = described["classes"], described["view"]["structure"] in ("bags", "sequences")
    number = "double" if is_whole else AnyType()
    if "survival" in described["layout"]:
        answer = [ColSpec("double", "risk")]
    else:
        kinds = {str: "string", int: "long", bool: "boolean", float: "double"}
        label = kinds[type(classes[0])] if classes else "double"
        answer = [ColSpec(label if is_whole else AnyType(), "label"), ColSpec("double", "score")]
    chances = [ColSpec(number, f"p_{name}") for name in classes] if described["calibration"] else []
    return Schema([ColSpec("string", "example"), *answer, ColSpec(AnyType(), "latent"), *chances])
