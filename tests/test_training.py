import numpy as np
import pytest
from safetensors.numpy import save_file

from tile_segment.errors import TileSegmentError
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.merge.scene.shadows import hidden_logit
from tile_segment.storage.weights import FORMAT, load_weights
from tile_segment.training import descent
from tile_segment.training import train as training
from tile_segment.training.shadows import fit_judge, gap_examples
from tile_segment.training.simulator import simulate


@pytest.fixture
def recipe(tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_text("steps = 60\ncrops_per_step = 2\ncrop_cells = 300\n[scenes]\npart = 3\n")
    return str(path)


def test_training_lowers_the_loss_and_resumes_to_the_same_weights(tmp_path, recipe, monkeypatch):
    whole, resumed, losses, steps = str(tmp_path / "whole"), str(tmp_path / "resumed"), [], []
    training.train(whole, recipe, device="cpu", report=lambda step, total, loss: losses.append(loss))
    assert np.mean(losses[-15:]) < 0.8 * np.mean(losses[:15])

    def interrupt(step, total, loss):
        if step == 25:
            raise KeyboardInterrupt

    monkeypatch.setattr(descent, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        training.train(resumed, recipe, device="cpu", report=interrupt)
    with pytest.raises(TileSegmentError, match="another recipe"):
        training.train(resumed, recipe, device="cpu", seed=5)
    training.train(resumed, recipe, device="cpu", report=lambda step, total, loss: steps.append(step))
    assert steps[0] == 26
    assert load_weights(resumed).digest == load_weights(whole).digest
    assert not list(tmp_path.glob("*.checkpoint"))


def test_fine_tuning_on_labelled_files_gives_a_model_that_the_command_uses(command, recipe, tmp_path):
    assert command("simulate", "--kind", "part", "--seed", 2, "-o", "data/part.laz").status == 0
    assert command("train", "--recipe", recipe, "--steps", 5, "--data", "data", "--model", "shipped").status == 0
    assert load_weights(str(tmp_path / "model.safetensors")).digest != load_weights().digest
    assert command("data/part.laz", "-o", "out.laz", "--model", "model.safetensors").status == 0
    assert float(command("evaluate", "data/part.laz", "out.laz").out.split()[1]) > 0.8


@pytest.mark.parametrize("fault", ["missing", "not safetensors", "wrong shape", "not finite"])
def test_a_bad_model_is_refused(tmp_path, fault):
    path, tensors = tmp_path / "model.safetensors", load_weights().tensors
    if fault == "not safetensors":
        path.write_bytes(b"\x80\x04 a pickle")
    elif fault != "missing":
        tensors["type.bias"] = np.full(16 if fault == "not finite" else 3, np.nan if fault == "not finite" else 0, "f4")
        save_file(tensors, path, {"format": FORMAT})
    with pytest.raises(TileSegmentError, match=r"model\.safetensors"):
        load_weights(str(path))


def test_the_judge_of_gaps_learns_from_a_scan():
    examples = gap_examples(simulate("plant", 1), False, CpuEngine(load_weights().tensors))
    join = examples[:, -2] > 0
    right = (hidden_logit(fit_judge(examples, steps=400), examples[:, :-2]) > 0) == join
    assert right[join].mean() > 0.6 and right[~join].mean() > 0.6
