import copy
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch

from cogsmith import CogsmithError
from cogsmith.papers.arithmetic_gpt import inspection
from cogsmith.papers.arithmetic_gpt.network import batches, gpt, weights
from cogsmith.papers.arithmetic_gpt.network.equations import generate, lengths, question_lengths
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT, embed
from cogsmith.papers.arithmetic_gpt.network.optimizer import MuonAdamW
from cogsmith.papers.arithmetic_gpt.network.prefixes import every_prefix, prefixes_of
from cogsmith.papers.arithmetic_gpt.network.settings import (
    EquationSettings,
    NetworkSettings,
    TrainingSettings,
)
from cogsmith.papers.arithmetic_gpt.network.tokenizer import PAD, encode
from cogsmith.papers.arithmetic_gpt.network.trainer import train

TINY = NetworkSettings(hidden=16, layers=2, heads=2, dropout=0.1)
SHORT = TrainingSettings(
    budget=1920, batch_size=32, checks=3, learning_rate=0.01, snapshots=3, accelerator="cpu"
)
TOKENS = generate(EquationSettings(count=1500))


def test_the_default_network_is_the_papers_ten_million():
    assert GPT(NetworkSettings()).n_parameters() == pytest.approx(10e6, rel=0.01)


def test_a_block_agrees_with_torchs_own_layer():
    model = GPT(TINY.changed(layers=1)).eval()
    block = model.blocks[0]
    theirs = torch.nn.TransformerEncoderLayer(
        16, 2, 64, 0, "gelu", batch_first=True, norm_first=True, bias=False
    )
    for weight in block.parameters():
        torch.nn.init.normal_(weight, 0, 0.3)
    theirs.load_state_dict(
        {
            "self_attn.in_proj_weight": torch.cat([block.query.weight, block.key_value.weight]),
            "self_attn.out_proj.weight": block.attention_out.weight,
            "linear1.weight": block.mlp_in.weight,
            "linear2.weight": block.mlp_out.weight,
            "norm1.weight": block.attention_norm.weight,
            "norm2.weight": block.mlp_norm.weight,
        }
    )
    x, mask = torch.randn(3, 7, 16), torch.nn.Transformer.generate_square_subsequent_mask(7)
    tokens, is_read = torch.arange(21).view(3, 7), (torch.arange(7) >= 4).expand(3, 7)
    prefixes = prefixes_of(tokens, is_read)
    ours = prefixes.read.spread(block(prefixes.whole.collect(x), prefixes, is_last=True))
    torch.testing.assert_close(ours, theirs(x, mask)[:, 4:])


@pytest.mark.parametrize("answer_only", [False, True])
@pytest.mark.parametrize("as_convolution", [False, True])
def test_sharing_prefixes_changes_no_loss_or_gradient(monkeypatch, answer_only, as_convolution):
    def losses_and_gradient(slow_library):
        monkeypatch.setattr(gpt, "has_slow_matrix_library", lambda: slow_library)
        model = GPT(NetworkSettings(hidden=64, layers=2, dropout=0))
        losses = batches.token_losses(model, batch, answer_only)[0].sum(dim=1)
        return losses, torch.autograd.grad(losses.mean(), list(model.parameters()))

    batch = torch.tensor(np.vstack([TOKENS[:125], TOKENS[:3]])).long()
    assert len(prefixes_of(batch, batch != PAD).tokens) < 0.85 * (batch != PAD).sum()
    shared = losses_and_gradient(as_convolution)
    monkeypatch.setattr(batches, "prefixes_of", lambda tokens, _: every_prefix(tokens))
    torch.testing.assert_close(shared, losses_and_gradient(False), rtol=1e-4, atol=1e-4)


def test_muon_agrees_with_torchs():
    ours = GPT(TINY)
    theirs = copy.deepcopy(ours)
    pairs = [
        p
        for p in zip(ours.blocks.parameters(), theirs.blocks.parameters(), strict=True)
        if p[0].ndim == 2
    ]
    before = pairs[0][0].detach().clone()
    reference = torch.optim.Muon(
        [b for _, b in pairs], 0.01, weight_decay=0, adjust_lr_fn="match_rms_adamw"
    )
    optimizer, generator = MuonAdamW(ours, 0.01), torch.Generator().manual_seed(0)
    for _ in range(3):
        for a, b in pairs:
            a.grad = torch.randn(a.shape, generator=generator)
            b.grad = a.grad.clone()
        optimizer.step()
        reference.step()
    moved = (pairs[0][0] - before).norm()
    assert all((a - b).norm() < 0.15 * moved for a, b in pairs)  # theirs is in bfloat16


