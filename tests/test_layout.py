"""The layers of the package, and the cache of its kernels."""

import ast
import graphlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import tile_segment

PACKAGE = Path(tile_segment.__file__).parent
LAYERS = [
    "__init__ __main__",
    "cli",
    "api",
    "training",
    "pipeline",
    "storage",
    "meshing objects report",
    "merge",
    "inference",
    "tiling shapes",
    "geometry",
    "configs extras",
    "errors kernels primitives",
]
DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """All that it imports, in functions and for type checks too. `import tile_segment` gives only the version."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name != "tile_segment")
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def folder(module):
    return [*module.split("."), "__init__"][1]


def test_a_folder_imports_only_from_the_layers_below():
    upward = [
        (module, other)
        for module in MODULES
        for other in imports(module)
        if other in MODULES and folder(other) != folder(module) and DEPTH[folder(other)] <= DEPTH[folder(module)]
    ]
    assert not upward


def test_no_modules_import_each_other():
    graph = {module: MODULES.keys() & imports(module) for module in MODULES}
    assert len([*graphlib.TopologicalSorter(graph).static_order()]) == len(MODULES)


def test_only_the_pipeline_knows_dask():
    users = {folder(m) for m in MODULES for other in imports(m) if other.split(".")[0] in ("dask", "distributed")}
    assert users == {"pipeline", "api"}  # the latter for the type of a client


def test_a_cached_kernel_follows_an_edit_in_another_file(tmp_path):
    package = tmp_path / "tile_segment"
    package.mkdir()
    shutil.copy(PACKAGE / "kernels.py", package)
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        "from tile_segment.kernels import kernel\nfrom tile_segment.inner import part\n"
        "@kernel\ndef whole():\n    return part()\n"
    )

    def run(value):
        inner = f"from tile_segment.kernels import inline\n@inline\ndef part():\n    return {value}\n"
        (package / "inner.py").write_text(inner)
        script = "from tile_segment.outer import whole; print(whole(), len(whole.stats.cache_hits))"
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
