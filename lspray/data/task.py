"""What is to be predicted. The task is decided once, when the data is read, and a `Dataset` carries it."""

from enum import StrEnum, auto


class Task(StrEnum):
    """The kind of label that an example has."""

    CLASSES = auto()  # one class
    NUMBERS = auto()  # one real number
    SURVIVAL = auto()  # a time, and whether the event happened then or the example was censored
    TAGS = auto()  # a class for each position of a sequence, node of a graph, or label column

    @property
    def public_name(self) -> str:
        """The name that the `task` key and `results.json` use, in which tagging counts as classification."""
        return {Task.NUMBERS: "regression", Task.SURVIVAL: "survival"}.get(self, "classification")
