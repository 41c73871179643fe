"""Everything about a run that a user may choose. None of it is needed."""

import difflib
import operator
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ByteSize, ConfigDict, Field, ValidationError, field_validator

from tile_segment.errors import TileSegmentError

Metres = Annotated[float, Field(ge=1e-6, le=1e6, allow_inf_nan=False)]


class Settings(BaseModel):
    """docs/usage.md describes each setting."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    tile_size: Metres = 25.0
    voxel_size: Metres | None = None
    units: Literal["m", "ft", "us-ft"] | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: Annotated[int, Field(ge=1)] | None = None
    memory_limit: Annotated[ByteSize, Field(gt=0)] | None = None
    model: str | None = None
    classes: Annotated[tuple[Annotated[int, Field(ge=0, le=255)], ...], Field(min_length=1)] | None = None
    bounds: tuple[Annotated[float, Field(allow_inf_nan=False)], ...] | None = None  # two corners, the least first
    objects: bool = False
    geometry: bool = False
    colour: bool = False
    keep_edges: bool = False
    job_points: Annotated[int, Field(ge=1000)] = 400_000
    min_points: Annotated[int, Field(ge=1)] = 20
    rule: Literal["mean-linkage", "region-growing", "flood-fill"] = "mean-linkage"

    @field_validator("classes", "bounds", mode="before")
    @classmethod
    def _as_list(cls, value: object) -> object:
        return (
            value.replace(",", " ").split() if isinstance(value, str) else [value] if isinstance(value, int) else value
        )

    @field_validator("bounds")
    @classmethod
    def _is_a_box(cls, box: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if box is not None and (len(box) not in (4, 6) or any(map(operator.ge, box, box[len(box) // 2 :]))):
            raise ValueError("it should be xmin,ymin,xmax,ymax or xmin,ymin,zmin,xmax,ymax,zmax")
        return box

    @field_validator("model", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return str(value) if hasattr(value, "__fspath__") else value


def load_settings(config: str | None, overrides: Mapping[str, Any]) -> Settings:
    """The settings in the TOML file `config`, replaced by the `overrides` that are not None."""
    stored = _read_toml(config) if config else {}
    given = {name: value for name, value in overrides.items() if value is not None}
    try:
        return Settings(**stored | given)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        where = "" if name in given else f" in {config}"
        if fault["type"] == "extra_forbidden":
            nearest = _nearest(name, Settings.model_fields)
            raise TileSegmentError(f"There is no setting {name!r}{where}. Did you mean {nearest!r}?") from None
        reason = fault["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        reason = "it should be a size such as 8GB or 512MiB" if fault["type"].startswith("byte_size") else reason
        choices = re.findall(r"'(.+?)'", reason) if fault["type"] == "literal_error" else []
        hint = f" Did you mean {_nearest(str(fault['input']), choices)!r}?" if choices else ""
        raise TileSegmentError(f"{name}{where} cannot be {fault['input']!r}: {reason}.{hint}") from None


def _nearest(word: str, choices: Iterable[str]) -> str:
    return difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0)[0]


def _read_toml(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(file.read())
    except OSError as error:
        raise TileSegmentError(f"Cannot read the settings in {path}: {error.strerror}.") from None
    except UnicodeError:
        raise TileSegmentError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise TileSegmentError(f"{path} is not valid TOML: {error}.") from None
