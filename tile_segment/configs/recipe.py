"""Training recipes."""

import tomllib
from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from tile_segment.errors import TileSegmentError


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Schedule(_Strict):
    shipped: ClassVar[tuple[str, ...]]  # files, of which a later one overrides an earlier one

    seed: NonNegativeInt
    steps: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat


class Recipe(Schedule):
    """For the surface network."""

    shipped: ClassVar[tuple[str, ...]] = ("recipe.toml",)

    crops_per_step: PositiveInt
    crop_cells: PositiveInt
    crops_per_scene: PositiveInt  # at most: a small scene gives fewer
    scene_points: PositiveInt
    boundary_weight: PositiveFloat  # of an edge between two instances, against one within an instance
    scenes: dict[str, NonNegativeInt]  # how many of each kind to simulate
    faults: dict[str, NonNegativeFloat]  # the chance of each in a scan


class ScaleRecipe(Recipe):
    shipped = ("recipe.toml", "scale.toml")


class JudgeRecipe(Recipe):
    shipped = ("recipe.toml", "judges.toml")


class Scenes(_Strict):
    kind: str
    count: PositiveInt
    points: PositiveInt
    first: NonNegativeInt = 0  # the first scene's number, so that two lists of one kind can differ
    filtered: bool = False  # whether they are thinned and smoothed
    draws: PositiveInt = 1  # how often each is drawn, against the other lists' scenes


class ObjectRecipe(Schedule):
    shipped = ("objects.toml",)

    fine_tuning_steps: PositiveInt  # in place of `steps`, on a user's scans
    batch_patches: PositiveInt
    class_names: dict[int, str]  # for a user's values of truth_class
    scenes: list[Scenes]


AnyRecipe = TypeVar("AnyRecipe", bound=Schedule)


def load_recipe(kind: type[AnyRecipe], path: str | None = None, **changes: int | None) -> AnyRecipe:
    """The shipped recipe, changed by the file at `path` and then by `changes`."""
    values: dict[str, object] = {}
    for name in kind.shipped:
        values |= tomllib.loads(Path(__file__).with_name(name).read_text())
    try:
        values |= tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
        return kind.model_validate(values | {key: value for key, value in changes.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise TileSegmentError(f"{path or 'The recipe'}: {fault['loc'][0]}: {fault['msg']}.") from error
    except (OSError, ValueError) as error:
        raise TileSegmentError(f"{path} cannot be read as a recipe: {error}") from error
