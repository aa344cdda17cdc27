"""What `lspray.auto` returns."""

from collections.abc import Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from lspray.auto import summary
from lspray.errors import InputError
from lspray.pipeline.model_file import load_model
from lspray.pipeline.predictor import Predictor
from lspray.stats.results import Results
from lspray.support.files import model_folder

if TYPE_CHECKING:
    import pandas as pd


class AutoResult:
    """This is what `lspray.auto` returns. Printing it gives the verdict.

    `results` is the content of `results.json`, and `folder` holds that file, the report and `sweep.yaml`. `shortfalls`
    are sentences that name the methods which were stopped, or for which there was no time.
    """

    def __init__(self, results: Results, folder: Path, shortfalls: Sequence[str] = ()) -> None:
        self.results, self.folder, self.shortfalls = results, folder, list(shortfalls)
        self._model: Predictor | None = None

    @property
    def model_path(self) -> Path:
        """This is the folder of the model to use, which `load_model` and `lspray predict` take."""
        ((condition, method),) = self.results["best"].items()
        return self.folder / model_folder(condition, method)

    @property
    def model(self) -> Predictor:
        """This is the model to use, as `load_model` returns it."""
        if self._model is None:
            self._model = load_model(self.model_path)
        return self._model

    def hold_model(self) -> None:
        """Read the model into memory, where a later and larger search in the same folder cannot change it.

        A model that cannot be loaded, such as one of an untrusted class, raises its error when it is asked for.
        """
        with suppress(InputError):
            self._model = load_model(self.model_path)

    @property
    def leaderboard(self) -> "pd.DataFrame":
        """This DataFrame has a row for each method, best first, with its held-out metrics and an interval."""
        import pandas as pd

        return pd.DataFrame(summary.leaderboard(self.results))

    def __repr__(self) -> str:
        return "\n".join([*summary.sentences(self.results), *self.shortfalls])

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.leaderboard.to_html(index=False, float_format='{:.4g}'.format)}"
