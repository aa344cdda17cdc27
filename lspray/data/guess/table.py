"""Give each column of a table its role."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lspray.data.guess.files import find_files
from lspray.data.guess.label import LABEL_WORDS, find_label, is_quantity
from lspray.data.guess.profile import Field, Profile
from lspray.data.numerals import is_number
from lspray.data.raw import plain
from lspray.data.readers.columns import USUAL_NAMES, find_column
from lspray.data.readers.tabular import joined
from lspray.data.spec import PART_NAMES
from lspray.data.suspects import PEOPLE, UNIT_WORDS, is_id_name, naming
from lspray.errors import listed, shown

_ROLES = ("label", "bag", "group", "fold", "id", "time", "file", "text", "ignore", "categorical")
_FOLDS = {"fold", "folds", "kfold", "cv", "cvfold", "foldid"}
_TIMES = {"t", "time", "timestamp", "timestep", "timepoint", "step", "frame", "date", "datetime", "position", "pos"}
_SEQUENCES = {"sequence", "seq", "sentence", "series"}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T].*)?|\d\d?:\d\d[:.\d]*")
_MOST_CATEGORIES = 300


class TableGuess:
    """`guess` adds to `keys` and `sentences`. `free` are the columns that have no role so far."""

    def __init__(self, profile: Profile, given: dict[str, Any]) -> None:
        self.profile, self.keys = profile, given | profile.keys
        self.roles: dict[str, list[Field]] = {}
        self.free = list(profile.fields.values())
        self.n_rows = len(self.free[0].values) if self.free else 0
        self.test_has_labels = False
        header = "" if profile.header else " with no header (columns count from 0)"
        name = Path(profile.source).name
        self.sentences = [f"Read {name} as a table of {self.n_rows:,} rows and {profile.width:,} columns{header}."]
        for key in filter(given.__contains__, _ROLES):
            self._take_given(key, given[key])

    def guess(self, test: Profile | None) -> None:
        self._fold()
        if not self._is_encoded:
            self._file()
        self._label(test)
        if not self._is_encoded:
            self._text()
        if not self._is_encoded:
            self._bag()
            self._order()
        self._group()
        self._task()
        if "file" not in self.keys:
            self._identifiers()
        if not self._is_encoded:
            self._features(test)
        elif self.free:
            self.sentences.append(f"Only the files or texts give features, so {listed(self.free, 8)} will not be used.")

    @property
    def _is_encoded(self) -> bool:
        """Whether the features come from files or texts, and the other columns are passed over."""
        return "file" in self.keys or "text" in self.keys

    def _take_given(self, key: str, written: Any) -> None:
        header, fields = self.profile.header, self.profile.fields
        columns = list(written) if isinstance(written, list | tuple) else [written]
        for i, column in enumerate(columns):  # the command line gives an index as text
            if isinstance(column, str) and re.fullmatch(r"-?\d+", column) and column not in (header or ()):
                columns[i] = int(column)
        self.keys[key] = columns if isinstance(written, list | tuple) else columns[0]
        # What is not a column may be a level of pandas' index, which loading finds or complains of.
        known = [c for c in columns if key == "label" or isinstance(c, int) or plain(c) in map(plain, header or ())]
        found = [find_column(key, column, header, self.profile.width, self.profile.source) for column in known]
        self.roles[key] = [fields[j] for j in found if j in fields]
        self.free = [field for field in self.free if field not in self.roles[key]]

    def _take(self, key: str, fields: Sequence[Field], sentence: str) -> None:
        """`sentence` has {} where the columns are named."""
        if not fields or (key == "ignore" and self._is_encoded):
            return
        self.roles.setdefault(key, []).extend(fields)
        taken = set(fields)
        self.free = [field for field in self.free if field not in taken]
        if key in ("ignore", "categorical"):
            before = self.keys.get(key, [])
            self.keys[key] = [*(before if isinstance(before, list) else [before]), *(field.key for field in fields)]
        else:
            self.keys[key] = fields[0].key
        self.sentences.append(sentence.replace("{}", listed(fields, 8), 1))

    def _where(self, test: Callable[[Field], Any]) -> list[Field]:
        return list(filter(test, self.free))

    def _one(self, key: str) -> Field | None:
        """The role's columns as one."""
        fields = self.roles.get(key, [])
        if len(fields) < 2:
            return fields[0] if fields else None
        return Field(key, key, joined([field.codes for field in fields]))

    def _fold(self) -> None:
        def is_fold(field: Field) -> bool:
            parts = not field.is_numeric and field.count <= 3 and all(map(PART_NAMES.fullmatch, set(field.values)))
            return (parts and field.count > 1) or (plain(field.name) in _FOLDS and 2 <= field.count <= 100)

        found = self._where(is_fold)
        if "fold" not in self.keys and "test_path" not in self.keys:
            self._take("fold", found[:1], "Took {} for your own split of the examples.")
        self._take("ignore", [field for field in found if field in self.free], "Left out {}: it describes a split.")

    def _file(self) -> None:
        if found := find_files(self.free, self.keys["path"], self.keys.get("root")):
            self._take("file", [found[0]], "Each example is the file that {} names.")
            self.keys |= {"root": found[1]} if found[1] else {}

    def _text(self) -> None:
        """Beside many features, a column of prose is a remark, or a name."""
        prose = sorted(
            self._where(lambda field: field.is_prose), key=lambda field: -np.mean(list(map(len, field.sample)))
        )
        others = self._where(lambda field: not (field.is_prose or field.is_date or is_id_name(field.name)))
        long = prose and np.mean([len(text.split()) for text in prose[0].sample]) >= 12
        if len(others) <= (8 if long else 2):
            self._take("text", prose[:1], "Each example is the text in {}.")

    def _label(self, test: Profile | None) -> None:
        names = set(map(plain, test.header)) if test and test.header and self.profile.header else None
        if "label" not in self.keys:
            absent = self._where(lambda field: names and plain(field.name) not in names)
            field, reason = find_label(self.free, absent, self.profile.source)
            self._take("label", [field], f"Took {{}} for the label, because {reason}.")
        labels = self.roles["label"]
        if test and names:
            own = {plain(field.name): field for field in test.fields.values()}
            self.test_has_labels = all(plain(f.name) in own and not own[plain(f.name)].has_gaps for f in labels)
        elif test:
            self.test_has_labels = test.width == self.profile.width
        if len(labels) == 1:
            alike = {*LABEL_WORDS, *labels[0].words}
            copies = self._where(lambda f: alike.intersection(f.words) and f.fixes(labels[0]) and labels[0].fixes(f))
            copies = [field for field in copies if 2 * field.count <= self.n_rows]
            self._take("ignore", copies, "Left out {}: it is the label in other words.")

    def _units(self) -> list[Field]:
        """Columns that seem to name something that has several rows."""
        label = self._one("label")
        ends = {*self.free[:20], *self.free[-20:]}

        def is_unit(field: Field) -> bool:
            named = is_id_name(field.name) or plain(field.name) in {"group", "groups", *_SEQUENCES}
            if not (named or field in ends) or (field.is_numeric and not field.is_whole) or field.has_gaps:
                return False
            if not 5 <= field.count < self.n_rows or field.is_date:
                return False
            if named:  # a few kinds of something are categories, even if they are called ids
                return field.count > 30 or field.is_in_runs or bool({"group", *UNIT_WORDS}.intersection(field.words))
            together = field.count >= 10 if field.is_in_runs else field.count >= 20 and not field.is_numeric
            runs = together and self.n_rows >= 1.5 * field.count
            # A table that is sorted by a measurement has runs too, but its labels change seldom.
            return runs and label is not None and field.fixes(label) and _could_be_names(field)

        return self._where(is_unit)

    def _bag(self) -> None:
        label = self._one("label")
        if "bag" in self.keys or label is None or len(self.roles["label"]) > 1:
            return
        usual = self._where(lambda field: plain(field.name) in USUAL_NAMES["bag"])
        units = [field for field in self._units() if self.n_rows >= 1.5 * field.count]
        # A person's rows are separate examples, unless they are a series.
        whole = [f for f in units if f.fixes(label) and (not PEOPLE.intersection(f.words) or self._times(f))]
        whole = [field for field in whole if "group" not in plain(field.name) and field.count >= 10]
        tagged = [field for field in units if _SEQUENCES.intersection(field.words)]
        found = usual or sorted(whole, key=lambda field: -field.count) or tagged
        self._take("bag", found[:1], "Rows with the same value of {} are one example.")

    def _times(self, bag: Field) -> list[Field]:
        def orders(field: Field) -> bool:
            named = _TIMES.intersection(field.words[:1]) and len(field.words) <= 2 and not field.name[-1].isdecimal()
            if not ((named and field.is_numeric) or (field.is_date and all(map(_ISO.fullmatch, field.sample)))):
                return False
            return not field.has_gaps and len(np.unique(bag.codes * field.count + field.codes)) == self.n_rows

        return self._where(orders)

    def _order(self) -> None:
        bag, label = self._one("bag"), self._one("label")
        if bag is None or label is None or bag.count == self.n_rows:
            return
        if "time" not in self.keys:
            self._take("time", self._times(bag)[:1], "Each example's rows are a sequence, in the order of {}.")
        if "structure" in self.keys:
            return
        # One bag with two labels is a mistake, which loading reports.
        if 10 * len(set(bag.codes[label.codes != label.codes[bag.first][bag.codes]])) > bag.count:
            self.keys["structure"] = "tagged"
            self.sentences.append("The label changes within an example, so each row is tagged on its own.")
        elif "time" in self.keys:
            self.keys["structure"] = "sequences"

    def _group(self) -> None:
        bag, fold = self._one("bag"), self._one("fold")
        units = self._units()
        found = [f for f in units if bag is None or (bag.fixes(f) and f.count < bag.count)]
        found = [field for field in found if fold is None or field.fixes(fold)]
        found.sort(key=lambda field: (not PEOPLE.intersection(field.words), field.count))
        if "group" not in self.keys:
            sentence = "Examples with the same value of {} stay on one side of every split."
            self._take("group", found[:1], sentence + " If they are one example, make it the bag." * (bag is None))
        self._take("ignore", [field for field in units if field in self.free], "Left out {}: names, not measurements.")

    def _identifiers(self) -> None:
        ends, bag = {*self.free[:20], *self.free[-20:]}, self._one("bag")

        def names_rows(field: Field) -> bool:
            if field.is_numeric:
                if not (is_id_name(field.name) or field in ends) or not field.is_whole or field.has_gaps:
                    return False
                counts_rows = bag is not None and is_id_name(field.name) and not bag.fixes(field)
                unique = field.count == self.n_rows
                leads = field.key == 0 and self.n_rows >= 100 and field.values.min() >= 1000
                return counts_rows or (unique and (is_id_name(field.name) or leads or naming(field.values, "") == "id"))
            return field.count == self.n_rows and not (field.has_gaps or field.is_prose or field.is_date)

        found = sorted(self._where(names_rows), key=lambda field: not is_id_name(field.name))
        if "id" not in self.keys and "bag" not in self.keys:
            self._take("id", found[:1], "Took {} for the examples' ids.")
        self._take("ignore", [field for field in found if field in self.free], "Left out {}: names, not measurements.")

    def _task(self) -> None:
        label, bag = self._one("label"), self._one("bag")
        is_decided = {"task", "positive"}.intersection(self.keys) or self.keys.get("label_type") == "text"
        if is_decided or label is None or not label.is_numeric or self.keys.get("structure") == "tagged":
            return
        if is_quantity(label.values if bag is None else label.values[bag.first]):
            self.keys["task"] = "regression"
            self.sentences.append(f"The label has {label.count:,} values on a scale, so the task is regression.")

    def _features(self, test: Profile | None) -> None:
        empty = self._where(lambda field: np.isnan(field.values).all() if field.is_numeric else field.count == 1)
        self._take("ignore", empty, "Left out {}: the same in every row.")
        self._take("ignore", self._where(lambda field: field.is_date), "Left out {}: dates or times.")
        for field in self._where(lambda f: f.count > 20 if _mostly_numbers(f) else False):
            odd = next(text for text in field.values if text and not is_number(text))
            self._take(
                "ignore", [field], f"Left out {{}}: it has numbers, but also {shown(odd)}; correct that to use it."
            )
        most = max(min(self.n_rows // 4, _MOST_CATEGORIES), 10)
        varied = self._where(lambda field: not field.is_numeric and field.count > most)
        self._take("ignore", varied, "Left out {}: text with too many values to be categories.")
        coded = self._where(lambda f: not f.is_numeric or (is_id_name(f.name) and f.is_whole and 2 < f.count <= 30))
        self._take("categorical", coded, "Took {} for categories, and made a 0/1 feature of each value.")
        gaps = self._where(lambda field: field.has_gaps)
        later = test is not None and self.test_has_labels and any(f.has_gaps for f in test.fields.values())
        if "missing" not in self.keys and (gaps or later):
            self.keys["missing"] = "fill"
            self.sentences.append(f"Filled in the gaps of {listed(gaps, 8) or 'the test set'}, and marked them.")


def _could_be_names(field: Field) -> bool:
    """Text, or numbers that count up from 0 or 1, or that come in no order."""
    if not field.is_numeric:
        return True
    steps = np.diff(field.values)
    return (field.values.min() <= 1 and np.ptp(field.values) < field.count) or steps.min() < 0 < steps.max()


def _mostly_numbers(field: Field) -> bool:
    return sum(map(is_number, field.sample)) > 0.8 * len(field.sample)
