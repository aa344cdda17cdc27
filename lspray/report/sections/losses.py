"""The test loss of each method: the model to use, each fold's loss, every metric, and an ensemble's members."""

from lspray.report import estimates, tables
from lspray.report.chart import PAINT, Chart, chart, height_of_rows
from lspray.report.layout import Block, Section, SideBySide, Text
from lspray.report.view import View
from lspray.report.wording import result_of


def section(view: View) -> Section | None:
    if not view.ranked:
        return None
    results, condition = view.results, view.condition
    use = result_of(results, condition, results["best"][condition])
    where = f", in {use['model']}" if use["model"] else ""
    blocks: list[Block] = [
        Text(f"The model to use is {use['method']}{where}."),
        SideBySide([_fold_losses(view), tables.brief_table(results, condition)]),
    ]
    if any(len(result["metrics"]) > 1 or "chance" in result for result in view.ranked):
        blocks += estimates.metrics_tables(results, condition)
    return Section("Test loss", [*blocks, *estimates.members_tables(results, condition)])


def _fold_losses(view: View) -> Chart:
    metric, note = view.metric, "Small dots are folds; the large dot and its bar are the mean ± its standard error."
    height = height_of_rows(len(view.ranked))
    with chart("Test loss by fold", f"test loss ({metric.label})", height=height, note=note) as c:
        c.rows([result["method"] for result in view.ranked])
        for row, result in enumerate(view.ranked):
            method, mean, sem = result["method"], metric.scale * result["mean"], metric.scale * result["sem"]
            colour = view.colours[method]
            for fold, loss in enumerate(result["test_losses"]):
                y = row + (fold + 0.5) / len(result["test_losses"]) / 2 - 0.25
                c.dot(metric.scale * loss, y, f"faint {colour}", f"{method}, fold {fold}: {metric.text(loss)}")
            c.ax.plot([mean - sem, mean + sem], [row, row], color=PAINT[colour], linewidth=2.5)
            c.dot(mean, row, f"chosen {colour}", f"{method}: {metric.with_sem(result)}", radius=4)
    return c
