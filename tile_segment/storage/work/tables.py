"""Any dataclass of arrays, as Parquet.

The arrays of one dataclass are equally long and become the columns of `<stem>.parquet`; a 2-D array becomes
the columns `name.0`, `name.1` and so on. Plain values go into the metadata. A field that is itself a dataclass
is stored the same way in `<stem>.<field>.parquet`.
`<stem>.parquet` is written last, so it vouches for the rest.
"""

import json
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tile_segment.storage.files import DamagedFileError, read_bytes, write_bytes
from tile_segment.storage.work.shards import seal, unseal

T = TypeVar("T")


def save(url: str, value: Any) -> None:
    columns: dict[str, np.ndarray] = {}
    layout: dict[str, dict] = {}
    for field in fields(value):
        name, item = field.name, getattr(value, field.name)
        if is_dataclass(item):
            save(_nested(url, name), item)
        elif isinstance(item, np.ndarray):
            layout[name] = {"shape": item.shape, "dtype": item.dtype.str}
            columns |= dict(zip(_column_names(name, item.shape), _columns_of(item), strict=True))
        else:
            layout[name] = {"value": item.item() if isinstance(item, np.generic) else item}
    described = json.dumps(layout).encode()
    table = pa.table(columns, metadata={b"layout": described, b"crc32c": seal(described)[-4:].hex().encode()})
    encodings = {"i": "DELTA_BINARY_PACKED", "u": "DELTA_BINARY_PACKED", "f": "BYTE_STREAM_SPLIT"}
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        use_dictionary=False,
        column_encoding={name: encodings.get(column.dtype.kind, "PLAIN") for name, column in columns.items()},
        write_statistics=False,
        write_page_checksum=True,
    )
    write_bytes(url, sink.getvalue().to_pybytes())


def load(url: str, kind: type[T]) -> T:
    """Read what `save` wrote. Any damage is blamed on `url`, whose removal has it all written again."""
    try:
        values = _read(url)
        nested: dict[str, Any] = {name: hint for name, hint in get_type_hints(kind).items() if is_dataclass(hint)}
        values |= {name: load(_nested(url, name), hint) for name, hint in nested.items()}
    except DamagedFileError:
        raise DamagedFileError(url) from None
    if values.keys() != {field.name for field in fields(kind)}:  # type: ignore[arg-type]
        raise DamagedFileError(url)
    return kind(**values)


def _nested(url: str, name: str) -> str:
    return f"{url.removesuffix('.parquet')}.{name}.parquet"


def _read(url: str) -> dict[str, Any]:
    try:
        data = read_bytes(url)
    except FileNotFoundError:
        raise DamagedFileError(url) from None
    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read(use_threads=False)
        metadata = table.schema.metadata
        layout = json.loads(unseal(metadata[b"layout"] + bytes.fromhex(metadata[b"crc32c"].decode()), url))
        return {
            name: item["value"] if "value" in item else _array(table, name, **item) for name, item in layout.items()
        }
    except (OSError, ValueError, KeyError, TypeError, NotImplementedError):
        raise DamagedFileError(url) from None


def _array(table: pa.Table, name: str, shape: list[int], dtype: str) -> np.ndarray:
    array = np.empty(shape, dtype)
    for column, target in zip(_column_names(name, array.shape), _columns_of(array), strict=True):
        target[:] = table[column].to_numpy()
    return array


def _column_names(name: str, shape: tuple[int, ...]) -> list[str]:
    return [name] if len(shape) == 1 else [f"{name}.{i}" for i in range(shape[1])]


def _columns_of(array: np.ndarray) -> list[np.ndarray]:
    return [array] if array.ndim == 1 else list(array.T)
