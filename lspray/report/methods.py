"""`methods.md`: the text of a paper's methods section, written from a sweep's results."""

from collections.abc import Iterator

from lspray.report import wording
from lspray.report.markup import markdown_text
from lspray.report.wording import LossFormat, Record, counted, under, value_text
from lspray.stats.results import Result, Results
from lspray.stats.verdict import LEVEL, PROBABILITY_METRIC

_SOURCES = {
    "entropy": "Bouchacourt, Nowozin and Kumar (2015). Entropy-based latent structured output prediction. ICCV.",
    "corrected": "Nadeau and Bengio (2003). Inference for the generalization error. Machine Learning 52.",
    "repeats": (
        "Bouckaert and Frank (2004). Evaluating the replicability of significance tests for comparing learning "
        "algorithms. PAKDD."
    ),
    "holm": (
        "Holm (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics 6."
    ),
    "optuna": (
        "Akiba, Sano, Yanase, Ohta and Koyama (2019). Optuna: a next-generation hyperparameter optimization "
        "framework. KDD."
    ),
    "cox": "Cox (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34.",
    "c_index": "Harrell, Califf, Pryor, Lee and Rosati (1982). Evaluating the yield of medical tests. JAMA 247.",
    "across": "Demšar (2006). Statistical comparisons of classifiers over multiple data sets. JMLR 7.",
}
_SAMPLERS = {
    "grid": "a grid",
    "tpe": "Optuna's tree-structured Parzen estimator",
    "random": "Optuna's random sampler",
    "qmc": "Optuna's quasi-random sampler",
}
_ENTROPY_FAMILY = {"lssvm", "m3e", "mssvm", "epsilon", "hcrf", "uf"}


def methods_text(results: Results) -> str:
    paragraphs = []
    for condition in wording.conditions(results):
        if wording.has_conditions(results):
            paragraphs.append(f"## Condition: {markdown_text(condition)}")
        data = f"The data comprised {results['data'][condition]['description']}."
        paragraphs.append(_paragraph("Data and splits", [data, *_splits(results, condition)]))
        paragraphs += _searches(results, condition)
        evaluation = [*_threshold(results, condition), *_tests(results, condition), *_importance(results, condition)]
        paragraphs.append(_paragraph("Evaluation", evaluation))
    if wording.has_conditions(results):
        paragraphs.append("## All conditions")
    paragraphs += _in_all(results)
    if results["findings"]:
        paragraphs.append("## Exclusions and other findings in the data")
        paragraphs.append("\n".join(f"- {markdown_text(finding['message'])}" for finding in results["findings"]))
    cited = [f"lspray {results['versions']['lspray']}.", *(_SOURCES[key] for key in _cited(results))]
    paragraphs += ["## What to cite", "\n".join(f"- {source}" for source in cited)]
    return "\n\n".join(["# Methods", *paragraphs]) + "\n"


def _paragraph(title: str, sentences: list[str]) -> str:
    return f"**{title}.** {markdown_text(' '.join(sentences))}"


def _splits(results: Results, condition: str) -> Iterator[str]:
    own = results["conditions"][condition]
    protocol, splitting = own["protocol"], own["splitting"]
    repeats = protocol.get("repeats") or 1
    rounds = f", repeated {repeats} times" if repeats > 1 else ""
    if protocol["kind"] == "nested":
        yield (
            f"Performance was estimated by nested {protocol['folds']}-fold cross-validation{rounds}: within each outer "
            f"training set, settings were chosen on {protocol['inner_folds']} inner folds, and the chosen model was "
            "refitted on that set and scored on the outer test fold."
        )
    else:
        fraction = protocol.get("test_fraction")
        origin = f"of {fraction:.0%} of the examples was held out at random" if fraction else "came with the data"
        if protocol.get("refit"):
            scored = "the chosen model was refitted on all of them and scored on the test set"
        else:
            scored = "each fold's model of the chosen setting was scored on the test set, and the scores were averaged"
        folds = f"{protocol['folds']}-fold " if protocol.get("folds") else ""
        yield f"A test set {origin}."
        yield f"Settings were chosen by {folds}cross-validation{rounds} on the other examples; {scored}."
    if "given" in splitting:
        yield "The folds were those given with the data."
    if "grouped" in splitting:
        yield "Examples of one group were kept on one side of every split."
    if own["task"] == "survival":
        if "given" not in splitting:
            yield "Folds were stratified by event."
        yield "Risk groups were cut at the median risk of each model's training examples."
    if any("new_sites" in result for result in under(condition, results["results"])):
        yield (
            "Performance at a new site was estimated with whole sites held out from both the choice of settings and "
            "the training."
        )
    yield "Each model's preprocessing was learnt from its training examples only."


