"""Finding an embedding model's files on this machine. Nothing here uses the network."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from memoryfs.base.text import one_line

NO_MODEL = "none"
CACHE_VARIABLES = ("HF_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME")  # all that `hub_cache` reads
TOKENIZER = "tokenizer.json"
WEIGHTS = (  # the smallest first
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)


class NoModel(Exception):
    """No model can be used. The text says why, and what to do about it."""


@dataclass(frozen=True)
class ModelFiles:
    """The two files of a model, and a fingerprint that changes when either of them does."""

    weights: str
    tokenizer: str
    fingerprint: str


def is_folder(setting: str) -> bool:
    """Whether the setting `recall_model` names a folder, and not a model on the hub."""
    return setting.startswith(("/", "~"))


def check_wanted(setting: str) -> None:
    """Raise NoModel if the setting asks for none, or if the libraries to run one are missing."""
    if setting.lower() in ("", NO_MODEL):
        raise NoModel("the setting recall_model turns the model off")
    if not _has_libraries():
        raise NoModel("the model's libraries are missing; install memoryfs[recall] and remount")


def locate(setting: str) -> ModelFiles:
    """Find the model that the setting `recall_model` names, or raise NoModel."""
    check_wanted(setting)
    try:
        folder = os.path.expanduser(setting) if is_folder(setting) else _snapshot(setting)
        present = (name for name in WEIGHTS if os.path.exists(f"{folder}/{name}"))
        files = f"{folder}/{next(present, WEIGHTS[0])}", f"{folder}/{TOKENIZER}"
        facts = [(each.st_size, each.st_mtime_ns) for each in map(os.stat, files)]
    except (OSError, ValueError):
        if is_folder(setting):
            raise NoModel(f"{setting} lacks {TOKENIZER} or model.onnx") from None
        raise NoModel(f"the model {setting} is missing; run `memoryfs model`") from None
    return ModelFiles(*files, fingerprint=ascii((folder, facts)))


def corrupt(setting: str, error: Exception) -> str:
    """Say that the model's files are there but do not load, and what to do."""
    fix = "replace its files" if is_folder(setting) else "run `memoryfs model`"
    return f"the model {setting} is corrupt ({one_line(str(error), 120)}); {fix}"


@cache
def _has_libraries() -> bool:
    return all(map(find_spec, ("numpy", "onnxruntime", "tokenizers")))


def hub_cache() -> str:
    """Give the hub's usual cache. Its own library would cost the server 20 MB to ask."""
    caches = os.getenv("XDG_CACHE_HOME") or "~/.cache"
    hub_home = os.getenv("HF_HOME") or f"{caches}/huggingface"
    return os.path.expanduser(os.getenv("HF_HUB_CACHE") or f"{hub_home}/hub")


def _snapshot(name: str) -> str:
    folder = f"{hub_cache()}/models--{name.replace('/', '--')}"
    return f"{folder}/snapshots/{Path(folder, 'refs/main').read_text().strip()}"
