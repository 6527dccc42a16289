"""Loads a Hugging Face causal model in the form that this machine runs fastest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from cogsmith.console import say
from cogsmith.llm.chat import chat_text
from cogsmith.llm.interface import LLMSettings, LLMUnavailable
from cogsmith.llm.plan import Plan, explained_failures, fastest_dtype, memory_warning

_TYPICAL_ROWS = 16
Choose = Callable[[Tensor], int | None]  # from a step's logits, the next token, or None to stop


class PackedLinear(nn.Module):
    """A layer laid out once for oneDNN, which about doubles its speed on a few rows."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _TYPICAL_ROWS)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.packed, self.bias, "none", [], "")


@dataclass(frozen=True)
class Loaded:
    model: Any
    tokenizer: Any
    plan: Plan
    end_tokens: frozenset[int]

    def checked(self, numbers: Tensor) -> Tensor:
        """Half precision overflows in some families, without an error."""
        if numbers.isnan().any() or numbers.isposinf().any():
            raise LLMUnavailable(
                f"{self.plan.name} overflows in {self.plan.precision}. Set its `precision` to "
                "bfloat16 or float32."
            )
        return numbers

    @torch.inference_mode()
    def generate(self, tokens: list[int], n_tokens: int, choose: Choose) -> None:
        """By transformers' own generation, for the models that cannot branch."""
        has_stopped = False

        def force(_: Tensor, logits: Tensor) -> Tensor:
            nonlocal has_stopped
            token = None if has_stopped else choose(self.checked(logits[0].float().cpu()))
            has_stopped = token is None
            forced = torch.full_like(logits, -torch.inf)
            forced[0, token or 0] = 0
            return forced

        def stop(written: Tensor, *_: Any, **__: Any) -> Tensor:
            return torch.tensor([has_stopped], device=written.device)

        inputs = torch.tensor([tokens], device=self.plan.device)
        self.model.generate(
            inputs,
            attention_mask=torch.ones_like(inputs),
            do_sample=False,
            use_cache=True,
            max_new_tokens=n_tokens,
            logits_processor=transformers.LogitsProcessorList([force]),
            stopping_criteria=transformers.StoppingCriteriaList([stop]),
        )


def load_causal_model(settings: LLMSettings, plan: Plan) -> Loaded:
    """Weights come from safetensors only, so nothing is unpickled. They are fetched last."""
    if warning := memory_warning(plan):
        say(warning)
    with explained_failures(settings):
        tokenizer = transformers.AutoTokenizer.from_pretrained(plan.name, trust_remote_code=False)
        chat_text(tokenizer, "A system message.", "A prompt.")
        model, loading = transformers.AutoModelForCausalLM.from_pretrained(
            plan.name,
            dtype=plan.dtype,
            device_map=settings.device_map,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        if missing := loading["missing_keys"]:  # they would be random numbers
            raise ValueError(f"its files lack weights, such as {min(missing)}")
    listed = model.generation_config.eos_token_id
    ends = {tokenizer.eos_token_id, *(listed if isinstance(listed, list) else [listed])}
    # Its makers' penalties would change the logits.
    model.generation_config = transformers.GenerationConfig()
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    in_memory = all(weight.is_cpu for weight in model.parameters())
    # Other families reach into their layers' weights.
    is_packable = plan.branches and plan.dtype == fastest_dtype(torch.device("cpu"))
    if is_packable and on_x86 and in_memory and torch.backends.mkldnn.is_available():
        _pack(model)
    return Loaded(model.eval(), tokenizer, plan, frozenset(ends - {None}))


def _pack(module: nn.Module) -> None:
    for name in list(module._modules):  # by name, so that each old layer is freed at once
        if type(child := getattr(module, name)) is nn.Linear:
            setattr(module, name, PackedLinear(child))
        elif child is not None:
            _pack(child)
