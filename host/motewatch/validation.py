"""Checking settings and files against their pydantic models, with one plain message for the first fault."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from motewatch.errors import UserError
from motewatch.terminal import printable

Kind = TypeVar("Kind", bound=BaseModel)
_TOML_LIMIT = 32 << 20


class Strict(BaseModel):
    """What a person types. A misspelt name is refused."""

    model_config = ConfigDict(extra="forbid")


class Checked(BaseModel):
    """Part of a model's file. That file becomes code on a board, so nothing in it is taken on trust."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


def require(holds: object, fault: str) -> None:
    """For validators."""
    if not holds:
        raise ValueError(fault)


def explain(error: ValidationError) -> str:
    problem = error.errors()[0]
    place = " ".join(f"number {part + 1}" if isinstance(part, int) else part for part in problem["loc"])
    cause = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    return printable(f"{place}: {cause}" if place else cause)


def validate(kind: Any, data: object, opening: str) -> Any:
    try:
        return TypeAdapter(kind).validate_python(data)
    except ValidationError as error:
        raise UserError(f"{opening} {explain(error)}") from None


def read_toml(kind: type[Kind], path: Path) -> Kind:
    if path.stat().st_size > _TOML_LIMIT:
        raise UserError(f"{path} is over {_TOML_LIMIT >> 20} MB, which is too large for a file of settings.")
    try:
        data = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}") from None
    except RecursionError:
        raise UserError(
            f"{path} has lists or tables nested too deeply. No setting needs more than three."
        ) from None
    return validate(kind, data, f"In {path},")
