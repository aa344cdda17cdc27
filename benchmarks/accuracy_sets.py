"""The data sets of `benchmarks.accuracy`, in two halves. CONTRIBUTING.md has their layout in the data folder.

Defaults may be chosen on the development half. The held-out half is only ever measured.
"""

import csv
from pathlib import Path
from typing import NamedTuple

DEVELOPMENT, HELD_OUT = "development", "held-out"
BUDGETS = {"series": "60s", "multivariate": "60s", "bags": "2m", "slides": "3m", "tables": "2m", "entities": "10m"}

# These hold half of each kind of data, and the one set of entities.
# They include every set that has had a say in a default.
_DEVELOPMENT = {
    *("ArrowHead", "Beef", "CBF", "CricketX", "CricketY", "CricketZ", "DistalPhalanxOutlineAgeGroup"),
    *("DistalPhalanxOutlineCorrect", "DistalPhalanxTW", "Earthquakes", "ECGFiveDays", "Fish", "InsectEPGRegularTrain"),
    *("InsectEPGSmallTrain", "ItalyPowerDemand", "Lightning2", "Lightning7", "Meat", "OSULeaf", "Plane"),
    *("SmoothSubspace", "SyntheticControl", "Trace", "Worms", "WormsTwoClass"),
    *("ERing", "Libras"),
    *("BrownCreeper", "CorelFood", "Elephant", "Musk1", "Musk2", "Newsgroups1"),
    *("lung", "ncbi"),
    *("anneal", "anneal.orig", "credit.g", "sick"),
}
# HIVE-COTE 2's published errors.
_MULTIVARIATE = {"ERing": 0.011, "Epilepsy": 0.0, "Libras": 0.067, "RacketSports": 0.092}
# HIPT's published AUC on these features (Chen et al., 2022). Its splits divide some patients, and ours do not.
_SLIDES = {"brca": 0.879, "lung": 0.953}
_BAGS = (
    *("BrownCreeper", "CorelAfrican", "CorelFood", "Mutagenesis1", "Newsgroups1", "Newsgroups3"),
    *("PacificslopeFlycatcher", "Web1"),
)
_TABLES = "anneal", "anneal.orig", "credit.a", "credit.g", "diabetes", "sick", "splice"


class DataSet(NamedTuple):
    """`arguments` follow `lspray auto`, and only say where the data is. `published` is a figure for `metric`."""

    name: str
    kind: str
    metric: str
    arguments: list
    published: float | None = None

    @property
    def half(self):
        return DEVELOPMENT if self.name in _DEVELOPMENT else HELD_OUT

    @property
    def is_there(self):
        return all(argument.exists() for argument in self.arguments if isinstance(argument, Path))


def data_sets(folder):
    """Yield every set, whether or not its files are there. The UCR sets are those that `published.csv` lists."""
    archive = folder / "ucr" / "archive"
    if (archive / "published.csv").exists():
        with (archive / "published.csv").open(newline="") as file:
            for row in csv.DictReader(file):
                name = next(iter(row.values()))
                yield DataSet(name, "series", "error", _split(archive, name, "tsv.gz"), float(row["HIVE-COTE 2"]))
    for name, error in _MULTIVARIATE.items():
        yield DataSet(name, "multivariate", "error", _split(folder / "ucr" / "multivariate", name, "ts.gz"), error)
    bags = folder / "mil"
    yield DataSet("Musk1", "bags", "auc", [bags / "clean1.data"])
    yield DataSet("Musk2", "bags", "auc", [bags / "musk2.csv.gz", "--label", "0", "--bag", "1"])
    yield DataSet("Elephant", "bags", "auc", [bags / "elephant_100x100_matlab.mat"])
    for name in _BAGS:
        yield DataSet(name, "bags", "auc", [bags / name / f"{name}.csv.gz"])
    for name, auc in _SLIDES.items():
        yield DataSet(name, "slides", "auc", [folder / "tcga" / name / "slides.csv", "--group", "case_id"], auc)
    for name in _TABLES:
        yield DataSet(name, "tables", "log_loss", [folder / "tables" / f"{name}.arff"])
    ncbi = folder / "conll" / "ncbi"
    yield DataSet("ncbi", "entities", "entity_f1", [ncbi / "train.tsv.gz", "--test", ncbi / "test.tsv.gz"])


def _split(folder, name, ending):
    return [folder / f"{name}_TRAIN.{ending}", "--test", folder / f"{name}_TEST.{ending}"]
