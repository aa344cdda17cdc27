"""The command that shows where a saved model finds its evidence."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lspray.cli import options
from lspray.errors import InputError

if TYPE_CHECKING:
    from lspray.data.dataset import Dataset
    from lspray.data.marks import Marks
    from lspray.data.reading import Reading
    from lspray.data.spec import DataSpec
    from lspray.pipeline.explanation import Explanation


def explain(
    model: options.ModelFolder,
    data: Annotated[
        str,
        Argument(
            help="The examples to explain, laid out like the training data. If they have labels, the mistakes are "
            "shown apart."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the files to.")] = Path("evidence"),
    most: Annotated[
        int, Option(min=1, max=500, help="How many right answers, and how many mistakes, the page shows at first.")
    ] = 24,
    geojson: Annotated[
        bool, Option("--geojson", help="Write GeoJSON for images too. Without it, only slides get GeoJSON.")
    ] = False,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change a data key, as in bag=id or truth.path=boxes.csv."),
    ] = None,
) -> None:
    """Show where a saved model finds its evidence.

    It writes every candidate's score and share to evidence.csv, and draws them in evidence.html.
    """
    from lspray.data.spec import DataSpec
    from lspray.data.truth import read_truth
    from lspray.pipeline.composite import Ensemble
    from lspray.pipeline.model_file import load_model
    from lspray.report.cells import guard_notice
    from lspray.report.evidence import page
    from lspray.report.evidence.cards import Cards, own_labels
    from lspray.report.evidence.table import write_table
    from lspray.report.wording import counted
    from lspray.sweep.config import document
    from lspray.sweep.config.sections import parse

    keys = document.read({}, [text.removeprefix("data.") for text in overrides or ()])
    parse(keys, DataSpec, keys.content | {"path": data}, ())
    saved = load_model(model)
    spec = saved.spec_for(data, **keys.content)
    _check_folder(out, spec)
    examples = saved.dataset(saved.read(data, **keys.content))
    part = saved.explanation(examples)
    labelled = _with_labels(examples, spec, saved.classes, saved.reading)
    if spec.truth and labelled.labels is None:
        raise InputError(f"truth is compared with the evidence for each example's class, but {data} has no labels")
    marks = read_truth(spec, labelled)
    for finding in marks.findings if marks else ():
        print(f"warning: {finding.message}", file=sys.stderr)
    lines = [f"{counted(len(examples), 'example')}, explained by the model in {model}.", *_judged(part, marks)]
    if isinstance(mix := saved.model, Ensemble):
        lines.append(
            f"The labels and probabilities are the whole ensemble's. The evidence is that of member {mix.locator + 1} "
            f"of {len(mix.members)}, whose weight is {mix.weights[mix.locator]:.0%}."
        )
    if seen := saved.count_seen(examples):
        lines.append(f"The model was trained on {seen:,} of them, so its hits here say nothing of its accuracy.")
    out.mkdir(parents=True, exist_ok=True)
    if guarded := write_table(out / "evidence.csv", part.tables()):
        print(f"warning: {guard_notice(guarded)}", file=sys.stderr)
    cards = Cards([part], own_labels(labelled), marks)
    path = page.write_page(out, Path(examples.source).name, lines, cards, cards.groups(most))
    print(*lines, out / "evidence.csv", path, sep="\n")
    if count := page.write_outlines(out / "geojson", part, geojson):
        print(f"{out / 'geojson'}: {counted(count, 'file')} for QuPath")


def _check_folder(out: Path, spec: "DataSpec") -> None:
    if file := next((path for path in (out, *out.parents) if path.is_file()), None):
        raise InputError(f"--out needs a folder, and {file} is a file")
    for path in spec.local_files().values():
        if (out / "evidence.csv").exists() and path.exists() and path.samefile(out / "evidence.csv"):
            raise InputError(f"--out would overwrite {path}; name another folder")


def _with_labels(examples: "Dataset", spec: "DataSpec", classes: tuple[Any, ...], reading: "Reading") -> "Dataset":
    """Reading for a model passes over the labels, which a file is free to lack or to fill with anything."""
    from lspray.data import load

    try:
        with warnings.catch_warnings(action="ignore"):
            labelled = load(spec, reading=reading)
    except InputError:
        return examples
    is_same = len(labelled) == len(examples) and labelled.names == examples.names
    is_known = not classes or set(map(str, classes)) & set(map(str, labelled.classes))
    return replace(examples, labels=labelled.labels, classes=labelled.classes) if is_same and is_known else examples


def _judged(part: "Explanation", marks: "Marks | None") -> Iterator[str]:
    import numpy as np

    from lspray.pipeline.scoring import make_metric

    if marks is None:
        return
    if part.classes:  # the file's classes may be fewer than the model's, or others
        names = [str(name) for name in part.classes]
        names += [str(name) for name in marks.data.classes if str(name) not in names]
        codes: Any = np.array([names.index(str(name)) for name in marks.data.classes])[marks.codes]
        marks = replace(marks, data=replace(marks.data, labels=codes, classes=tuple(names)))
    for name in "pointing", "instance_auc":
        metric = make_metric(name, marks.data, marks=marks)
        value, count = metric.usual(metric.loss(part.examples, part.predicted)), metric.counted(part.examples)
        chance = metric.chance(part.examples, part.predicted)
        yield f"{name}: {value:.3f}, over {count:,} marked examples; chance is {chance:.3f}."
