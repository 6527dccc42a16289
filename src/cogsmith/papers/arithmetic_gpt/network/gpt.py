"""The whole network: a pre-norm decoder with learned positions and no biases.

Shapes: B equations, T tokens, N distinct prefixes, C hidden size, H heads, V vocabulary.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from cogsmith.errors import CogsmithError
from cogsmith.hardware import has_slow_matrix_library
from cogsmith.papers.arithmetic_gpt.network.prefixes import MULTIPLE, Prefixes, prefixes_of
from cogsmith.papers.arithmetic_gpt.network.settings import NetworkSettings
from cogsmith.papers.arithmetic_gpt.network.tokenizer import PAD, VOCABULARY, encode

_BATCH = 256


class Linear(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False)
        self.as_convolution = min(inputs, outputs) >= 64 and has_slow_matrix_library()

    def forward(self, x: Tensor) -> Tensor:
        is_float32 = x.is_cpu and not torch.is_autocast_enabled("cpu")
        if not (self.as_convolution and is_float32) or len(x) % MULTIPLE:
            return F.linear(x, self.weight)
        # The same product as a 1 x 1 convolution, which torch hands to another library.
        images = x.view(16, -1, 1, self.in_features).permute(0, 3, 1, 2)
        return F.conv2d(images, self.weight[..., None, None]).permute(0, 2, 3, 1).flatten(0, 2)


class Block(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        hidden = settings.hidden
        self.heads = settings.heads
        self.attention_norm = nn.LayerNorm(hidden, bias=False)
        self.query = Linear(hidden, hidden)
        self.key_value = Linear(hidden, 2 * hidden)
        self.attention_out = Linear(hidden, hidden)
        self.mlp_norm = nn.LayerNorm(hidden, bias=False)
        self.mlp_in = Linear(hidden, 4 * hidden)
        self.mlp_out = Linear(4 * hidden, hidden)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, prefixes: Prefixes, is_last: bool = False) -> Tensor:
        """The last block attends to every prefix, but computes only the outputs that are read."""
        normed = self.attention_norm(x)
        k, v = self._by_head(prefixes.whole.spread(self.key_value(normed)), 2)  # (B, H, T, C/H)
        grid = prefixes.read if is_last else prefixes.whole
        if is_last:
            x, normed = prefixes.only_read(x), prefixes.only_read(normed)
        [q] = self._by_head(grid.spread(self.query(normed)), 1)  # (B, H, T', C/H)
        if grid.places is None:  # as on a GPU
            dropout = self.dropout.p if self.training else 0.0
            mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=dropout, is_causal=True)
        else:  # the fused kernel's backward pass is several times slower on a CPU
            # Keys come first, as a softmax over so short a last axis is not vectorised.
            mask = q.new_full((k.shape[2], q.shape[2]), -math.inf).tril(-1 - grid.start)
            scores = torch.add(mask, k @ q.mT, alpha=q.shape[3] ** -0.5)  # (B, H, T, T')
            mixed = (v.mT @ self.dropout(scores.softmax(dim=2))).mT  # (B, H, T', C/H)
        x = x + self.dropout(self.attention_out(grid.collect(mixed.transpose(1, 2).flatten(2))))
        return x + self.dropout(self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(x)))))  # (N', C)

    def _by_head(self, x: Tensor, parts: int) -> tuple[Tensor, ...]:
        return x.unflatten(2, (parts, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()


class GPT(nn.Module):
    def __init__(self, settings: NetworkSettings, seed: int = 0) -> None:
        super().__init__()
        self.settings = settings
        self.tokens = nn.Embedding(len(VOCABULARY), settings.hidden)
        self.positions = nn.Embedding(settings.context, settings.hidden)
        self.dropout = nn.Dropout(settings.dropout)
        self.blocks = nn.ModuleList(Block(settings) for _ in range(settings.layers))
        self.norm = nn.LayerNorm(settings.hidden, bias=False)
        generator = torch.Generator().manual_seed(seed)
        for name, weight in self.named_parameters():
            if weight.ndim == 2:
                # Matrices that write to the residual stream start smaller, as in GPT-2.
                shrink = math.sqrt(2 * settings.layers) if "_out" in name else 1
                nn.init.normal_(weight, std=0.02 / shrink, generator=generator)

    def states(self, prefixes: Prefixes) -> list[Tensor]:
        """Each block's outputs that are read; the last block's after the final norm."""
        x = self.dropout(self.tokens(prefixes.tokens) + self.positions(prefixes.positions))
        *early_blocks, last_block = self.blocks
        states = []
        for block in early_blocks:
            x = block(x, prefixes)  # (N, C)
            states.append(prefixes.only_read(x))
        return [*states, self.norm(last_block(x, prefixes, is_last=True))]  # each (N', C)

    def forward(self, prefixes: Prefixes) -> Tensor:
        return F.linear(self.states(prefixes)[-1], self.tokens.weight)  # (N', V)

    @property
    def device(self) -> torch.device:
        return self.tokens.weight.device

    def n_parameters(self) -> int:
        return sum(weight.numel() for weight in self.parameters())


@torch.inference_mode()
def embed(model: GPT, texts: Sequence[str]) -> NDArray[np.float32]:
    """The states at each text's last token: (texts, layers, C). The last layer is what the next
    token is predicted from."""
    settings = model.eval().settings
    distinct, rows = np.unique(np.array(texts), return_inverse=True)
    encoded = [encode(str(text)) for text in distinct]
    for text, tokens in zip(distinct, encoded, strict=True):
        if len(tokens) > settings.context:
            raise CogsmithError(
                f"{text} takes {len(tokens)} tokens, and this model's context "
                f"holds {settings.context}. Pretrain with a larger `context`."
            )
    embeddings = np.empty((len(distinct), settings.layers, settings.hidden), dtype=np.float32)
    for first in range(0, len(distinct), _BATCH):  # sorted, so neighbours begin alike
        chunk = encoded[first : first + _BATCH]
        width = max(map(len, chunk))
        batch = torch.tensor([x + [PAD] * (width - len(x)) for x in chunk], device=model.device)
        ends = torch.tensor([len(x) - 1 for x in chunk], device=model.device)
        prefixes = prefixes_of(batch, torch.arange(width, device=model.device) == ends[:, None])
        states = torch.stack(model.states(prefixes), dim=1)
        found = states[prefixes.read.states[range(len(chunk)), ends - prefixes.read.start]]
        embeddings[first : first + _BATCH] = found.cpu().numpy()
    return embeddings[rows]
