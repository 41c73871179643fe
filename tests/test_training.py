import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from support.cells import as_cells, random_weights, scatter

from tile_segment.configs.recipe import Recipe, ScaleRecipe, load_recipe
from tile_segment.errors import TileSegmentError
from tile_segment.inference.cpu.engine import CpuEngine, make_graph
from tile_segment.inference.network import predict, weight_shapes
from tile_segment.inference.scale import network as scale_network
from tile_segment.inference.tensors import TorchEngine
from tile_segment.merge.scene.judge import ruling
from tile_segment.merge.scene.verdicts import REAL
from tile_segment.storage.weights import FORMAT, load_judges, load_weights, read_weights
from tile_segment.training import descent
from tile_segment.training import train as training
from tile_segment.training.datasets import simulated_crops
from tile_segment.training.engine import TrainingEngine
from tile_segment.training.judges import gaps, shapes
from tile_segment.training.judges.ensemble import fit_judge
from tile_segment.training.scale.train import batch_loss, simulated_examples, train_scale
from tile_segment.training.simulator import simulate


@pytest.fixture
def recipe(tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_text("steps = 60\ncrops_per_step = 2\ncrop_cells = 300\n[scenes]\npart = 12\n")
    return str(path)


def test_training_lowers_the_loss_on_unseen_scans_and_resumes_to_the_same_weights(tmp_path, recipe, monkeypatch):
    whole, resumed, losses, steps = str(tmp_path / "whole"), str(tmp_path / "resumed"), [], []
    training.train(whole, recipe, device="cpu", report=lambda step, total, loss: losses.append(loss))
    assert np.mean(losses[-15:]) < 0.8 * np.mean(losses[:15])
    plan = load_recipe(Recipe, recipe, seed=7)
    unseen = simulated_crops(plan)

    def loss_of(tensors):
        weights = {name: torch.tensor(tensor) for name, tensor in tensors.items()}
        return sum(
            sum(training.batch_losses(weights, unseen, plan, np.random.default_rng(i)).values()) for i in range(9)
        )

    assert loss_of(load_weights(whole).tensors) < 0.8 * loss_of(descent.initial_weights(weight_shapes(), 0))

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


def test_the_judge_of_gaps_learns_what_holds_in_another_scan():
    engine = CpuEngine(load_weights().tensors)
    *taught, unseen = (gaps.gap_examples(simulate("plant", seed, 150_000), False, engine) for seed in range(6))
    join = unseen[:, -2] > 0
    judge = gaps.fit_gap_judge(np.concatenate(taught), gaps.BUILD._replace(steps=400))
    right = (ruling(judge, unseen[:, :-2])[:, 0] > 0) == join
    assert right[join].mean() > 0.6 and right[~join].mean() > 0.6


def test_the_judge_of_shapes_learns_what_holds_in_another_scan():
    tools = np.random.default_rng(0), CpuEngine(load_weights().tensors), load_judges()[0]
    *taught, (features, truth) = (
        shapes.shape_examples(simulate("machines", seed, 60_000), *tools) for seed in range(5)
    )
    judge = fit_judge(
        *map(np.concatenate, zip(*taught, strict=True)), shapes.shape_loss, shapes.BUILD._replace(steps=300)
    )
    is_real, said = truth[:, 0, REAL] > 0, ruling(judge, features[:, 0])[:, REAL] > 0
    assert said[is_real].mean() > 0.7 and said[~is_real].mean() < 0.2
    assert 0.3 < (features[:, 0] != features[:, 1]).any(axis=1).mean() < 1  # most candidates are in both views


def test_the_kernels_give_the_gradients_that_torch_gives():
    graph = make_graph(as_cells(scatter("corner", 600)))

    def gradients(make_engine):
        weights = {name: torch.tensor(tensor, requires_grad=True) for name, tensor in random_weights().items()}
        engine = make_engine(weights)
        found = predict(engine, engine.upload(graph))
        (found.edges.square().mean() + found.drafts.square().mean() + found.types.square().mean()).backward()
        return {name: weight.grad.numpy() for name, weight in weights.items()}

    ours, plain = gradients(lambda weights: TrainingEngine(weights, graph)), gradients(TorchEngine)
    for name, expected in plain.items():
        np.testing.assert_allclose(ours[name], expected, atol=0.01 * np.abs(expected).max(), err_msg=name)


def test_the_scale_network_learns_what_holds_in_other_scans(tmp_path):
    changes = {"scenes": {"blocks": 10}, "scene_points": 8000, "steps": 160, "crops_per_step": 3, "learning_rate": 0.02}
    taught, other = (load_recipe(ScaleRecipe, seed=seed).model_copy(update=changes) for seed in (0, 1))
    train_scale(str(tmp_path / "scale"), taught)
    unseen = simulated_examples(other)
    before, after = (
        batch_loss({name: torch.tensor(tensor) for name, tensor in tensors.items()}, unseen)
        for tensors in (
            descent.initial_weights(scale_network.weight_shapes(), 0),
            read_weights(str(tmp_path / "scale")).tensors,
        )
    )
    assert after < 0.7 * before
