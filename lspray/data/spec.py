"""The `data` section of a sweep file: the checks of how its keys go together, and the files that they name.

It imports nothing heavy, so that a sweep file can be checked at once. The keys themselves are in `keys.py`.
"""

import re
from pathlib import Path
from typing import Any, Self

from pydantic import field_validator, model_validator

from lspray.data.column_specs import Join, Survival
from lspray.data.key_types import Column, as_list
from lspray.data.keys import DataKeys
from lspray.data.paths import is_url, local_path
from lspray.data.registry import ARRAY_KEYS, GRID_KEYS, READERS, TEXT_COLUMN_KEYS
from lspray.errors import InputError, suggest

PART_NAMES = re.compile(r"(?i)train(ing)?|val(id(ation)?)?|dev|(?P<test>test(ing)?)")  # as values of `fold`

# The keys that each source reads.
KEYS = {name: reader.keys | {"path", "test_path", "format"} for name, reader in READERS.items()} | {
    "builtin": {"builtin", "samples", "noise"},
    "loader": ARRAY_KEYS | GRID_KEYS | {"channels", "loader", "options", "path", "test_path"},
    "text": TEXT_COLUMN_KEYS | {"path", "test_path", "format"},
}


class DataSpec(DataKeys):
    """Say where the data is and how to read it. The arguments are the keys of a sweep file's `data` section."""

    @model_validator(mode="before")
    @classmethod
    def _truth_is_no_feature(cls, keys: Any) -> Any:
        truth = keys.get("truth") if isinstance(keys, dict) else None
        if (
            not isinstance(truth, dict)
            or truth.get("path")
            or truth.get("column") in (None, *as_list(keys.get("ignore")))
        ):
            return keys
        return keys | {"ignore": (*as_list(keys.get("ignore")), truth["column"])}

    @model_validator(mode="before")
    @classmethod
    def _time_is_the_label(cls, keys: Any) -> Any:
        survival = keys.get("survival") if isinstance(keys, dict) else None
        if isinstance(survival, Survival):
            survival = survival.model_dump()
        if not isinstance(survival, dict) or not isinstance(survival.get("time"), str | int):
            return keys
        if keys.get("label") not in (None, survival["time"]):
            raise ValueError("'survival' takes the place of 'label'; remove one, or list that column under 'ignore'")
        return keys | {"label": survival["time"]}

    @field_validator("format", mode="before")
    @classmethod
    def _format_alias(cls, name: Any) -> Any:
        return {"tsv": "csv", "libsvm": "svmlight"}.get(name.lower(), name.lower()) if isinstance(name, str) else name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, text: str | None) -> str | None:
        text = text and {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
        if text is not None and (len(text) != 1 or text in '"\r\n'):
            raise ValueError("a delimiter is one character, 'tab' or 'space'")
        return text

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"'{name}' is not a text encoding; try utf-8, utf-16 or cp1252") from None
        return name

    @field_validator("loader")
    @classmethod
    def _names_a_function(cls, text: str | None) -> str | None:
        if text is not None and (not re.fullmatch(r"\w+(\.\w+)*:\w+", text) or ".py:" in text):
            raise ValueError("write a loader as 'module:function'; for load() in my_data.py, 'my_data:load'")
        return text

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.builtin or self.path or self.loader):
            raise ValueError("the data needs a path, a loader or 'builtin: digits'")
        if self.test_path and not (self.path or self.builtin):
            raise ValueError("test_path needs a path")
        if self.test_path and (self.train_folds or self.test_folds):
            raise ValueError("give either test_path or train_folds and test_folds")
        if isinstance(self.fold, tuple) and (self.train_folds or self.test_folds):
            raise ValueError("train_folds and test_folds choose from one fold column, and 'fold' names several")
        if self.options and not self.loader:
            raise ValueError("options are passed to a loader, and there is none")
        for key in ("label", "bag", "group", "fold"):
            if getattr(self, key) == ():
                raise ValueError(f"{key} is an empty list")
        if self.task == "regression" and (self.builtin or self.positive is not None):
            raise ValueError(f"'task: regression' does not go with '{'builtin' if self.builtin else 'positive'}'")
        if self.survival:
            self.refuse({"task", "positive", "relabel", "label_type"}, "survival")
            if self.structure == "tagged":
                raise ValueError("'survival' needs one outcome for each example, and 'structure: tagged' has several")
        if source := ("builtin" if self.builtin else "loader" if self.loader else self.format):
            is_encoded = (self.file, self.text, self.encoder) != (None, None, None)
            if source in READERS and READERS[source].is_table and is_encoded:
                source = "text" if self.file is None else "files"
            self.check_keys(source)
        elif self.samples:
            raise ValueError("samples applies to built-in data only")
        return self

    @property
    def event(self) -> Column | None:
        """The column that says whether an example's time is that of an event."""
        return self.survival.indicator.column if self.survival else None

    def column(self, key: str) -> Column | tuple[Column, ...] | None:
        """Return the column or columns that a key such as `group` names. `group: false` names none."""
        named: Column | tuple[Column, ...] | None = getattr(self, key)
        return None if named is False else named

    def check_keys(self, source: str, place: str = "") -> None:
        """Refuse a key that `source`, an entry of KEYS, would ignore."""
        what = {"builtin": "built-in data", "loader": "a loader", "text": "a column of texts"}.get(
            source, f"the {source} format"
        )
        self.refuse(
            set(type(self).model_fields)
            - KEYS[source]
            - {"positive", "loader_path", "task", "label_type", "relabel", "truth"},
            what,
            place,
        )

    def refuse(self, keys: set[str], what: str, place: str = "") -> None:
        """Raise if any of `keys` is set: it does not apply to `what`."""
        for key, value in self:
            if key == "group" and value is False:
                continue  # any data may go without groups
            if key in keys and value not in (None, (), {}):
                raise InputError(f"{place}the data key '{key}' does not apply to {what}; remove it")

    def chosen_features(self, offered: tuple[str, ...]) -> tuple[str, ...]:
        """Return `features` in the order of `offered`, so that the order they are written in makes no difference."""
        for name in self.features:
            if name not in offered:
                raise InputError(f"this data has no features '{name}'; {suggest(name, offered)}")
        return tuple(name for name in offered if name in self.features)

    def anchored(self, folder: str | Path) -> Self:
        """Return the same data with relative paths taken from `folder`, which is also where a loader is looked for."""
        loader_path = self.loader and (self.loader_path or ".")
        paths = self.data_paths() | {"root": self.root, "loader_path": loader_path}
        local = {key: path for key, path in paths.items() if path and not is_url(path)}
        changes: dict[str, Any] = {key: str((folder / local_path(path)).absolute()) for key, path in local.items()}
        return self.with_paths(changes).model_copy(update={"encoder": self.encoder and self.encoder.anchored(folder)})

    def data_paths(self) -> dict[str, str]:
        """Return the locations of the data's own files, under the keys path, test_path, truth, join.0, join.1 ..."""
        paths = {"path": self.path, "test_path": self.test_path, "truth": self.truth.path if self.truth else None}
        paths |= {f"join.{k}": join.path for k, join in enumerate(self.join)}
        return {key: path for key, path in paths.items() if path}

    def with_paths(self, paths: dict[str, str]) -> Self:
        """Return the same data at other locations, which have the keys of `data_paths`, or root or loader_path."""
        truth = self.truth and self.truth.model_copy(update={"path": paths.get("truth", self.truth.path)})
        joins = tuple(Join(path=paths.get(f"join.{k}", join.path), by=join.by) for k, join in enumerate(self.join))
        own = {key: path for key, path in paths.items() if not key.startswith("join.")}
        return self.model_copy(update=own | {"truth": truth, "join": joins})

    def local_files(self) -> dict[str, Path]:
        """Return the files and folders of this machine that are read, each under the key that names it.

        A loader's entry is its module, or the folder of its top package. An installed loader has none.
        """
        paths = {"path": self.path, "test_path": self.test_path}
        if self.encoder:
            is_folder = Path(self.encoder.name or "").is_absolute()
            paths |= {"encoder.name": self.encoder.name if is_folder else None, "encoder.boxes": self.encoder.boxes}
        paths["truth.path"] = self.truth.path if self.truth else None
        paths |= {f"join.{k}": join.path for k, join in enumerate(self.join)}
        files = {key: local_path(path) for key, path in paths.items() if path and not is_url(path)}
        if self.loader:
            top = Path(self.loader_path or ".", re.split("[.:]", self.loader)[0])
            package = top.is_dir() and ("." in self.loader or (top / "__init__.py").is_file())
            if package or top.with_suffix(".py").is_file():
                files["loader"] = top if package else top.with_suffix(".py")
        return files
