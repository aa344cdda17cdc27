"""The data key `encoder`. Imports nothing heavy."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, StrictInt, model_validator

from lspray.errors import InputError, listed

DEFAULT_NAMES = {
    "images": "facebook/dinov2-small",
    "documents": "sentence-transformers/all-MiniLM-L6-v2",
    "tokens": "FacebookAI/roberta-base",
}
MULTILINGUAL_NAMES = {
    "documents": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "tokens": "FacebookAI/xlm-roberta-base",
}
_OF_IMAGES, _OF_DOCUMENTS = {"size", "levels", "channels"}, {"layers", "pooling", "prefix"}
# For each input, the regions that it can be cut into, and the further keys that each of those reads.
_KEYS: dict[str, dict[str | None, set[str]]] = {
    "images": {
        None: _OF_IMAGES,
        "patches": _OF_IMAGES,
        "windows": _OF_IMAGES | {"scales"},
        "tiles": _OF_IMAGES | {"tile"},
        "boxes": _OF_IMAGES | {"boxes"},
        "whole": _OF_IMAGES,
    },
    "documents": {None: _OF_DOCUMENTS, "sentences": _OF_DOCUMENTS, "whole": _OF_DOCUMENTS},
    "tokens": {None: {"layers"}},
}
_IMPLIES = {"scales": "windows", "tile": "tiles", "boxes": "boxes"}


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, Path | int | float) else value


Text = Annotated[Annotated[str, Field(min_length=1)] | None, BeforeValidator(_as_text)]
Share = Annotated[float, Field(gt=0, le=1)]
Channel = Annotated[StrictInt, Field(ge=0)]
Pooling = Literal["mean", "cls", "last", "max"]


class Encoder(BaseModel):
    """Chooses the pretrained network that turns images or text into vectors. `encoder: NAME` is short for `encoder:
    {name: NAME}`. Keys that are left out are chosen from the training data."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Text = None
    """A Hugging Face id, or a folder written by `save_pretrained`. The default is `facebook/dinov2-small` for images,
    `sentence-transformers/all-MiniLM-L6-v2` for documents and `FacebookAI/roberta-base` for tokens. Text that is not
    English gets a multilingual default."""
    revision: Text = None
    """The commit, tag or branch to take from the hub. By default it is the copy on this machine, or else the latest."""
    regions: Literal["patches", "windows", "tiles", "boxes", "sentences", "whole"] | None = None
    """What the candidates are. An image offers `patches`, `windows`, `tiles`, `boxes` and `whole`, and a document
    offers `sentences` and `whole`. The default is `patches` or `sentences`. It is `windows` past a million patches, and
    `whole` for bags of images and for multi-label data."""
    size: Annotated[StrictInt, Field(ge=8, le=2048)] | None = None
    """The longer side, in pixels, to which an image is resized; for tiles and boxes, the side of each one. For patches
    the default is the largest of 448, 336 and 224 that does not enlarge the median image and gives at most 300,000
    patches in all, and otherwise it is 224. It is less in proportion if the network's patches are under 14 pixels."""
    scales: Annotated[Annotated[tuple[Share, ...], Field(min_length=1)] | None, BeforeValidator(_listed)] = None
    """The sizes of an image's windows, as fractions of each of its sides. The default is `[1, 0.5, 0.25]`."""
    tile: Annotated[StrictInt, Field(ge=8)] | None = None
    """The side of a tile, in the pixels of the original image. By default it equals `size`."""
    boxes: Text = None
    """A table of your own boxes, or a folder of PASCAL VOC annotations. Each box becomes a candidate."""
    layers: Annotated[Annotated[tuple[StrictInt, ...], Field(min_length=1)] | None, BeforeValidator(_listed)] = None
    """For text, the layers whose states are put side by side, where 0 is the embedding and -1 the last. Documents use
    the last by default. Tokens use layers 4, 6, 8 and 10 of 12, or only 4 and 6 past 150,000 tokens."""
    pooling: Pooling | None = None
    """How the sub-words of a sentence give its vector: `mean`, `cls`, `last` or `max`. The default is what the
    checkpoint states for sentence-transformers, or else `mean`."""
    prefix: str | None = None
    """Text that is put before each sentence. By default it is the checkpoint's default prompt, or its prompt for
    classification or documents, or `"query: "` for E5 models."""
    levels: tuple[FiniteFloat, FiniteFloat] | None = None
    """The values of black and of white in images of over 8 bits, such as `[0, 4095]`. By default they are found from
    the training images."""
    channels: Annotated[
        Annotated[tuple[Channel, ...], Field(min_length=1, max_length=3)] | None, BeforeValidator(_listed)
    ] = None
    """Up to three channels of a TIFF, counted from 0, to show as red, green and blue. By default all are used, if there
    are at most three."""

    @model_validator(mode="after")
    def _black_is_below_white(self) -> Self:
        if self.levels and self.levels[0] >= self.levels[1]:
            raise ValueError("levels are the value of black and then that of white, such as [0, 4095]")
        return self

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, written: Any) -> Any:
        if isinstance(written, bool):
            raise ValueError("an encoder is a Hugging Face id or a folder; for the default one, write {}")
        if not isinstance(written, dict):
            return {"name": written} if isinstance(written, str | Path) else written
        implied = [regions for key, regions in _IMPLIES.items() if written.get(key) is not None]
        return written | {"regions": implied[0]} if implied and not written.get("regions") else written

    def anchored(self, folder: str | Path) -> Self:
        """A name is a folder if it looks like a path, or if there is a model of that name in `folder`."""
        paths = {"boxes": self.boxes} if self.boxes and "://" not in self.boxes else {}
        if self.name and (self.name.startswith((".", "~")) or Path(folder, self.name, "config.json").is_file()):
            paths["name"] = self.name
        return self.model_copy(update={k: str((folder / Path(p).expanduser()).absolute()) for k, p in paths.items()})

    def check_for(self, inputs: str) -> None:
        """Refuse a key that has no meaning for these inputs, a key of DEFAULT_NAMES."""
        offered = _KEYS[inputs]
        if self.regions not in offered:
            advice = f"choose from {listed(names)}" if (names := list(filter(None, offered))) else "remove it"
            raise InputError(f"encoder.regions cannot be '{self.regions}' for {inputs}; {advice}")
        if len(faulty := sorted(set(self.written()) - offered[self.regions] - {"name", "revision", "regions"})):
            key = faulty[0]
            raise InputError(f"encoder.{key} does not apply to {self.regions or inputs}; remove it")

    def written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


def encoder_for(inputs: str, given: Encoder | None, trained: Encoder | None, english: bool = True) -> Encoder:
    """A later file is encoded as the training data was, though the model and the boxes may now lie elsewhere."""
    given = given or Encoder()
    if trained:
        return Encoder.model_validate(
            trained.written() | given.model_dump(include={"name", "boxes", "levels"}, exclude_none=True)
        )
    given.check_for(inputs)
    return given.model_copy(update={"name": given.name or (DEFAULT_NAMES if english else MULTILINGUAL_NAMES)[inputs]})
