"""Write the reference pages from the code, so that they cannot drift from it.

python docs/reference/generate.py --write    rewrites the pages beside this file
python docs/reference/generate.py            only says whether they are up to date
"""

import argparse
import ast
import inspect
import pkgutil
import sys
import textwrap
from itertools import pairwise
from pathlib import Path

import typer

from lspray.cli import app
from lspray.data.column_specs import Indicator, Join, Survival, TruthSpec
from lspray.data.encoder_spec import Encoder
from lspray.data.keys import DataKeys
from lspray.data.window_spec import Window
from lspray.sweep.config import sections
from lspray.sweep.config.space import WrittenRange

FOLDER = Path(__file__).parent
NOTICE = "<!-- Written by docs/reference/generate.py from the code. Edit the code, not this page. -->"

# The keys of `data` are too many for one table. Each must be in one of these groups.
DATA_GROUPS = {
    "Where the data is": "path test_path format join file root skip_bad_files",
    "What to predict": "label task survival positive relabel label_type",
    "What an example is": "bag structure time channel id row_id",
    "Which columns are features": "ignore keep categorical missing covariates",
    "How examples are split": "group fold train_folds test_folds site",
    "How a file is written": "header delimiter decimal encoding sheet token channels",
    "Features and candidates that lspray makes": (
        "window text encoder features rate front_end neighbourhood edge_features noise"
    ),
    "Judging the evidence": "truth",
    "Other sources": "loader loader_path options builtin samples",
}

# Each section of a sweep file that has fixed keys, with the class that checks it.
KEY_SECTIONS = {
    "Top-level keys": sections.Heading,
    "`data`": DataKeys,
    "`data.join`": Join,
    "`data.survival`": Survival,
    "`event` and `censored`": Indicator,
    "`data.window`": Window,
    "`data.encoder`": Encoder,
    "`data.truth`": TruthSpec,
    "`protocol`": sections.ProtocolOptions,
    "`search`": sections.SearchOptions,
    "`threshold`": sections.OperatingPoint,
    "`resources`": sections.Resources,
    "`conditions`": sections.Scoring,
    "Ranges": WrittenRange,
    "`ensemble`": sections.EnsembleOptions,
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
        "lspray.NeuralLatentSurvival",
        "lspray.NeuralChainCRF",
        "lspray.nn.entropy_pool",
        "lspray.nn.ChainLoss",
        "lspray.nn.GraphLoss",
    ],
    "Data": ["lspray.data.load"],
    "Errors and warnings": ["lspray.InputError", "lspray.errors.RunError", "lspray.data.DataWarning"],
    "Statistics": ["lspray.stats.compare", "lspray.stats.compare_across", "lspray.stats.interval"],
    "Inference": [
        "lspray.inference.FactorGraph",
        "lspray.inference.FactorGraph.pairwise",
        "lspray.inference.FactorGraph.chain",
        "lspray.inference.FactorGraph.grid",
        "lspray.inference.read_uai",
        "lspray.inference.solve",
        "lspray.inference.grid_edges",
    ],
}
MATHEMATICAL = ("Estimators", "Estimators and losses that need PyTorch", "Inference")

# What these functions return is never built by hand, so the page shows its members and not its constructor.
RETURNED = {
    "lspray.auto": ("lspray.auto.result:AutoResult", ["leaderboard", "model", "model_path"]),
    "lspray.load_model": (
        "lspray.pipeline.predictor:Predictor",
        ["predict", "predict_proba", "explain", "read", "classes_"],
    ),
}


def page(title, introduction, parts):
    return "\n\n".join([NOTICE, f"# {title}", introduction, *parts]) + "\n"


