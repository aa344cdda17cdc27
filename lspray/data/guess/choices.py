"""The record of what was guessed about a data file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lspray.data.findings import Action, Finding, FindingKind
from lspray.errors import shown


@dataclass
class Guess:
    """`keys` is a whole `data` section. `given` are the keys that the user set, if only to None.

    `sentences` tell of the choices. Those that a reader of the results should know about are `findings` instead.
    """

    keys: dict[str, Any]
    given: set[str]
    sentences: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def is_open(self, key: str) -> bool:
        """Return whether `key` is still to be guessed."""
        return key not in self.given and key not in self.keys

    def say(self, sentence: str) -> None:
        self.sentences.append(sentence)

    def with_findings(self, of_loading: tuple[Finding, ...]) -> tuple[Finding, ...]:
        """Return the findings of the guess, and then those of loading the data with its keys."""
        return tuple(dict.fromkeys([*self.findings, *of_loading]))

    def take_test_file(self, location: str, shared_group: str | None) -> None:
        """Take the file that lies beside the data as the test set, unless the two have a group in common."""
        name = Path(location).name
        if shared_group is None:
            self.keys["test_path"] = location
            self.say(f"Took {name}, which lies beside it, as the test set.")
            return
        message = (
            f"{name} is not used as the test set: it shares groups, such as {shown(shared_group)}, with the training "
            "file, so its results would be too good. To use it anyway, set 'group: false'."
        )
        self.findings.append(Finding(FindingKind.SPLIT_DIVIDES_GROUP, Action.LEFT_OUT, message, key="group"))
