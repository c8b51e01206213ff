"""Trained models: what they offer (`base`), and one module for each kind of file."""

from pathlib import Path

from motewatch.errors import UserError
from motewatch.models.base import Column, Model, Records

__all__ = ["Column", "Model", "Records", "load_model", "model_from_bytes", "read_model_file"]

MAX_MODEL_BYTES = 4 << 20


def read_model_file(path: Path | str) -> bytes:
    with open(path, "rb") as stream:
        data = stream.read(MAX_MODEL_BYTES + 1)
    if len(data) > MAX_MODEL_BYTES:
        raise UserError(f"{path} is over {MAX_MODEL_BYTES >> 20} MB, which is too large for a board's model.")
    return data


def load_model(path: Path | str) -> Model:
    return model_from_bytes(read_model_file(path))


def model_from_bytes(data: bytes) -> Model:
    if data[4:8] != b"TFL3" and b"{" in data[:16]:
        from motewatch.models.rules import RuleModel

        return RuleModel.from_bytes(data)
    from motewatch.models.network import NetworkModel

    return NetworkModel.from_bytes(data)
