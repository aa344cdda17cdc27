"""Give each column of a table the role that the user left open, and write it as a data key."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.guess.bags import find_bag, find_long_form, find_time
from lspray.data.guess.choices import Guess
from lspray.data.guess.files import find_files
from lspray.data.guess.label import find_label
from lspray.data.guess.task import is_quantity
from lspray.data.raw import encode
from lspray.data.spec import DataSpec
from lspray.data.tables import defaults, names
from lspray.data.tables.profile import Column, ColumnType, Profile
from lspray.data.tables.roles import Role, Roles, check_roles, given_roles, with_usual
from lspray.errors import InputError, listed

_MOST_CATEGORIES = 300


class TableGuess:
    """`choose` adds to the guess. With `last_is_label`, the format has a custom of putting the label last."""

    def __init__(self, profile: Profile, guess: Guess, last_is_label: bool = False) -> None:
        self.profile, self.table, self.guess, self.last_is_label = profile, profile.table, guess, last_is_label
        self.roles = Roles()
        self.splits: list[Column] = []
        for role in Role.LABEL, Role.BAG, Role.GROUP, Role.FILE:  # a command line gives an index as text
            written = guess.keys.get(role)
            if isinstance(written, str) and written.removeprefix("-").isdecimal() and not self.table.has(written):
                guess.keys[role] = int(written)

    def choose(self, spec: DataSpec, test: Profile | None, sibling: str | None) -> None:
        """`test` is the user's test file or, if there is a `sibling`, that file, which lies beside the data."""
        table, guess = self.table, self.guess
        header = "" if table.header else " with no header (columns count from 0)"
        guess.say(
            f"Read {Path(table.source).name} as a table of {len(table):,} rows and {table.width:,} columns{header}."
        )
        self.roles = given_roles(table, spec)
        self.splits = [column for column in self._free() if defaults.describes_split(column)]
        self._choose_file(spec)
        self._choose_label(test)
        self._choose_text()
        if not self._is_encoded:
            self._choose_bag()
            self._choose_order()
        check_roles(table, self.roles)
        if sibling and test and not self._has_labels(test):
            guess.say(f"{Path(sibling).name} has no labels, so it is not used; lspray predict can label it.")
            test = sibling = None
        self._apply_defaults(spec.model_copy(update={"test_path": spec.test_path or sibling}), test)
        if sibling and test and Role.FOLD not in self.roles:
            guess.take_test_file(sibling, self._shared_group(test))
        self._choose_task(spec)
        if not self._is_encoded:
            self._choose_features(test if "test_path" in guess.keys else None)
        elif unused := self._free():
            guess.say(f"Only the files or texts give features, so {listed(unused, 8)} will not be used.")

    @property
    def _is_encoded(self) -> bool:
        """Whether the features come from files or texts, and the other columns are passed over."""
        return Role.FILE in self.roles or Role.TEXT in self.roles

    def _free(self) -> list[Column]:
        """Return the columns that have no role yet, and that describe no split."""
        return [column for column in self.profile.at(self.roles.open_to_guess(self.table)) if column not in self.splits]

    def _take(self, role: Role, columns: Sequence[Column], sentence: str = "") -> None:
        """Give the columns a role, and write its key. `sentence` has {} where they are named."""
        if not columns:
            return
        self.roles = self.roles.adding(role, [column.position for column in columns])
        keys = [column.key for column in columns]
        if role in (Role.IGNORE, Role.CATEGORICAL):
            before = self.guess.keys.get(role, [])
            self.guess.keys[str(role)] = [*(before if isinstance(before, list | tuple) else [before]), *keys]
        else:
            self.guess.keys[str(role)] = keys[0] if len(keys) == 1 else keys
        if sentence:
            self.guess.say(sentence.replace("{}", listed(columns, 8), 1))

    def _choose_file(self, spec: DataSpec) -> None:
        if self._is_encoded or not self.guess.is_open("file"):
            return
        if found := find_files(self._free(), str(spec.path), spec.root):
            self._take(Role.FILE, [found[0]], "Each example is the file that {} names.")
            if found[1]:
                self.guess.keys["root"] = found[1]

    def _choose_label(self, test: Profile | None) -> None:
        if Role.LABEL in self.roles:
            return
        free = self._free()
        if not free:
            raise InputError(f"{self.table.source}: no column is left to be the label")
        absent = [column for column in free if test and test.table.header and not test.table.has(column.name)]
        label, reason = find_label(free, absent if self.table.header else [], self.last_is_label)
        self._take(Role.LABEL, [label], f"Took {{}} for the label, because {reason}.")

    def _choose_text(self) -> None:
        """Beside many features, a column of prose is a remark, or a name."""
        free = self._free()
        prose = [column for column in free if not column.is_numeric and column.type is ColumnType.TEXT]
        if self._is_encoded or not self.guess.is_open("text") or not prose:
            return
        longest = max(prose, key=lambda column: np.mean(list(map(len, column.sample))))
        features = [
            c for c in free if c.type in (ColumnType.NUMBER, ColumnType.CATEGORY) and not names.is_id_name(c.name)
        ]
        is_long = np.mean([len(text.split()) for text in longest.sample]) >= 12
        if len(features) <= (8 if is_long else 2):
            self._take(Role.TEXT, [longest], "Each example is the text in {}.")

    def _choose_bag(self) -> None:
        if Role.BAG in self.roles or len(self.roles[Role.LABEL]) > 1:
            return
        bags = self.profile.at(with_usual(self.table, self.roles, Role.BAG)[Role.BAG])
        if not bags and self.guess.is_open("bag"):
            units = defaults.unit_columns(self.profile, self.roles, self._free())
            found = find_bag(units, self.profile.columns[self.roles[Role.LABEL][0]].partition, self._free())
            bags = [found] if found else []
        self._take(Role.BAG, bags, "Rows with the same value of {} are one example.")

    def _choose_order(self) -> None:
        bag, label = self.profile.partition(self.roles[Role.BAG]), self.profile.partition(self.roles[Role.LABEL])
        if bag is None or label is None or not bag.has_repeats:
            return
        if self.guess.is_open("time"):
            time = find_time(bag, self._free())
            long_form = find_long_form(bag, self._free()) if not time and self.guess.is_open("channel") else None
            if long_form:
                time = long_form[0]
                self._take(Role.CHANNEL, [long_form[1]], "Each row has the value of one channel, which {} names.")
            self._take(Role.TIME, [time] if time else [], "Each example's rows are a sequence, in the order of {}.")
        if not self.guess.is_open("structure"):
            return
        # A few bags with two labels are mistakes, which loading reports.
        varies = 10 * bag.divided_by(label) > bag.count and not defaults.nearly_fixes(bag, label)
        if varies and Role.EVENT not in self.roles:
            self.guess.keys["structure"] = "tagged"
            self.guess.say("The label changes within an example, so each row is tagged on its own.")
        elif Role.TIME in self.roles:
            self.guess.keys["structure"] = "sequences"

    def _has_labels(self, test: Profile) -> bool:
        if not (test.table.header and self.table.header):
            return test.table.width == self.table.width
        own = [self._in_test(column, test) for column in self.profile.at(self.roles[Role.LABEL])]
        return all(column is not None and 2 * column.partition.n_filled > len(test.table) for column in own)

    def _in_test(self, column: Column, test: Profile) -> Column | None:
        if test.table.header and self.table.header:
            return test.columns[test.table.find(column.name, "column")] if test.table.has(column.name) else None
        return test.columns[column.position] if test.table.width == self.table.width else None

    def _apply_defaults(self, spec: DataSpec, test: Profile | None) -> None:
        """Write out what every command does unasked. The folds are chosen between, as they must respect the group."""
        found = defaults.with_group(self.profile, self.roles, spec, self.guess.findings)
        groups = self.profile.at(j for j in found[Role.GROUP] if j not in self.roles[Role.GROUP])
        # A key names a column that every file must have, and only one of the file's own columns can have an index.
        is_everywhere = all(test is None or self._in_test(column, test) for column in groups)
        if is_everywhere and all(column.name or column.position < self.table.width for column in groups):
            self._take(Role.GROUP, groups)
        self.roles = found
        self._choose_folds()
        found = defaults.without_giveaways(self.profile, self.roles, self.guess.findings)
        for role in Role.ID, Role.IGNORE:
            self._take(role, self.profile.at(j for j in found[role] if j not in self.roles[role]))

    def _choose_folds(self) -> None:
        guess = self.guess
        if not guess.is_open("fold") or "test_path" in guess.keys:
            return
        bag = self.profile.partition(self.roles[Role.BAG])
        splits = [column for column in self.splits if not column.has_gaps and (not bag or bag.fixes(column.partition))]
        if not splits:
            return
        is_round = [column.words == splits[0].words and not defaults.holds_parts(column) for column in splits]
        rounds = [column for column, alike in zip(splits, is_round, strict=True) if alike] or splits[:1]
        group = self.profile.partition(self.roles[Role.GROUP])
        divided = max(group.divided_by(column.partition) for column in rounds) if group else 0
        if not divided:
            self._take(Role.FOLD, rounds, "Took {} for your own split of the examples.")
            return
        message = (
            f"{self.table.source}: the split in {listed(rounds, 3)} is not used. It divides {divided:,} of the groups "
            f"of {listed(self.profile.at(self.roles[Role.GROUP]))}, so its results would be too good. "
            "To use it anyway, set 'group: false'."
        )
        keys = tuple(str(column.key) for column in rounds)
        guess.findings.append(Finding(FindingKind.SPLIT_DIVIDES_GROUP, Action.LEFT_OUT, message, keys, key="group"))

    def _shared_group(self, test: Profile) -> str | None:
        """Return a group that has rows in both files, if there is one."""
        columns = self.profile.at(self.roles[Role.GROUP])
        in_test = [found for column in columns if (found := self._in_test(column, test))]
        if not columns or len(in_test) < len(columns):
            return None
        both = [np.concatenate([own.texts, other.texts]) for own, other in zip(columns, in_test, strict=True)]
        filled = np.all([texts != "" for texts in both], axis=0)
        is_test = np.arange(len(filled))[filled] >= len(self.table)
        groups = np.unique([encode(texts[filled])[0] for texts in both], axis=1, return_inverse=True)[1].ravel()
        shared = np.flatnonzero(is_test & np.isin(groups, groups[~is_test]))
        return str(both[0][filled][shared[0]]) if len(shared) else None

    def _choose_task(self, spec: DataSpec) -> None:
        label, bag = self.profile.columns[self.roles[Role.LABEL][0]], self.profile.partition(self.roles[Role.BAG])
        is_settled = not self.guess.is_open("task") or spec.positive is not None or spec.label_type == "text"
        has_one_each = len(self.roles[Role.LABEL]) == 1 and self.guess.keys.get("structure") != "tagged"
        if is_settled or spec.survival or not has_one_each or not label.is_numeric:
            return
        labels = label.values if bag is None else label.values[bag.crossed(label.partition).first_rows]
        if is_quantity(labels, label.words, f"{self.table.source}: the label {label}"):
            self.guess.keys["task"] = "regression"
            self.guess.say(f"The label has {label.count:,} values on a scale, so the task is regression.")
        elif label.count > 10:
            self.guess.keys["task"] = "classification"
            self.guess.say(f"The label's {label.count:,} numbers are the codes of classes.")

    def _choose_features(self, test: Profile | None) -> None:
        most = max(min(len(self.table) // 4, _MOST_CATEGORIES), 10)
        empty = [c for c in self._free() if (np.isnan(c.values).all() if c.is_numeric else c.count + c.has_gaps <= 1)]
        self._take(Role.IGNORE, empty, "Left out {}, whose value is the same in every row.")
        words = [column for column in self._free() if not column.is_numeric]
        dates = [column for column in self._free() if column.type is ColumnType.DATE]
        self._leave_out(dates, FindingKind.DATES, "dates or times")
        varied = [column for column in words if column.count > most and column not in dates]
        self._leave_out(varied, FindingKind.TOO_MANY_VALUES, "text with too many values to be categories")
        coded = [
            c
            for c in self._free()
            if not c.is_numeric or (names.is_id_name(c.name) and c.is_whole and 2 < c.count <= 30)
        ]
        self._take(Role.CATEGORICAL, coded, "Took {} for categories; each of their values gives a 0/1 feature.")
        kept = self.profile.at(self.roles[Role.KEEP])
        numeric = [c for c in self._free() + kept if c.type is ColumnType.DATE or c.is_numeric]
        gaps = [c for c in numeric if c.has_gaps or (test and (own := self._in_test(c, test)) and own.has_gaps)]
        frames = self.profile.partition(self.roles[Role.BAG] + self.roles[Role.TIME])
        if Role.CHANNEL in self.roles and frames and np.ptp(frames.sizes):
            gaps = numeric
        if gaps and self.guess.is_open("missing"):
            self.guess.keys["missing"] = "fill"
            self.guess.say(f"The gaps of {listed(gaps, 8)} are marked, and filled from each fit's training rows.")

    def _leave_out(self, columns: list[Column], kind: FindingKind, what: str) -> None:
        if columns:
            self._take(Role.IGNORE, columns)
            message = (
                f"{self.table.source}: left out {listed(columns, 8)}: {what}. Name a column under 'keep' to use it."
            )
            keys = tuple(str(column.key) for column in columns)
            self.guess.findings.append(Finding(kind, Action.LEFT_OUT, message, keys, key="keep"))
