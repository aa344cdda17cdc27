"""The arguments that name classes, from the user's names to positions in the data's `classes`."""

from typing import Any

from lspray.data.dataset import Label
from lspray.errors import BadKey, suggest
from lspray.pipeline.kinds.parameters import amount


def cost_table(costs: Any, classes: tuple[Label, ...]) -> list[list[float]] | None:
    """Return the costs with a row for each true class, in the order of `classes`.

    They are written as such rows, or as {true: {predicted: cost}}, where an error that is not named costs 1.
    """
    if costs is None:
        return None
    size = len(classes)
    if isinstance(costs, dict) and all(isinstance(row, dict) for row in costs.values()):
        named, costs = costs, [[float(i != j) for j in range(size)] for i in range(size)]
        for true, row in named.items():
            for predicted, cost in row.items():
                costs[_code("cost_matrix", true, classes)][_code("cost_matrix", predicted, classes)] = cost
    has_rows = isinstance(costs, list) and len(costs) == size
    if not (has_rows and all(isinstance(row, list) and len(row) == size for row in costs)):
        order = ", ".join(map(str, classes[:12]))
        raise BadKey("cost_matrix", f"cost_matrix must have {size} rows of {size} numbers, in the order {order}")
    table = [[amount("cost_matrix", cost) for cost in row] for row in costs]
    if any(table[i][i] for i in range(size)):
        raise BadKey("cost_matrix", "cost_matrix must be 0 on its diagonal: a right answer costs nothing")
    return table


def _code(key: str, label: Any, classes: tuple[Label, ...]) -> int:
    names = [str(name) for name in classes]
    if label == "rest" and len(names) == 2 and label not in names:
        return 0  # whichever class is not the positive one
    if str(label) not in names:
        raise BadKey(key, f"{key}: the data has no class '{label}'; {suggest(str(label), names[:50])}")
    return names.index(str(label))


def class_arguments(arguments: dict[str, Any], classes: tuple[Label, ...], multiclass: str) -> dict[str, Any]:
    """Check class_weight, cost_matrix and background_class, and return those that name classes, by position."""
    coded: dict[str, Any] = {}
    if isinstance(weights := arguments.get("class_weight"), dict):
        named = {_code("class_weight", label, classes): amount("class_weight", w) for label, w in weights.items()}
        coded["class_weight"] = [named.get(code, 1.0) for code in range(len(classes))]
    elif weights not in (None, "balanced", "positive_ratio"):
        raise BadKey("class_weight", f"class_weight is balanced, positive_ratio or {{class: weight}}; got {weights!r}")
    elif weights == "positive_ratio" and len(classes) > 2 and multiclass == "joint":
        raise BadKey("class_weight", "class_weight: positive_ratio needs two classes; set data.positive")
    if arguments.get("cost_matrix") is not None:
        if multiclass != "joint":
            raise BadKey("multiclass", f"multiclass: {multiclass} trains without costs; give it cost_matrix: null")
        coded["cost_matrix"] = cost_table(arguments["cost_matrix"], classes)
    if (background := arguments.get("background_class")) is not None:
        if multiclass == "ovo" or (multiclass == "ovr" and background != "rest"):
            raise BadKey("background_class", "background_class needs the joint model, or is 'rest' under ovr")
        coded["background_class"] = 0 if multiclass == "ovr" else _code("background_class", background, classes)
    return coded
