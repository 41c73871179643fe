"""Any dataclass of arrays, as Parquet.

The arrays of one dataclass are equally long and become the columns of `<stem>.parquet`; a 2-D array becomes
the columns `name.0`, `name.1` and so on, and an array of records a column for each field.
Plain values go into the metadata. A field that is itself a dataclass
is stored the same way in `<stem>.<field>.parquet`.
`<stem>.parquet` is written last, so it vouches for the rest.
"""

import json
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from tile_segment.storage.files import DamagedFileError, read_bytes, write_bytes
from tile_segment.storage.work.shards import seal, unseal

T = TypeVar("T")


def save(url: str, value: Any, packed: bool = True) -> None:
    """A table that stays small however large the scene is need not be `packed`, which takes most of the time."""
    columns: dict[str, np.ndarray] = {}
    layout: dict[str, dict] = {}
    for field in fields(value):
        name, item = field.name, getattr(value, field.name)
        if is_dataclass(item):
            save(_nested(url, name), item, packed)
        elif isinstance(item, np.ndarray):
            layout[name] = {"shape": item.shape, "dtype": dtype_to_descr(item.dtype)}
            columns |= _columns_of(name, item)
        else:
            layout[name] = {"value": item.item() if isinstance(item, np.generic) else item}
    described = json.dumps(layout).encode()
    table = pa.table(columns, metadata={b"layout": described, b"crc32c": seal(described)[-4:].hex().encode()})
    encodings = {"i": "DELTA_BINARY_PACKED", "u": "DELTA_BINARY_PACKED", "f": "BYTE_STREAM_SPLIT"} if packed else {}
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd" if packed else "none",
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


def _array(table: pa.Table, name: str, shape: list[int], dtype: Any) -> np.ndarray:
    array = np.empty(shape, descr_to_dtype(dtype))
    for column, target in _columns_of(name, array).items():
        target[:] = table[column].to_numpy()
    return array


def _columns_of(name: str, array: np.ndarray) -> dict[str, np.ndarray]:
    if array.ndim == 1 and not array.dtype.names:
        return {name: array}
    parts = {field: array[field] for field in array.dtype.names} if array.dtype.names else dict(enumerate(array.T))
    return {key: column for part, each in parts.items() for key, column in _columns_of(f"{name}.{part}", each).items()}