def _searches(results: Results, condition: str) -> Iterator[str]:
    """Yield the paragraphs about the methods, as Markdown."""
    if entries := under(condition, results["results"]):
        loss = wording.tuning_format(results, condition).name
        choice = f"Each search chose the setting with the lowest mean validation loss ({loss})."
        yield _paragraph("Models", [choice, "The methods were:" if len(entries) > 1 else "The method was:"])
        yield "\n".join(f"- {markdown_text(_searched(result))}." for result in entries)
    if failed := [failure["method"] for failure in under(condition, results["failures"])]:
        yield markdown_text(f"No result was obtained for {_all_of(failed)}.")


def _searched(result: Result) -> str:
    if result.get("covariates_only"):
        return _searched(result | {"method": f"{result['method']} (on the covariates alone)", "covariates_only": False})
    if "members" in result:
        return f"{result['method']}, a weighted mean of other methods' models, with weights chosen on validation folds"
    fixed = {name: axis["values"][0] for name, axis in result["space"].items() if len(axis.get("values", ())) == 1}
    ranges = [_axis(name, axis) for name, axis in result["space"].items() if name not in fixed]
    method = f"{result['method']} ({wording.setting_text(fixed)})" if fixed else result["method"]
    if not ranges:
        return f"{method}, with no search"
    how = ""
    if search := result.get("search"):
        how = f" (up to {counted(search['trials'], 'trial')} in each search, from {_SAMPLERS[search['sampler']]})"
    return f"{method}, searched over {_all_of(ranges)}{how}"


def _axis(name: str, axis: Record) -> str:
    if "values" in axis:
        return f"{name} in {{{', '.join(map(value_text, axis['values']))}}}"
    scale = " on a log scale" if axis.get("log") else ""
    return f"{name} from {value_text(axis['low'])} to {value_text(axis['high'])}{scale}"


def _tests(results: Results, condition: str) -> Iterator[str]:
    own = results["conditions"][condition]
    names = dict.fromkeys([own["metric"], *(n for r in under(condition, results["results"]) for n in r["metrics"])])
    main, *others = (LossFormat.usual(name).name for name in names)
    yield f"The main metric was {main}{f', reported with {_all_of(others)}' if others else ''}."
    if not (tests := under(condition, results["tests"])):
        return
    if own["protocol"]["kind"] == "nested":
        test = "the corrected resampled t-test of Nadeau and Bengio on the paired fold losses"
    else:
        test = f"a paired t-test over the test {'groups' if 'grouped' in own['splitting'] else 'examples'}"
        if own["counts_training"]:
            test += ", with an allowance for the variance from training"
    of_probabilities = own["metric"] != PROBABILITY_METRIC and any(t["metric"] == PROBABILITY_METRIC for t in tests)
    both = ", on the main metric and on the Brier score" if of_probabilities else ""
    yield (
        f"Every ordered pair of methods was compared by {test}{both}. The one-sided p-values were adjusted together by "
        f"Holm's method, at the {LEVEL:.0%} level; the 95% intervals are not adjusted."
    )


def _threshold(results: Results, condition: str) -> Iterator[str]:
    if chosen := next((r["threshold"] for r in under(condition, results["results"]) if "threshold" in r), None):
        yield (
            f"An example was called '{chosen['positive']}' if its calibrated probability exceeded a threshold, which "
            f"was chosen for a {chosen['rate']} of {100 * chosen['target']:g}% on the validation folds of each "
            "training set."
        )


def _importance(results: Results, condition: str) -> Iterator[str]:
    if any("importance" in result for result in under(condition, results["results"])):
        yield "A column's importance was the rise in the test loss when it was permuted among the test examples."


def _in_all(results: Results) -> Iterator[str]:
    """Yield the paragraphs that hold for all conditions, as Markdown."""
    if (across := results["across"]) and across["data_sets"] > 1:
        yield f"Across the {across['data_sets']} data sets, methods were compared by Wilcoxon's signed-rank test."
    versions = {name: version for name, version in results["versions"].items() if name not in ("lspray", "solver")}
    libraries = _all_of([f"{name} {version}" for name, version in versions.items()])
    used = f"The analysis used lspray {results['versions']['lspray']} with seed {results['seed']}, on {libraries}."
    yield _paragraph("Software", [used])


def _cited(results: Results) -> list[str]:
    protocols = [condition["protocol"] for condition in results["conditions"].values()]
    nested = [protocol for protocol in protocols if protocol["kind"] == "nested" and results["tests"]]
    searches = [result["search"] for result in results["results"] if "search" in result]
    tasks = {condition["task"] for condition in results["conditions"].values()}
    applies = {
        "entropy": any(search["method"] in _ENTROPY_FAMILY for search in searches),
        "corrected": bool(nested),
        "repeats": any((protocol.get("repeats") or 1) > 1 for protocol in nested),
        "holm": bool(results["tests"]),
        "cox": "survival" in tasks,
        "c_index": "survival" in tasks,
        "optuna": any(search["sampler"] != "grid" for search in searches),
        "across": bool(results["across"] and results["across"]["data_sets"] > 1),
    }
    return [key for key, is_used in applies.items() if is_used]


def _all_of(items: list[str]) -> str:
    """Join the items with commas and "and", leaving none out."""
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
