"""A model is one ONNX file, whose metadata says how to use it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from seedsight.detection.preprocessing import Preprocessing
from seedsight.errors import InputError

FORMAT_VERSION = 2
"""Version 2 adds `fixed_size`, and lets a classifier have a `cell_px`."""
METADATA_KEY = "seedsight"
MAX_MODEL_BYTES = 1_000_000_000

Job = Literal["count", "sort", "tray"]
Output = Literal["centres", "boxes", "classes"]


class Provenance(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    data: str = ""
    created: str = ""
    started_from_sha256: str | None = None
    training_pictures: int = 0
    validation_pictures: int = 0
    steps: int = 0
    training_s: float = 0
    validation: dict[str, float] = {}


class ModelInfo(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: int = FORMAT_VERSION
    job: Job
    network: str
    output: Output
    """What the graph returns for a batch; see `decoding`. "classes" is one row of logits a picture."""
    classes: tuple[str, ...] = Field(min_length=1)
    preprocessing: Preprocessing
    seed_px: float = Field(gt=0)
    """The seed size expected in a photo when none is given."""
    fixed_size: bool = False
    """The model cannot tell a seed's size, so `seed_px` is taken for every photo."""
    cell_px: float | None = Field(default=None, ge=8, le=1024)
    """For a tray model taught from seed boxes: the cell pitch that it works at, on levelled soil."""
    tray_cells: int | None = Field(default=None, ge=1)
    """The cells of the trays for which `cell_px` holds, if known."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    class_offsets: tuple[float, ...] = ()
    """Added to the log odds of each class's scores, so that one threshold suits them all."""
    colour_votes: bool = False
    """Seeds of one colour in a photo agree on their class."""
    doubt: tuple[float, float] | None = None
    """The range of scores that is reported as unsure, for jobs that can say so."""
    mirrored: bool = False
    """Average over the picture and its mirror images, which is slower and steadier."""
    provenance: Provenance = Provenance()

    @model_validator(mode="after")
    def _one_offset_a_class(self) -> "ModelInfo":
        if len(self.class_offsets) not in (0, len(self.classes)):
            raise ValueError("there must be one offset for each class")
        return self


@dataclass(frozen=True)
class ModelFile:
    name: str
    info: ModelInfo
    content: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def shipped_path(name: Literal["belt", "seeds", "tray"]) -> Path:
    return Path(__file__).parent / "weights" / f"{name}.onnx"


def read_model(path: Path | str) -> ModelFile:
    path = Path(path)
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES / 1e9:g} GB for a model")
        return parse_model(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def parse_model(content: bytes, name: str) -> ModelFile:
    from google.protobuf.message import DecodeError

    onnx = _onnx_messages()
    try:
        graph = onnx.ModelProto.FromString(content)
        metadata = json.loads({entry.key: entry.value for entry in graph.metadata_props}[METADATA_KEY])
        version = int(metadata["format_version"])
    except (DecodeError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{name}: damaged, or not a seedsight model") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{name}: made by a newer seedsight (model format {version}); upgrade to use it")
    for part in _parts(graph):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise InputError(f"{name}: refers to other files, which a model may not do")
        if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx"):
            raise InputError(f"{name}: uses {part.op_type}, which is not a standard ONNX operator")
    try:
        return ModelFile(name, ModelInfo.model_validate(metadata), content)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{name}: damaged ({'.'.join(map(str, first['loc']))}: {first['msg']})") from error


def with_info(content: bytes, info: ModelInfo) -> bytes:
    """The same ONNX graph with this metadata."""
    import onnx

    graph = onnx.load_model_from_string(content)
    info = info.model_copy(update={"format_version": FORMAT_VERSION})
    onnx.helper.set_model_props(graph, {METADATA_KEY: info.model_dump_json()})
    return graph.SerializeToString()


@cache
def _onnx_messages() -> Any:
    """The file format's message types alone. Importing all of onnx would double a command's start."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _parts(message: Any) -> Iterator[Any]:
    """Every message inside a protobuf message, since tensors can hide in sub-graphs and attributes."""
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield part
                yield from _parts(part)
