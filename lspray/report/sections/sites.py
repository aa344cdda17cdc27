"""How the methods fare at sites that they have not seen, and the loss at each site."""

from lspray.report.layout import Block, Section
from lspray.report.tables import Cell, Table
from lspray.report.view import View
from lspray.report.wording import LossFormat, metric_of, result_of
from lspray.stats.results import Estimate, Result


def section(view: View) -> Section | None:
    if not any("by_site" in result for result in view.ranked):
        return None
    use = result_of(view.results, view.condition, view.results["best"][view.condition])
    blocks: list[Block] = []
    if any("new_sites" in result for result in view.ranked):
        blocks.append(_known_and_new(view))
    return Section("Sites", [*blocks, _each_site(view, use)])


def _known_and_new(view: View) -> Table:
    names = list(dict.fromkeys(name for result in view.ranked for name in result.get("new_sites", ())))
    rows = []
    for result in view.ranked:
        for sites, estimates in ("as split", result["metrics"]), ("new", result.get("new_sites", {})):
            figures = [_figure(name, estimates.get(name)) for name in names]
            rows.append([Cell(result["method"]), Cell(sites), *figures])
    header = ["method", "sites", *(LossFormat.usual(name).label for name in names)]
    caption = (
        "Each metric with its 95% interval: as the protocol splits the examples, and at new sites, where whole sites "
        "are held out of both the training and the search."
    )
    return Table(caption, header, rows, labels=2)


def _figure(name: str, estimate: Estimate | None) -> Cell:
    if estimate is None:
        return Cell("")
    return Cell(LossFormat.usual(name).with_interval(estimate["mean"], estimate["low"], estimate["high"]))


def _each_site(view: View, result: Result) -> Table:
    sites = sorted(result["by_site"].items(), key=lambda pair: -pair[1]["examples"])
    # A site with one class has no AUC of its own, but it has an error.
    shows_error = any(site["loss"] is None and site.get("error") is not None for _, site in sites)
    shown = LossFormat.named("error" if shows_error else metric_of(view.results, view.condition))
    rows = []
    for name, site in sites:
        losses = (site["error"], site["error_as_new"]) if shows_error else (site["loss"], site["loss_as_new"])
        figures = [Cell("" if loss is None else shown.text(loss)) for loss in losses]
        rows.append([Cell(name), Cell(f"{site['examples']:,}"), *figures])
    caption = f"The held-out loss of {result['method']} at each site ({shown.label}), the largest site first."
    return Table(caption, ["site", "examples", "as split", "as a new site"], rows)
