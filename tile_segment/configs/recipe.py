"""A training recipe."""

import tomllib
from pathlib import Path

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

SHIPPED = Path(__file__).with_name("recipe.toml")


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    seed: NonNegativeInt
    steps: PositiveInt
    crops_per_step: PositiveInt
    crop_cells: PositiveInt
    crops_per_scene: PositiveInt  # at most: a small scene gives fewer
    scene_points: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    boundary_weight: PositiveFloat  # of an edge between two instances, against one within an instance
    scenes: dict[str, NonNegativeInt]  # how many of each kind to simulate


def load_recipe(path: str | None = None, **changes: int | None) -> Recipe:
    """The shipped recipe, changed by the file at `path` and then by `changes`."""
    values = tomllib.loads(SHIPPED.read_text())
    try:
        values |= tomllib.loads(Path(path).read_text("utf-8-sig")) if path else {}
        return Recipe.model_validate(values | {key: value for key, value in changes.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        raise TileSegmentError(f"{path or 'The recipe'}: {fault['loc'][0]}: {fault['msg']}.") from error
    except (OSError, ValueError) as error:
        raise TileSegmentError(f"{path} cannot be read as a recipe: {error}") from error
