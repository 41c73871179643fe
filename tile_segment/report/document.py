"""The report as one HTML file, from the parts in page/. It never exceeds MOST_BYTES."""

import base64
import hashlib
import json
import re
from importlib.resources import files
from string import Template

import numpy as np
import pyarrow as pa

from tile_segment.report.content import Facts, describe
from tile_segment.report.packing import as_script, pack, pack_positions
from tile_segment.report.sample import DrawnPoints

FORMAT_VERSION = 1
MOST_BYTES = 20_000_000
MODEL_BYTES = 4_000_000  # are left free, for a model that is added later
_SCRIPTS = ("three/three.min", "unpack", "text", "colouring", "cloud", "shaders", "viewer", "panels", "table", "main")
_MARK = f'<meta name="generator" content="tile-segment report, format {FORMAT_VERSION}">'
_DATA, _MODEL = (re.compile(f'<script id="{name}" type="application/json">([^<]*)') for name in ("data", "model"))


def build_report(sample: DrawnPoints, table: pa.Table, facts: Facts) -> str:
    style, script = _part("style.css"), "\n".join(_part(f"{name}.js") for name in _SCRIPTS)
    fixed = {"mark": _MARK, "style": style, "script": script, "style_hash": _hash(style), "script_hash": _hash(script)}
    while True:
        page = Template(_part("index.html")).substitute(fixed, data=as_script(describe(sample, table, facts)))
        if len(page) <= MOST_BYTES - MODEL_BYTES or not len(sample.xyz):
            return page
        sample = sample.thinned(0.9 * (MOST_BYTES - MODEL_BYTES) / len(page))


def is_report(page: str) -> bool:
    """Whether this version wrote the page, and all of it is there."""
    return _MARK in page[:1000] and page.rstrip().endswith("</html>") and bool(_MODEL.search(page))


def with_model(page: str, vertices: np.ndarray, faces: np.ndarray, instance: np.ndarray, primitive: np.ndarray) -> str:
    """`vertices` are in the files' coordinates, and the labels are by face. An earlier model is replaced.

    If the model does not fit, its smallest instances are left out.
    """
    found, slot = _DATA.search(page), _MODEL.search(page)
    assert found and slot
    data, before, after = json.loads(found[1]), page[: slot.start(1)], page[slot.end(1) :]
    xyz, room = (vertices - data["origin"]) * data["facts"]["metres_per_unit"], MOST_BYTES - len(before + after)
    a, b, c = xyz[faces.T]
    area = np.bincount(instance, np.linalg.norm(np.cross(b - a, c - a), axis=1))
    rows = np.lexsort((instance, -area[instance]))
    while True:
        used, corners = np.unique(faces[rows], return_inverse=True)
        arrays = {
            "xyz": pack_positions(xyz[used], data["facts"]["voxel"] / 64),
            "corners": pack(corners.reshape(-1, 3).astype(np.uint32)),
            "instance": pack(instance[rows].astype(np.uint32)),
            "primitive": pack(primitive[rows].astype(np.uint8)),
        }
        model = as_script({"triangles": len(faces), "arrays": arrays})
        if len(model) <= room or not len(rows):
            return before + model + after
        rows = rows[: int(0.9 * len(rows) * room / len(model))]


def _part(name: str) -> str:
    return files("tile_segment.report").joinpath("page", *name.split("/")).read_text("ascii")


def _hash(text: str) -> str:
    """The page's security policy lets only the script and the style with these hashes run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
