"""Write the reference pages from the code, so that they cannot drift from it.

python docs/reference/generate.py --write    rewrites the pages beside this file
python docs/reference/generate.py            only says whether they are up to date
"""

import argparse
import inspect
import pkgutil
import sys
from pathlib import Path

import typer

from lspray.cli import app
from lspray.data.column_specs import TruthSpec
from lspray.data.encoder_spec import Encoder
from lspray.data.spec import DataSpec
from lspray.data.window_spec import Window
from lspray.sweep.config import sections

FOLDER = Path(__file__).parent
NOTICE = "<!-- Written by docs/reference/generate.py from the code. Edit the code, not this page. -->"

# Each section of a sweep file that has fixed keys, with the class that checks it.
KEY_SECTIONS = {
    "At the top": sections.Heading,
    "`data`": DataSpec,
    "`data.window`": Window,
    "`data.truth`": TruthSpec,
    "`data.encoder`": Encoder,
    "`protocol`": sections.ProtocolOptions,
    "`search`": sections.SearchOptions,
    "`resources`": sections.Resources,
    "An `ensemble` under `methods`": sections.EnsembleOptions,
}

PYTHON_NAMES = {
    "Sweeps and saved models": ["lspray.auto", "lspray.run_sweep", "lspray.load_model", "lspray.report.write_report"],
    "Estimators": [
        "lspray.LatentClassifier",
        "lspray.LatentRegressor",
        "lspray.LatentSurvival",
        "lspray.HiddenChainClassifier",
        "lspray.ChainCRF",
        "lspray.GraphCRF",
        "lspray.StructuredSVM",
    ],
    "Estimators and losses that need PyTorch": [
        "lspray.NeuralLatentClassifier",
        "lspray.NeuralLatentRegressor",
        "lspray.NeuralChainCRF",
        "lspray.nn.entropy_pool",
        "lspray.nn.ChainLoss",
        "lspray.nn.GraphLoss",
    ],
    "Data": ["lspray.data.load", "lspray.InputError", "lspray.data.DataWarning"],
    "Statistics": ["lspray.stats.compare", "lspray.stats.compare_across", "lspray.stats.interval"],
    "Inference": ["lspray.inference.FactorGraph", "lspray.inference.solve", "lspray.inference.grid_edges"],
}


def page(title, introduction, parts):
    return "\n\n".join([NOTICE, f"# {title}", introduction, *parts]) + "\n"


def table(heads, rows):
    lines = [heads, ["---"] * len(heads), *rows]
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def shown_default(value):
    if value is None or value in ((), [], {}):
        return ""
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return f"`{value}`"


def commands_page():
    parts = []
    for name, command in typer.main.get_command(app).commands.items():
        if command.hidden:
            continue
        rows, usage = [], f"lspray {name}"
        for parameter in command.params:
            if getattr(parameter, "hidden", False):
                continue
            if parameter.param_type_name == "argument":
                written = (parameter.metavar or parameter.name).upper()
                usage += f" {written}" if parameter.required else f" [{written}]"
            else:
                written = ", ".join(parameter.opts + parameter.secondary_opts)
            default = "" if parameter.default is False else shown_default(parameter.default)
            rows.append([f"`{written}`", parameter.help or "", default])
        parts += [f"## `{usage}`", inspect.cleandoc(command.help), table(["argument", "meaning", "default"], rows)]
    introduction = (
        "Every command also explains itself under `--help`. "
        "The exit status is 0 when it is done, 2 for bad input, and 1 for anything else."
    )
    return page("Commands", introduction, parts)


def keys_page():
    parts = []
    for title, section in KEY_SECTIONS.items():
        rows = []
        for key, field in section.model_fields.items():
            if not field.description:
                sys.exit(f"{section.__name__}.{key} has no docstring, so the reference cannot say what it means")
            default = "" if field.is_required() else shown_default(field.get_default(call_default_factory=True))
            rows.append([f"`{key}`", field.description, default])
        parts += [f"## {title}", table(["key", "meaning", "default"], rows)]
    introduction = (
        "These are the fixed keys of a sweep file. [The sweep file](../sweep-file.md) explains how they work "
        "together, and describes `methods`, `model` and `conditions`. [Data](../data.md) describes the formats. "
        "A column is given by its name, or by its index from 0, where -1 is the last."
    )
    return page("Sweep keys", introduction, parts)


def call_of(name, function):
    """Return the call with its arguments and their defaults, without the annotations."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"


def python_page():
    parts = []
    for title, names in PYTHON_NAMES.items():
        parts.append(f"## {title}")
        for name in names:
            # The package lspray.auto can be called, and hands its arguments to this function.
            found = pkgutil.resolve_name("lspray.auto.run:auto" if name == "lspray.auto" else name)
            parts.append(f"### `{name}`")
            if not (inspect.isclass(found) and issubclass(found, Exception)):
                parts.append(f"```python\n{call_of(name, found)}\n```")
            parts.append(f"```text\n{inspect.getdoc(found)}\n```")
    introduction = "The estimators follow scikit-learn's conventions, and import none of Ray, Optuna and MLflow."
    return page("Python", introduction, parts)


def main():
    parser = argparse.ArgumentParser(description="Check or rewrite the reference pages.")
    parser.add_argument("--write", action="store_true", help="rewrite the pages")
    write = parser.parse_args().write
    for name, text in {"commands.md": commands_page(), "keys.md": keys_page(), "python.md": python_page()}.items():
        path = FOLDER / name
        if write:
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path} is out of date; run: python docs/reference/generate.py --write")


if __name__ == "__main__":
    main()
