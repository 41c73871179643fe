"""Doors and windows in the wall y = 0, which is seen from +y. Each is centred on x = 0 and rises from z = 0."""

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.outlines import rectangle
from tile_segment.training.simulator.shapes import block, box, prism
from tile_segment.training.simulator.solids import Solid, cut


def opening(dice: Dice, width: float, height: float, recess: float) -> Solid:
    """What to cut from the wall. Some are arched."""
    arch = width / 2 * dice.chance(0.12)
    return prism(rectangle(width, height, [0, 0, arch, arch]), recess + 0.005).along(
        (0, 1, 0), (0, -recess, height / 2)
    )


def window(dice: Dice, width: float, height: float, recess: float, framed: bool) -> tuple[Solid, list[Solid]]:
    """What to cut from the wall, and what to add afterwards."""
    parts = []
    if framed:
        bar, panes = dice.uniform(0.05, 0.1), dice.count(1, 2)
        pitch = (width - bar) / panes
        frame = box(
            -width / 2, width / 2, -recess - 0.01, -recess + min(dice.uniform(0.03, 0.07), 0.7 * recess), 0, height
        )
        pane = block(pitch - bar, 1, height - 2 * bar)
        parts.append(cut(frame, (pane.at((i - (panes - 1) / 2) * pitch, 0, bar) for i in range(panes))))
    if dice.chance(0.5):
        parts.append(box(-width / 2 - 0.06, width / 2 + 0.06, -recess, dice.size(0.04, 0.2), -dice.size(0.03, 0.12), 0))
    return opening(dice, width, height, recess), parts
