"""`lspray infer`: decode a UAI model."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lspray.support.algorithms import DECODERS

if TYPE_CHECKING:
    from lspray.inference import Result

_METHODS = f"The algorithm, which is one of {', '.join(DECODERS[:-1])} or {DECODERS[-1]}."


def infer(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL.uai", help="A MARKOV or BAYES file in the UAI format. It may be compressed."),
    ],
    method: Annotated[str, typer.Option(help=_METHODS)] = "auto",
    evidence: Annotated[
        Path | None, typer.Option(help="A UAI evidence file, which names the variables to hold fixed.")
    ] = None,
    temperature: Annotated[
        float, typer.Option(help="Above 0, the beliefs and the log-partition are printed too.")
    ] = 0.0,
    time_limit: Annotated[float, typer.Option(help="The seconds that ilp and lp may take. inf sets no limit.")] = 60.0,
    max_iter: Annotated[int, typer.Option(help="The most iterations of message_passing, expansion and swap.")] = 1000,
    as_json: Annotated[bool, typer.Option("--json", help="Print the answer as one JSON object.")] = False,
) -> None:
    """Find the most probable labelling of a UAI model.

    The score that it prints is the natural logarithm of the product of the model's factors.

    An evidence file holds a count and then that many pairs of a variable and its state, with or without a leading
    sample count of 1. Scores are not renormalised, so for a BAYES model, log_partition at temperature 1 is the
    log-probability of the evidence.

    Under --json, a score of -inf is written as null. An infeasible model still gives exit status 0. A file of over 256
    MiB unzipped, or over 50 million table entries, is refused.
    """
    from lspray.inference import read_uai, solve

    graph = read_uai(model, evidence)
    result = solve(graph, method, temperature=temperature, time_limit=time_limit, max_iter=max_iter)
    fields = _fields(result, graph.states.tolist(), temperature > 0)
    if as_json:
        # JSON has no -inf. `status` tells an infeasible model from a missing bound.
        finite = {name: None if value in (-math.inf, math.inf) else value for name, value in fields.items()}
        typer.echo(json.dumps(finite, allow_nan=False))
    else:
        typer.echo("\n".join(f"{name}: {_shown(value)}" for name, value in fields.items() if value is not None))


def _fields(result: "Result", states: list[int], tempered: bool) -> dict[str, Any]:
    names = ["method", "status", "score", "bound", "exact", "converged"]
    names += ["log_partition", "log_partition_bound"] if tempered else []
    fields = {name: getattr(result, name) for name in names}
    fields["labels"] = result.labels.tolist() if result.score > -math.inf else None
    if result.beliefs is not None:
        fields["beliefs"] = [row[:count] for row, count in zip(result.beliefs.tolist(), states, strict=True)]
    return fields


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and isinstance(value[0], list):
        return "".join(f"\n  {i}: {_shown(row)}" for i, row in enumerate(value))
    if isinstance(value, list):
        return " ".join(map(_shown, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)
