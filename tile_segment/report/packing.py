"""Arrays and values as text inside a page. page/unpack.js is the other half."""

import base64
import json
import zlib

import numpy as np


def pack(values: np.ndarray) -> dict[str, object]:
    """Each byte of each column is deflated as a plane of its own, which finds the runs."""
    width = values.shape[1] if values.ndim > 1 else 1
    little = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
    planes = little.view(np.uint8).reshape(len(values), width * values.itemsize).T
    deflater = zlib.compressobj(1, strategy=zlib.Z_RLE)
    data = deflater.compress(planes.tobytes()) + deflater.flush()
    return {"type": values.dtype.name, "width": width, "data": base64.b64encode(data).decode()}


def pack_positions(xyz: np.ndarray, step: float) -> dict[str, object]:
    """Whole steps from each point to the next, with the sign in the lowest bit. Strays stop at 2^29 steps."""
    moves = np.diff(np.rint(xyz / step).clip(1 - 2**29, 2**29 - 1).astype(np.int32), axis=0, prepend=np.int32(0))
    return pack((moves << 1 ^ moves >> 31).view(np.uint32)) | {"step": step}


def as_script(value: object) -> str:
    """JSON in ASCII and without "<", so that no text in it can end its element or open a comment."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
