"""The folds and the test set that the user gave: reading them from the fold columns, and checking them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from lspray.data.dataset import Dataset, Index, Label
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.labels import position
from lspray.data.numerals import is_missing
from lspray.data.raw import RawData, Request, encode
from lspray.data.spec import PART_NAMES, DataSpec
from lspray.errors import InputError, shown

# In place of a fold's number, where there are several fold columns.
_ONLY_TRAINED, _UNUSED = -1, -2


class DividedGroupError(InputError):
    """The given folds or test set put one group on both sides."""


def with_test_set(examples: RawData, spec: DataSpec) -> RawData:
    """Turn a fold column into a test set, if `train_folds`, `test_folds` or the folds' own names ask for that."""
    if spec.train_folds or spec.test_folds:
        return _with_chosen_folds(examples, spec)
    if examples.folds is not None and examples.folds.ndim == 1 and examples.is_test is None:
        codes, names = encode(examples.folds)
        if (is_test := _test_parts(names)) is not None:
            examples.is_test, examples.folds = is_test[codes], None
    return examples


def _with_chosen_folds(examples: RawData, spec: DataSpec) -> RawData:
    """The folds are spent on choosing the test set; the search makes its own splits of the rest."""
    if examples.folds is None:
        raise InputError(f"{examples.source}: train_folds and test_folds need 'fold', to say where the folds are")
    if examples.is_test is not None:
        spec.refuse({"train_folds", "test_folds"}, f"{examples.source}, which has its own test set")
    codes, folds = encode(examples.folds)
    train = np.isin(codes, [position(fold, folds, "train_folds", examples.source) for fold in spec.train_folds])
    test = np.isin(codes, [position(fold, folds, "test_folds", examples.source) for fold in spec.test_folds])
    if np.any(train & test):
        raise InputError(f"fold {folds[codes[train & test][0]]} is in both train_folds and test_folds; list it once")
    if not spec.train_folds:
        train = ~test
    if not spec.test_folds:
        test = ~train
    if not (train.any() and test.any()):
        problem = f"no fold is left to {'test' if train.any() else 'train'} on"
        raise InputError(f"{examples.source}: {problem}; check train_folds and test_folds")
    examples.is_test, examples.folds = test, None
    return examples if np.all(train | test) else examples.only(train | test)


def _test_parts(names: tuple[Label, ...]) -> NDArray[np.bool_] | None:
    """If the folds are called train, validation and test, return which of them is the test set."""
    parts = [PART_NAMES.fullmatch(str(name)) for name in names]
    is_test = np.array([bool(part and part["test"]) for part in parts])
    return is_test if all(parts) and is_test.any() and not is_test.all() else None


def coded_rounds(written: NDArray[np.generic], source: str, request: Request) -> Index:
    """Return `Dataset.folds` for several fold columns, each of which is a round of the cross-validation."""
    columns = tuple(map(str, request.spec.fold)) if isinstance(request.spec.fold, tuple) else ()
    rounds = np.column_stack([_coded_round(cells) for cells in written.T])
    counts = rounds.max(axis=0) + 1
    for name, count, own in zip(columns, counts, rounds.T, strict=True):
        if len(np.unique(own[own != _UNUSED])) < 2:
            problem = f"the fold column {shown(name)} does not divide the examples"
            raise InputError(f"{source}: {problem}; take it out of 'fold'")
        if count != counts[0]:
            raise InputError(
                f"{source}: the fold column {shown(columns[0])} holds out {counts[0]} folds, but {shown(name)} holds "
                f"out {count}; the repeats of a cross-validation must be alike"
            )
    if unused := np.any(rounds == _UNUSED, axis=1).sum():
        message = f"{unused:,} examples have no fold in some of the fold columns, and take no part in those repeats."
        request.findings.append(Finding(FindingKind.NO_FOLD, Action.LEFT_OUT, message, columns, key="fold"))
    return rounds


def _coded_round(cells: NDArray[np.generic]) -> Index:
    is_given = np.array([cell is not None and not is_missing(str(cell)) for cell in cells.tolist()])
    coded = np.full(len(cells), _UNUSED)
    codes, names = encode(cells[is_given])
    is_test = _test_parts(names)
    coded[is_given] = codes if is_test is None else np.where(is_test[codes], 0, _ONLY_TRAINED)
    return coded


def own_splits(folds: Index) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
    """Yield, for each fold of each fold column, which examples are trained on and which are held out."""
    for column in folds.reshape(len(folds), -1).T:
        for fold in np.unique(column[column >= 0]):
            yield (column != fold) & (column != _UNUSED), column == fold


def with_first_round(data: Dataset) -> Dataset:
    """Return the data as if only the first of several fold columns had been given."""
    if data.folds is None or data.folds.ndim == 1:
        return data
    first = data.folds[:, 0]
    if first.max() > 0:
        return replace(data, folds=np.maximum(first, 0))
    return replace(data, folds=None, is_test=first == 0 if data.is_test is None else data.is_test)


def refuse_divided_groups(data: Dataset, spec: DataSpec) -> None:
    """Raise `DividedGroupError` if a group is on both sides of the user's test set, or of one of their folds."""
    if data.groups is None:
        return
    is_searched = np.ones(len(data), bool)
    if data.is_test is not None:
        is_searched = ~data.is_test
        key = "test_path" if spec.test_path else "fold"
        _refuse_if_divided(data, is_searched, data.is_test, "test set", key)
    if data.folds is not None:
        for trained, held_out in own_splits(data.folds):
            _refuse_if_divided(data, trained & is_searched, held_out & is_searched, "fold", "fold")


def _refuse_if_divided(
    data: Dataset, trained: NDArray[np.bool_], held_out: NDArray[np.bool_], part: str, key: str
) -> None:
    assert data.groups is not None
    divided = np.flatnonzero(held_out & np.isin(data.groups, data.groups[trained]))
    if len(divided):
        raise DividedGroupError(
            f"{data.place(divided[0])}: this example's group, {shown(data.group_names[data.groups[divided[0]]])}, is "
            f"on both sides of your own folds or test set. Of the {held_out.sum():,} examples in this {part}, "
            f"{len(divided):,} have their group in training, so the results would be too good. Remove '{key}', and "
            "lspray draws splits that keep each group whole; or set 'group: false' to use yours as they are"
        )
