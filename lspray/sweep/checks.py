"""What can be known to be wrong, or doubtful, before any fit."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from lspray.data.findings import Action, Finding, FindingKind
from lspray.errors import BadKey, InputError
from lspray.pipeline.explanation import NOTHING_HIDDEN
from lspray.pipeline.kinds import KINDS, METHODS, default_kind
from lspray.pipeline.stored import check_size
from lspray.sweep.arms import Arm, LoadedCondition
from lspray.sweep.config.document import Document, Keys
from lspray.sweep.config.methods import model_keys
from lspray.sweep.site_splits import holds_out_sites

_SHAPES = {
    "bags": "one label for each example",
    "sequences": "one label for each sequence",
    "tagged": "a label for each position of a sequence",
    "graphs": "a label for each node of a graph",
    "multilabel": "several labels for each example",
}


def check_keys(document: Document, arm: Arm, arms: list[Arm]) -> None:
    """A method's own keys must suit its kind. A shared key need only suit some method's."""
    kind, data, error = arm.kind.name, arm.data, document.error
    if data.structure not in arm.kind.structures:
        message = f"the data has {_SHAPES[data.structure]}, which kind '{kind}' cannot learn; use kind: "
        raise error(place_of(arm, "kind"), message + default_kind(data.structure))
    if data.task.public_name not in arm.kind.tasks:
        learns = "needs data.survival" if arm.kind.tasks == ("survival",) else f"is for {' and '.join(arm.kind.tasks)}"
        raise error(place_of(arm, "kind"), f"kind '{kind}' {learns}, and this is task: {data.task.public_name}")
    in_use = tuple(other.kind.name for other in _searching(arms, arm.condition))
    own = [*METHODS[arm.method.base].parameters, *arm.method.arguments]
    for places, known in (
        (arm.method.places, model_keys((kind,)) + own),
        (arm.condition.written.places, model_keys(in_use) + ["cost_matrix"] * ("cost" in arm.condition.metrics)),
    ):
        for key, place in places.items():
            if key.partition(".")[0] in known:
                continue
            if owners := [other for other in KINDS if key in model_keys((other,))]:
                raise error(place, f"{key} does not apply to kind '{kind}'; it belongs to {' and '.join(owners[:3])}")
            document.refuse_unknown(place[:-1], [key], known)
    for key, place in arm.method.places.items():
        if needs := _unmet(arm, key):
            raise error(place, f"{key} needs {needs[0]}: {needs[1]}")


def check_values(document: Document, arm: Arm) -> None:
    """Each value on its own, and the corners of those that constrain one another."""
    axes = {key: axis.extremes for key, axis in arm.method.space.items()}
    first = {key: values[0] for key, values in axes.items()}
    corners = {key: pick(axes[key]) for key, pick in arm.kind.corners.items() if key in axes}
    trials = [first | dict(zip(corners, values, strict=True)) for values in product(*corners.values())]
    # With what each needs in order to have an effect.
    awake = dict(needs for key in arm.keys(first) if (needs := _needs(arm, key)) and not _unmet(arm, key))
    base = trials[-1] | {key: value for key, value in awake.items() if key in axes}
    trials += [base | {key: value} for key, values in axes.items() for value in values]
    for params in trials:
        try:
            (recipe := arm.recipe(params)).check()
            check_size(recipe, arm.data)
        except InputError as error:
            raise placed(document, arm, error) from None
        for metric in arm.condition.metric, arm.condition.selector:
            if metric.needs == "evidence" and not arm.kind.locates(recipe):
                problem = f"{arm.method.name} cannot be compared or tuned by {metric.title}, as {NOTHING_HIDDEN}"
                advice = f"Leave it out, or list {metric.title.replace(' AUC', '_auc')} under metrics instead"
                raise document.error(("methods", arm.method.name), f"{problem}. {advice}")


def placed(document: Document, arm: Arm, error: InputError) -> InputError:
    """An estimator's complaint begins with the name of the argument."""
    key = error.key if isinstance(error, BadKey) else str(error).split()[0].strip(",:")
    return document.error(place_of(arm, key), str(error))


def place_of(arm: Arm, key: str) -> Keys:
    return (arm.condition.written.places | arm.method.places).get(key, ("methods", arm.method.name))


def doubts(document: Document, conditions: list[LoadedCondition], every_arm: list[Arm]) -> Iterator[str]:
    for condition in conditions:
        arms = _searching(every_arm, condition)
        for key, place in condition.written.places.items():
            unmet = [_unmet(arm, key) for arm in arms if key in arm.kind.parameters]
            if unmet and all(unmet) and (needs := unmet[0]) and condition.written.model[key] is not None:
                yield str(document.error(place, f"{key} has no effect without {needs[0]}: {needs[1]}"))
        for arm in arms:
            method, search = arm.method, arm.method.search
            informed = max(0, search.trials - search.startup_trials - search.window + 1)
            if search.sampler == "tpe" and not (method.exhaustive or method.start) and 2 * informed < search.trials:
                yield (
                    f"{method.name}: only {informed} of {search.trials} TPE trials will be informed by earlier ones; "
                    f"raise trials, or lower window ({search.window}) or startup_trials ({search.startup_trials})"
                )


def split_findings(condition: LoadedCondition) -> Iterator[Finding]:
    """Yield what a reader of the results should know about the splits that the protocol made."""
    data, outers, protocol = condition.data, condition.outers, condition.protocol
    if protocol.kind == "nested" and data.is_test is not None:
        message = (
            "The nested folds that you asked for pool the data's own training and test sets, so the results are not "
            "those of its test set; 'kind: holdout' keeps the two apart."
        )
        yield Finding(FindingKind.TEST_SET_POOLED, Action.KEPT, message, key="protocol.kind")
    if protocol.final == "all" and data.is_test is not None:
        message = "With 'final: all' the saved model is trained on the test set too, so it cannot be tested on it."
        yield Finding(FindingKind.TEST_SET_POOLED, Action.KEPT, message, key="protocol.final")
    if protocol.kind == "holdout" and data.folds is not None and data.folds.ndim == 2:
        message = "Under holdout only the first fold column is used; 'kind: nested' runs them all."
        yield Finding(FindingKind.NO_FOLD, Action.LEFT_OUT, message, key="protocol.kind")
    if data.sites is not None and not condition.site_outers and not holds_out_sites(data, outers):
        message = (
            "There is no estimate for a new site: the sites are too few to hold some out, while the others can still "
            f"be trained on and the {condition.metric.title} has a value."
        )
        yield Finding(FindingKind.TOO_FEW_SITES, Action.KEPT, message, key="site")


def _searching(arms: list[Arm], condition: LoadedCondition) -> list[Arm]:
    return [arm for arm in arms if arm.condition is condition and not arm.is_ensemble]


def _needs(arm: Arm, key: str) -> tuple[str, Any] | None:
    return None if key in arm.method.arguments or key not in arm.kind.parameters else arm.kind.parameters[key].needs


def _unmet(arm: Arm, key: str) -> tuple[str, Any] | None:
    if not (needs := _needs(arm, key)):
        return None
    axis = arm.method.space.get(needs[0])
    return None if needs[1] in (axis.extremes if axis else [arm.keys({}).get(needs[0])]) else needs
