"""`cogsmith trace`, with a tiny network on simulated gambles."""

from pathlib import Path

import numpy as np
import pytest
import torch

from cogsmith import CogsmithError
from cogsmith.papers.arithmetic_gpt import trace
from cogsmith.papers.arithmetic_gpt.network.equations import generate
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.weights import load_checkpoint
from cogsmith.papers.arithmetic_gpt.trace import make_recipe
from cogsmith.settings import profile_values
from cogsmith.study.simulated import simulated_gambles

CHANGES = {
    "network": {"hidden": 8, "layers": 1, "heads": 2},
    "equations": {"count": 400},
    "training": {"budget": 480, "batch_size": 8, "checks": 3, "validation_share": 0.1},
}
RECIPE = make_recipe("laptop", "ecological", ("gambles.csv",), CHANGES)
CPU = torch.device("cpu")


def test_training_in_pieces_gives_the_network_of_one_run():
    assert trace.train_piece(Path("whole"), RECIPE, deadline=np.inf) == 480
    reached = []
    while not Path("pieces", trace.FINAL).exists():
        reached.append(trace.train_piece(Path("pieces"), RECIPE, deadline=0))
    assert reached == [160, 320, 480]
    assert list(trace.checkpoints_in(Path("pieces"))) == [0, 240, 480]
    whole, pieced = (load_checkpoint(Path(x, trace.FINAL)).model for x in ("whole", "pieces"))
    torch.testing.assert_close(whole.state_dict(), pieced.state_dict())


def test_a_training_that_stops_improving_ends_although_its_piece_is_over():
    frozen = {**CHANGES["training"], "learning_rate": 1e-30, "patience": 1}
    recipe = make_recipe("laptop", "ecological", (), {**CHANGES, "training": frozen})
    assert [trace.train_piece(Path(), recipe, deadline=0) for _ in range(2)] == [160, 320]
    assert Path(trace.FINAL).exists()


@pytest.mark.slow
def test_the_command_goes_on_until_every_checkpoint_is_measured(run):
    simulated_gambles(np.random.default_rng(0), 60).to_csv("gambles.csv", index=False)
    changes = [f"-S{part}.{name}={x}" for part, y in CHANGES.items() for name, x in y.items()]
    command = ("trace", "t", "--dataset", "gambles.csv", *changes)
    code, out, err = run(*command, "--minutes", 0)
    assert (code, "again to go on" in out, "CUDA path is not checked" in err) == (0, True, True)
    code, out, _ = run(*command)
    assert (code, "The trace is complete." in out) == (0, True)
    rows = Path("t/report/training.csv").read_text().splitlines()[1:]
    assert [row.split(",")[0] for row in rows] == ["0", "240", "480"]
    assert "Implicit functions: read-out" in Path("t/report.html").read_text()
    code, _, err = run(*command, "--variant", "uniform")
    assert (code, "was begun with other settings" in err) == (1, True)


def test_a_uniform_network_is_measured_on_the_same_equations_as_an_ecological_one(monkeypatch):
    monkeypatch.setattr(trace, "_TEST_EQUATIONS", 40)
    monkeypatch.setattr(trace, "functions_of", lambda _, x: {"numbers": x.variant("ecological")})
    uniform = make_recipe("laptop", "uniform_ablated", (), CHANGES)
    model = GPT(RECIPE.network)
    assert trace._measures(model, uniform, {}) == trace._measures(model, RECIPE, {})


def test_the_papers_size_is_its_network_with_a_check_after_every_pass():
    recipe = make_recipe("paper", "ecological", (), {})
    assert GPT(recipe.network).n_parameters() == pytest.approx(10e6, rel=0.01)
    training, published = recipe.training, profile_values("paper")["training"]
    assert training.budget / training.checks == 0.9 * recipe.equations.count
    assert training.patience / training.checks == published["patience"] / published["checks"]


def test_the_device_check_passes_a_sound_device_and_stops_on_a_wrong_one(monkeypatch):
    model, tokens = GPT(RECIPE.network), generate(RECIPE.equations)
    assert trace.check_device(CPU, model, tokens)["agrees"].all()
    sound = trace.outputs_on

    def without_positions_on_the_gpu(device, model, *arguments, **named):
        if device.type == "cuda":
            model = GPT(model.settings)
            torch.nn.init.zeros_(model.positions.weight)
        return sound(CPU, model, *arguments, **named)

    monkeypatch.setattr(trace, "outputs_on", without_positions_on_the_gpu)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "A mock GPU")
    with pytest.raises(CogsmithError, match="does not compute what the CPU does"):
        trace._check_once(Path("check.txt"), torch.device("cuda"), RECIPE)
    assert not Path("check.txt").exists()