def test_an_embedding_does_not_depend_on_its_batch_and_is_never_cut():
    model, texts = GPT(TINY), ["0.50*10=", "1*3=", "0.25*7=", "0.50*10="]
    np.testing.assert_allclose(
        embed(model, texts), [embed(model, [t])[0] for t in texts], atol=1e-5
    )
    with pytest.raises(CogsmithError, match="context holds 26"):
        embed(model, ["+1*1" * 7 + "="])


def test_interrupted_training_resumes_to_the_same_weights():
    class Interrupt(pl.Callback):
        def on_train_batch_start(self, trainer, *_):
            steps.append(trainer.global_step)
            if len(steps) == 30:
                raise RuntimeError("interrupted")

    whole, steps = train(TOKENS, TINY, SHORT, Path("whole")), []
    assert whole.history[-1]["validation_loss"] < 0.7 * math.log(320)
    with pytest.raises(RuntimeError, match="interrupted"):
        train(TOKENS, TINY, SHORT, Path("state"), (Interrupt(),))
    resumed = train(TOKENS, TINY, SHORT, Path("state"), (Interrupt(),))
    assert steps[30:] == list(range(20, 60))
    assert resumed.history == whole.history
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict())
    assert list(resumed.snapshots) == [480, 960, 1920]
    for equations, model in whole.snapshots.items():
        torch.testing.assert_close(resumed.snapshots[equations].state_dict(), model.state_dict())


def test_a_snapshot_weighs_each_step_by_a_power_of_its_number():
    class Collect(pl.Callback):
        def on_train_batch_end(self, _, module, *__):
            steps.append(module.model.norm.weight.detach().clone())

    steps = []
    snapshots = train(TOKENS, TINY, SHORT, Path("state"), (Collect(),)).snapshots
    shares = torch.tensor([math.comb(step + 8, 8) for step in range(30)], dtype=torch.float32)
    expected = shares @ torch.stack(steps[:30]) / shares.sum()
    torch.testing.assert_close(snapshots[960].norm.weight, expected)


def test_training_stops_early_once_validation_no_longer_improves():
    settings = SHORT.changed(
        budget=9600,
        checks=30,
        patience=1,
        schedule="constant",
        optimizer="adamw",
        validation_share=0.5,
        loss_on="equation",
    )
    history = train(TOKENS[:64], TINY, settings, Path("state")).history
    assert len(history) < 30
    assert history[-1]["validation_loss"] >= history[-2]["validation_loss"]


def test_bfloat16_training_follows_float32(monkeypatch):
    settings, losses = SHORT.changed(budget=320, checks=1), []
    for bfloat16 in (False, True):  # emulated where the processor lacks it
        for module in ("trainer", "optimizer"):
            name = f"cogsmith.papers.arithmetic_gpt.network.{module}.has_fast_bfloat16"
            monkeypatch.setattr(name, lambda device, answer=bfloat16: answer)
        losses.append(
            train(TOKENS, TINY, settings, Path(str(bfloat16))).history[0]["validation_loss"]
        )
    assert 0 < abs(losses[0] - losses[1]) < 0.05


def test_equations_longer_than_the_context_are_refused():
    with pytest.raises(CogsmithError, match="needs a context of"):
        train(TOKENS, TINY.changed(context=10), SHORT, Path("state"))


def test_answer_probability_is_the_product_over_the_answers_tokens():
    model, tokens = GPT(TINY).eval(), TOKENS[:20]
    measured = inspection.answer_probabilities(model, tokens)["answer_probability"]
    for row, first, end, found in zip(
        tokens, question_lengths(tokens), lengths(tokens), measured, strict=True
    ):
        steps = [
            model(every_prefix(torch.tensor(row[None, :i]).long()))[-1].softmax(0)[row[i]]
            for i in range(first, end)
        ]
        assert found == pytest.approx(torch.stack(steps).prod().item(), rel=1e-3, abs=0)


def test_checkpoints_round_trip_and_other_files_are_refused(monkeypatch):
    model, path, text = (
        GPT(TINY, seed=3).eval(),
        Path("m.safetensors"),
        every_prefix(torch.tensor([encode("1*2=")])),
    )
    weights.save_checkpoint(path, weights.Checkpoint(model, {}, {64: GPT(TINY).eval()}))
    loaded = weights.load_checkpoint(path)
    torch.testing.assert_close(loaded.model(text), model(text))
    torch.testing.assert_close(loaded.snapshots[64].state_dict(), GPT(TINY).state_dict())
    Path("m.ckpt").write_bytes(pickle.dumps({"a": 1}))
    with pytest.raises(CogsmithError, match="not a cogsmith checkpoint"):
        weights.load_checkpoint(Path("m.ckpt"))
    with monkeypatch.context() as future:
        future.setitem(weights.FORMATS, "checkpoint", 3)
        weights.save_checkpoint(path, weights.Checkpoint(model, {}))
    with pytest.raises(CogsmithError, match="format version 3"):
        weights.load_checkpoint(path)
