"""Loads a Hugging Face causal model in the form that this machine runs fastest."""

from typing import Any

import torch
from torch import Tensor, nn

from cogsmith.hardware import best_device, has_fast_bfloat16
from cogsmith.llm.interface import LLMUnavailable

_TYPICAL_ROWS = 16


class PackedLinear(nn.Module):
    """A layer laid out once for oneDNN, which about doubles its speed on a few rows."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _TYPICAL_ROWS)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self.packed, self.bias, "none", [], ""
        )
        return result


def load_causal_model(name: str, device_map: str = "auto") -> tuple[Any, Any]:
    """The model and its tokenizer. Weights come from safetensors only, so nothing is unpickled."""
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import logging

    logging.set_verbosity_error()
    device = torch.device("cpu") if device_map == "cpu" else best_device()
    dtype = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, device_map=device_map, use_safetensors=True, trust_remote_code=False
        )
    except Exception as error:  # the hub, the network and the files each fail in their own way
        cause = str(error).strip().partition("\n")[0][:200]
        raise LLMUnavailable(
            f"The LLM {name} could not be loaded ({cause}). "
            "In params.yaml or with --llm, set the model to a Hugging Face name that you can "
            "download or to a local folder; or use an endpoint (docs/llms.md)."
        ) from None
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    in_memory = all(weight.is_cpu for weight in model.parameters())
    if on_x86 and in_memory and torch.backends.mkldnn.is_available():
        _pack(model)
    return model.eval(), tokenizer


def _pack(module: nn.Module) -> None:
    for name in list(module._modules):  # by name, so that each old layer is freed at once
        if type(child := getattr(module, name)) is nn.Linear:
            setattr(module, name, PackedLinear(child))
        elif child is not None:
            _pack(child)


def chat_text(tokenizer: Any, system: str, prompt: str) -> str:
    """The conversation up to where the reply begins. A base model gets the plain text."""
    for special in tokenizer.all_special_tokens:  # a task's text cannot end the user's turn
        system, prompt = (text.replace(special, " ".join(special)) for text in (system, prompt))
    if not tokenizer.chat_template:
        return f"{tokenizer.bos_token or ''}{system}\n\n{prompt}\n\n"
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    return str(tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
