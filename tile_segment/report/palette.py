"""The colours of instances and primitives, as 8-bit sRGB. Point files, the report and the models all use these."""

from collections.abc import Sequence

import numpy as np

GREY = (150, 150, 150)  # of no instance
# In the order of primitives.NAMES. After Okabe and Ito, so that colour-blind readers can tell them apart.
PRIMITIVE_COLOURS = np.array(
    [GREY, (86, 180, 233), (230, 159, 0), (213, 70, 30), (240, 228, 66), (204, 121, 200), (0, 158, 115)], np.uint8
)
_CLASS_COLOURS = {
    "none": GREY,
    "ground": (181, 150, 105),
    "wall": (120, 170, 225),
    "ceiling": (205, 225, 240),
    "building": (225, 105, 80),
    "tree": (80, 175, 90),
    "pole": (245, 220, 70),
    "car": (75, 110, 230),
    "table": (245, 155, 50),
    "chair": (230, 110, 190),
    "cabinet": (60, 195, 190),
    "other": (150, 115, 205),
}
_OKLAB_TO_CONES = np.array([[1, 0.39634, 0.21580], [1, -0.10556, -0.06385], [1, -0.08948, -1.29149]])
_CONES_TO_RGB = np.array([[4.07674, -3.30771, 0.23097], [-1.26844, 2.60976, -0.34132], [-0.00420, -0.70342, 1.70761]])


def _spread_colours(count: int) -> np.ndarray:
    """Hue, lightness and chroma take irrational steps through Oklab, so that near ids get far colours."""
    hue, light, vivid = np.outer([0.381966, 0.414214, 0.732051], np.arange(count)) % 1
    angle, chroma = 2 * np.pi * hue + 2.0, 0.11 + 0.06 * vivid
    oklab = np.array([0.6 + 0.26 * light, chroma * np.cos(angle), chroma * np.sin(angle)])
    linear = np.clip(_CONES_TO_RGB @ (_OKLAB_TO_CONES @ oklab) ** 3, 0, 1)
    return np.rint(255 * linear.T ** (1 / 2.2)).astype(np.uint8)


ID_COLOURS = _spread_colours(1024)  # an id takes the row of its remainder


def instance_colours(instance: np.ndarray) -> np.ndarray:
    """(n, 3) uint8 for ids from 1. The id 0 is grey."""
    colours = ID_COLOURS.take(instance % len(ID_COLOURS), axis=0)
    colours[instance == 0] = GREY
    return colours


def class_colours(names: Sequence[str]) -> np.ndarray:
    """(classes, 3) uint8. A class that only a user's model knows takes the colour of its number."""
    return np.array([_CLASS_COLOURS.get(name, ID_COLOURS[number]) for number, name in enumerate(names)], np.uint8)
