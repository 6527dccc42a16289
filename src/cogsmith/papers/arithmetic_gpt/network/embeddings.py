"""Reads the network's state at the last token of a text."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from cogsmith.errors import CogsmithError
from cogsmith.papers.arithmetic_gpt.network.gpt import GPT
from cogsmith.papers.arithmetic_gpt.network.tokenizer import encode

_BATCH = 256


@torch.inference_mode()
def embed(model: GPT, texts: Sequence[str]) -> NDArray[np.float32]:
    """Returns (texts, layers, hidden). The last layer is what the next token is predicted from."""
    model.eval()
    settings, device = model.settings, model.tokens.weight.device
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
            batch = torch.tensor([encoded[index] for index in chunk], device=device)
            embeddings[chunk] = torch.cat(model.states(batch, length - 1), dim=1).cpu().numpy()
    return embeddings[rows]