def table(heads, rows):
    """Return a Markdown table, without the last column if that is empty."""
    if not any(row[-1] for row in rows):
        heads, rows = heads[:-1], [row[:-1] for row in rows]
    lines = [heads, ["---"] * len(heads), *rows]
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in line] for line in lines]
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def shown_default(value):
    if value is None or value in ("", (), [], {}):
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
            if parameter.param_type_name == "argument":
                written = (parameter.metavar or parameter.name.upper()).strip("[]")
                usage += f" {written}" if parameter.required else f" [{written}]"
                names = written.split("|")
            else:
                names = [f"{option} {parameter.metavar or ''}".strip() for option in parameter.opts]
                names += parameter.secondary_opts
                if parameter.required:
                    usage += f" {names[0]}"
            meaning = parameter.help
            if parameter.envvar:
                meaning += f" The environment variable `{parameter.envvar}` sets it too."
            default = "" if parameter.default is False else shown_default(parameter.default)
            rows.append([" or ".join(f"`{each}`" for each in names), meaning, default])
        parts += [f"## `lspray {name}`", f"```text\n{usage} [OPTIONS]\n```", inspect.cleandoc(command.help)]
        parts.append(table(["argument", "meaning", "default"], rows))
    introduction = (
        "This page lists every command with its arguments. `lspray COMMAND --help` prints the same text. "
        "The exit status is 0 when a command is done, 2 for bad input, and 1 for anything else."
    )
    return page("Commands", introduction, parts)


def key_meanings(section):
    """Return the docstring under each field of a class. pydantic could collect them, but would slow every import."""
    (definition,) = ast.parse(inspect.getsource(section)).body
    return {
        field.target.id: following.value.value
        for field, following in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def key_table(section, keys):
    rows, meanings = [], key_meanings(section)
    for key in keys:
        field = section.model_fields[key]
        if key not in meanings:
            sys.exit(f"{section.__name__}.{key} has no docstring, so the reference cannot say what it means")
        default = "" if field.is_required() else shown_default(field.get_default(call_default_factory=True))
        rows.append([f"`{key}`", meanings[key], default])
    return table(["key", "meaning", "default"], rows)


def keys_page():
    if ungrouped := set(DataKeys.model_fields) - set(" ".join(DATA_GROUPS.values()).split()):
        sys.exit(f"add these data keys to DATA_GROUPS in {__file__}: {', '.join(sorted(ungrouped))}")
    parts = []
    for title, section in KEY_SECTIONS.items():
        parts += [f"## {title}", inspect.getdoc(section)]
        if section is DataKeys:
            for group, keys in DATA_GROUPS.items():
                parts += [f"### {group}", key_table(section, keys.split())]
        else:
            parts.append(key_table(section, section.model_fields))
    introduction = (
        "This page lists the fixed keys of a sweep file. [The sweep file](../sweep-file.md) explains how they work "
        "together, and describes `methods` and `model`. [Data](../data.md) shows the data keys in use.\n\n"
        "A column is given by its name, or by its index from 0, where -1 is the last. Messages count lines and "
        "columns from 1, as an editor does. A data key that the format would ignore is an error."
    )
    return page("Sweep keys", introduction, parts)


def call_of(name, function):
    """Return the call with its arguments and their defaults, without the annotations."""
    signature = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return f"{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}"


def returned_parts(path, members):
    """Return the sections on a class that a function returns, and on those of its members that users call."""
    returned = pkgutil.resolve_name(path)
    parts = [f"### `{returned.__name__}`", inspect.getdoc(returned)]
    for name in members:
        member = getattr(returned, name)
        written = name if isinstance(member, property) else call_of(name, member)
        parts += [f"#### `{returned.__name__}.{written}`", inspect.getdoc(member)]
    return parts


def python_page():
    parts = []
    for title, names in PYTHON_NAMES.items():
        parts.append(f"## {title}")
        for name in names:
            # The package lspray.auto can be called, and hands its arguments to this function.
            found = pkgutil.resolve_name("lspray.auto.run:auto" if name == "lspray.auto" else name)
            parts.append(f"### `{name}`")
            if not (inspect.isclass(found) and issubclass(found, Exception)):
                call = textwrap.fill(call_of(name, found), 100, subsequent_indent="    ", break_on_hyphens=False)
                parts.append(f"```text\n{call}\n```")
            text = inspect.getdoc(found)
            # Markdown would mangle the indented lists and the subscripts of the mathematical docstrings.
            parts.append(f"```text\n{text}\n```" if title in MATHEMATICAL else text)
            if name in RETURNED:
                parts += returned_parts(*RETURNED[name])
    introduction = (
        "This page lists the functions and classes that you can call from Python. The estimators follow "
        "scikit-learn's conventions, and import none of Ray, Optuna and MLflow. In shapes, n counts the examples, "
        "D the features, K the classes, H the candidates or hidden states, and T the positions of a sequence."
    )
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
