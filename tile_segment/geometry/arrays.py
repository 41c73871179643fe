"""Arrays on any device, and tables: dataclasses of arrays that are equally long."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

Array = Any  # a NumPy array on the CPU, a tensor elsewhere
Table = TypeVar("Table", bound=Any)


def concatenate(tables: Sequence[Table]) -> Table:
    return type(tables[0])(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(tables[0])))


def take(table: Table, rows: np.ndarray) -> Table:
    """Some rows of a dataclass of arrays."""
    return type(table)(*(getattr(table, field.name)[rows] for field in fields(table)))
