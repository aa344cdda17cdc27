"""The held-out predictions: their ranking and calibration, and where they go wrong."""

from lspray.report import curves, mistakes
from lspray.report.layout import Block, Folded, Section, SideBySide, Text
from lspray.report.view import View

_POOLED = "The leading methods' held-out predictions, pooled over folds and repeats."
_HALF_A_PAGE = 60  # characters


def curves_section(view: View) -> Section | None:
    if view.mistakes is None or _is_survival(view):
        return None
    methods = view.mistakes.methods
    classes = next(iter(methods.values())).classes
    if not classes:
        target = view.results["conditions"][view.condition]["target"]
        charts = list(curves.regression_charts(methods, view.colours, target))
        return Section("Predicted against true", [Text(_POOLED, is_aside=True), SideBySide(charts, is_narrow=True)])
    if not (charts := curves.probability_charts(methods, view.colours)):
        return None
    if len(classes) == 2:
        scope = f"The positive class is {classes[1]}."
    else:
        scope = "ROC and precision pool every class against the rest; calibration is of the most probable class."
    blocks: list[Block] = [Text(f"{_POOLED} {scope}", is_aside=True), SideBySide(charts, is_narrow=True)]
    return Section("Ranking and calibration", blocks)


def mistakes_section(view: View) -> Section | None:
    if (found := view.mistakes) is None or _is_survival(view):
        return None
    best, held = next(iter(found.methods.items()))
    blocks: list[Block] = []
    if held.classes:
        scores = list(mistakes.score_tables(best, found.scores[best]))
        confusion = mistakes.confusion_table(best, held)
        blocks.append(Text("Counts are summed over folds and repeats. tables/ has these for every method.", True))
        digits = len(str(len(held.truth))) - 1
        if sum(max(len(name), digits) + 2 for name in held.classes) > _HALF_A_PAGE:
            blocks += [SideBySide(scores), confusion]
        else:
            blocks.append(SideBySide([*scores, confusion]))
    if found.misses:
        blocks.append(mistakes.missed_table(found.misses, held))
    else:
        blocks.append(Text("No example is missed by every method.", is_aside=True))
    if held.classes and (f1 := mistakes.f1_table(found.scores)):
        blocks.append(Folded("F1 of every method", [f1]))
    return Section("Mistakes", blocks)


def _is_survival(view: View) -> bool:
    """A risk has no true value to be set against."""
    return view.results["conditions"][view.condition]["task"] == "survival"
