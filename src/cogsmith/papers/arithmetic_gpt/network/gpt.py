"""The whole network: a pre-norm decoder with learned positions and no biases.

Shapes: B equations, T tokens, C hidden size, H heads, V vocabulary.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from cogsmith.errors import CogsmithError
from cogsmith.papers.arithmetic_gpt.network.settings import NetworkSettings
from cogsmith.papers.arithmetic_gpt.network.tokenizer import VOCABULARY, encode

_BATCH = 256


class Block(nn.Module):
    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        hidden = settings.hidden
        self.heads = settings.heads
        self.attention_norm = nn.LayerNorm(hidden, bias=False)
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.key_value = nn.Linear(hidden, 2 * hidden, bias=False)
        self.attention_out = nn.Linear(hidden, hidden, bias=False)
        self.mlp_norm = nn.LayerNorm(hidden, bias=False)
        self.mlp_in = nn.Linear(hidden, 4 * hidden, bias=False)
        self.mlp_out = nn.Linear(4 * hidden, hidden, bias=False)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, x: Tensor, mask: Tensor, start: int) -> Tensor:
        """Attends to every position, but computes outputs only from `start` on."""
        B, T, C = x.shape
        H = self.heads
        normed = self.attention_norm(x)
        q = self.query(normed[:, start:]).view(B, -1, H, C // H).transpose(1, 2)  # (B, H, T', C/H)
        k, v = self.key_value(normed).view(B, T, 2, H, C // H).permute(2, 0, 3, 1, 4).unbind()
        if x.is_cuda:
            dropout = self.dropout.p if self.training else 0.0
            mixed = F.scaled_dot_product_attention(q, k, v, mask[start:].to(q.dtype), dropout)
        else:  # the fused kernel's backward pass is several times slower on a CPU
            # Keys come first, as a softmax over so short a last axis is not vectorised.
            scores = k @ (q / math.sqrt(C // H)).mT + mask[start:].T  # (B, H, T, T')
            mixed = self.dropout(scores.softmax(dim=2)).mT @ v  # (B, H, T', C/H)
        x = x[:, start:] + self.dropout(self.attention_out(mixed.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(x)))))  # (B, T', C)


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

    def states(self, tokens: Tensor, start: int = 0) -> list[Tensor]:
        """Each block's output from position `start` on; the last one after the final norm."""
        T = tokens.shape[1]
        mask = torch.full((T, T), -math.inf, device=tokens.device).triu(1)
        x = self.dropout(self.tokens(tokens) + self.positions.weight[:T])  # (B, T, C)
        *early_blocks, last_block = self.blocks
        states = []
        for block in early_blocks:
            x = block(x, mask, 0)
            states.append(x[:, start:])
        return [*states, self.norm(last_block(x, mask, start))]  # each (B, T - start, C)

    def forward(self, tokens: Tensor, start: int = 0) -> Tensor:
        return F.linear(self.states(tokens, start)[-1], self.tokens.weight)  # (B, T - start, V)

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
    by_length = defaultdict(list)  # texts of one length need no padding
    for index, tokens in enumerate(encoded):
        if len(tokens) > settings.context:
            raise CogsmithError(
                f"{distinct[index]} takes {len(tokens)} tokens, and this model's context "
                f"holds {settings.context}. Pretrain with a larger `context`."
            )
        by_length[len(tokens)].append(index)
    embeddings = np.empty((len(distinct), settings.layers, settings.hidden), dtype=np.float32)
    for length, indices in by_length.items():
        for first in range(0, len(indices), _BATCH):
            chunk = indices[first : first + _BATCH]
            batch = torch.tensor([encoded[index] for index in chunk], device=model.device)
            embeddings[chunk] = torch.cat(model.states(batch, length - 1), dim=1).cpu().numpy()
    return embeddings[rows]
