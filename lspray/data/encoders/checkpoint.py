"""Find a pretrained model, on the Hugging Face hub or in a folder, and pin its revision."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lspray.data.encoder_spec import Encoder
from lspray.data.findings import Action, Finding, FindingKind
from lspray.data.raw import Request
from lspray.errors import InputError, shortened

_WEIGHTS = "model*.safetensors"
_PREPARATION = ("*processor_config.json", "tokenizer.json", "vocab.*", "*.model")
_SETTINGS = ("config.json", "*_config.json", "*tokens*.json", "merges.txt", "model.safetensors.index.json")
_LOCAL = "sha256:"


@dataclass(frozen=True)
class Checkpoint:
    """`revision` is the hub's commit, or a hash of a folder's files. `folder` may yet hold only config.json."""

    name: str
    revision: str
    folder: Path

    @property
    def config(self) -> dict[str, Any]:
        return self.settings("config.json")

    def settings(self, name: str) -> dict[str, Any]:
        """The content of one of its JSON files; empty if there is none."""
        try:
            return dict(json.loads((self.folder / name).read_bytes()))
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError) as error:
            raise InputError(f"the encoder {self.name} has a damaged {name}: {error}") from None

    @property
    def is_timm(self) -> bool:
        return "pretrained_cfg" in self.config

    def with_settings(self, *names: str) -> bool:
        """Download those of these small files that the hub has. Return whether it is known which it has."""
        if self.revision.startswith(_LOCAL):
            return True
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        for name in names:
            if try_to_load_from_cache(self.name, name, revision=self.revision) is None:
                try:
                    hf_hub_download(self.name, name, revision=self.revision)
                except (errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled):
                    return False
                except errors.EntryNotFoundError:
                    continue
        return True

    def refuse_own_code(self) -> None:
        """The library's network of the same type would take its weights, and compute something else with them."""
        if any(name.startswith("AutoModel") for name in self.config.get("auto_map") or ()):
            raise InputError(
                f"the encoder {self.name} comes with code of its own, which lspray never runs; choose another, or "
                "compute its features yourself and give a file of them for each example"
            )

    def fetched(self) -> "Checkpoint":
        """With its weights on this machine."""
        if self.revision.startswith(_LOCAL):
            if not self.folder.is_dir():
                raise InputError(f"the encoder's folder {self.folder} is not on every node; share it, or use a hub id")
            return self
        has_preparation = self.is_timm or _files(self.folder, *_PREPARATION)
        if _files(self.folder, _WEIGHTS) and has_preparation and not self._lacks_shards():
            return self
        from huggingface_hub import snapshot_download

        with _explained(self.name):
            for patterns in (*_SETTINGS, *_PREPARATION), (_WEIGHTS,):  # weights last, as the sign that all has come
                folder = Path(snapshot_download(self.name, revision=self.revision, allow_patterns=list(patterns)))
        _check_weights(self.name, folder)
        return replace(self, folder=folder)

    def _lacks_shards(self) -> bool:
        shards = self.settings("model.safetensors.index.json").get("weight_map", {}).values()
        return not all((self.folder / shard).exists() for shard in shards)


def checkpoint_for(encoder: Encoder, request: Request) -> Checkpoint:
    """Return the checkpoint that `encoder` names. One that a model is yet to be trained with must run no own code."""
    checkpoint = find_checkpoint(encoder.name, encoder.revision)
    if not request.reading.encoder:
        checkpoint.refuse_own_code()
    is_folder = checkpoint.revision.startswith(_LOCAL)
    if is_folder and encoder.revision not in (None, checkpoint.revision, checkpoint.folder.name):
        message = f"The encoder's folder {checkpoint.folder} is taken to hold revision {encoder.revision}, unchecked."
        request.findings.append(Finding(FindingKind.ENCODER_SETTINGS, Action.KEPT, message, key="encoder.revision"))
    return checkpoint


def has_torch() -> bool:
    return all(map(find_spec, ("torch", "transformers", "safetensors")))


def find_checkpoint(name: str | None, revision: str | None) -> Checkpoint:
    """Without a revision, a hub model that is already on this machine is taken as it is, with no call to the hub."""
    assert name
    if not has_torch():
        raise InputError("encoding images and text needs PyTorch; install it with: pip install 'lspray[torch]'")
    if Path(name).is_absolute() or Path(name, "config.json").is_file():
        return _in_folder(Path(name).absolute(), revision)
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    with _explained(name):
        config = None
        with suppress(LocalEntryNotFoundError):
            config = hf_hub_download(name, "config.json", revision=revision, local_files_only=True)
        folder = Path(config or hf_hub_download(name, "config.json", revision=revision)).parent
    return Checkpoint(name, folder.name, folder)


def _in_folder(folder: Path, revision: str | None) -> Checkpoint:
    if not (folder / "config.json").is_file():
        fault = "has no config.json; write it with save_pretrained" if folder.is_dir() else "is not a folder"
        if revision and not folder.is_dir():
            fault += "; if it has moved, say where with --set encoder=FOLDER"
        raise InputError(f"the encoder {folder} {fault}")
    _check_weights(str(folder), folder)
    files = _files(folder, _WEIGHTS, *_SETTINGS, *_PREPARATION)
    found = _LOCAL + _hash(tuple((file, file.stat().st_ctime_ns, file.stat().st_size) for file in files))
    if revision and revision.startswith(_LOCAL) and revision != found:
        raise InputError(
            f"the encoder in {folder} has changed: its revision is {found}, and {revision} is needed. "
            "Restore it, or train again"
        )
    return Checkpoint(str(folder), found, folder)


@cache
def _hash(stamped: tuple[tuple[Path, int, int], ...]) -> str:
    state = hashlib.sha256()
    for file, _, _ in stamped:
        with file.open("rb") as stream:
            state.update(file.name.encode() + hashlib.file_digest(stream, "sha256").digest())
    return state.hexdigest()[:32]


def _files(folder: Path, *patterns: str) -> list[Path]:
    return sorted({file for pattern in patterns for file in folder.glob(pattern) if file.is_file()})


def _check_weights(name: str, folder: Path) -> None:
    if not _files(folder, _WEIGHTS):
        raise InputError(
            f"the encoder {name} has no model.safetensors. Other formats of weights are pickles, which lspray never "
            "loads; choose another model, or convert one that you trust with save_pretrained"
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except Exception as error:
        if isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
            cause = "it is not on this machine, and the hub cannot be reached; download it first, or name a folder"
        elif isinstance(error, errors.RevisionNotFoundError):
            cause = "the hub has no such revision of it"
        elif isinstance(error, errors.GatedRepoError):
            cause = "it is gated; accept its terms on the hub, and log in with: hf auth login"
        elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
            cause = "it is neither a folder with a config.json nor the id of a model on the Hugging Face hub"
        else:
            cause = shortened(f"{type(error).__name__}: {error}", 300)
        raise InputError(f"cannot get the encoder {name}: {cause}") from None
