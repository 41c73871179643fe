"""Train the shipped judges anew, in place: `python -m tile_segment.training.judges gaps shapes`."""

import sys

from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.storage.weights import JUDGES, load_judges, load_weights, save_weights
from tile_segment.training.judges.gaps import train_gap_judge
from tile_segment.training.judges.shapes import train_shape_judge

if __name__ == "__main__":
    engine = CpuEngine(load_weights().tensors)
    if "gaps" in sys.argv:
        save_weights(str(JUDGES[0]), train_gap_judge(engine), {})
    if "shapes" in sys.argv:
        save_weights(str(JUDGES[1]), train_shape_judge(engine, load_judges()[0]), {})
