"""What a sweep on bags in files will take: disk, memory and time.

The rates are rough, and are scaled from the CPU time of the benchmark `slides` on a 2.0 GHz Xeon. There, checking and
caching each take 2.7 s of one core for a gigabyte. With about one fit for each core, fits share no passes over the
data, so each takes three times the CPU, and the refits must wait for the search. Every core is assumed to read memory
at full speed.
"""

import math
from collections.abc import Iterator

import psutil
from joblib import cpu_count

from lspray.data.bags import store
from lspray.data.dataset import Dataset
from lspray.pipeline.recipe import Recipe
from lspray.support.cache import VARIABLE
from lspray.support.units import duration_text, size_text
from lspray.sweep.plan import Arm, Plan

_HEAD_BYTES, _WORKER_BYTES = 850e6, 350e6
_START_SECONDS = 10.0
_SECONDS_A_BYTE = 2.7e-9  # to convert
_SECONDS_A_VALUE = {True: 1.5e-8, False: 8e-8}  # of a fit's training rows, with two classes: streamed, or copied
_SECONDS_A_FIT = 0.1  # all that a fit on summaries takes


def estimate(plan: Plan, workers: int | None) -> Iterator[str]:
    """Lines for `lspray check`; none unless the bags are in files."""
    arms = [arm for arm in plan.arms if not arm.is_ensemble and arm.data.reading.bags]
    if not arms:
        return
    workers = workers or max(1, cpu_count() // plan.sweep.resources.cpus)
    datasets = {arm.condition.data.digest: arm.condition.data for arm in arms}.values()
    whole = sum(data.rows.nbytes for data in datasets)
    lacking = sum(data.rows.nbytes for data in datasets if data.on_disk and not data.rows.is_cached)
    state = f"{size_text(lacking)} of it still to be written" if lacking else "where it is already"
    yield f"Disk: {size_text(whole)} of cache on each node; here in {store.folder()}, {state}."
    each = _WORKER_BYTES + max(_copied_bytes(_first_recipe(arm), arm.condition.data) for arm in arms)
    private = _HEAD_BYTES + workers * each
    on = f"{workers} worker{'s' * (workers > 1)}"
    yield f"Memory: about {size_text(private)} with {on}. They share the cache, in whatever memory is left."
    seconds = _START_SECONDS + lacking * _SECONDS_A_BYTE + sum(map(_core_seconds, arms)) / min(workers, plan.width)
    yield f"Time: roughly {duration_text(seconds)} on {on}, if no fit is reused, to within a factor of three."
    if lacking > store.room():
        yield f"warning: the cache has room for {size_text(store.room())}; set {VARIABLE} to a folder on a larger disk"
    if private > (memory := psutil.virtual_memory().total):
        yield f"warning: this machine has {size_text(memory)} of memory; use fewer workers"
    elif private + whole > memory:
        yield "warning: the cache is larger than the free memory, so each pass reads the disk, and may take longer"


def _first_recipe(arm: Arm) -> Recipe:
    return arm.recipe({key: axis.extremes[0] for key, axis in arm.method.space.items()})


def _values(recipe: Recipe, data: Dataset) -> int:
    return 0 if recipe.view.summary else data.rows.shape[0] * (data.rows.shape[1] + recipe.preprocessing.components)


def _copied_bytes(recipe: Recipe, data: Dataset) -> int:
    return 4 * _values(recipe, data) * recipe.copies_rows


def _core_seconds(arm: Arm) -> float:
    data, recipe = arm.condition.data, _first_recipe(arm)
    rate = _SECONDS_A_VALUE[not recipe.copies_rows] * math.ceil(max(len(data.classes), 2) / 2)
    counted = [(split, arm.method.trials) for outer in arm.condition.all_outers for split in outer.inner]
    counted += [(split, 1) for outer in arm.condition.all_outers for split in (*outer.tests, outer.final) if split]
    return sum(
        n * (_SECONDS_A_FIT + rate * _values(recipe, data) * len(split.train) / len(data)) for split, n in counted
    )
