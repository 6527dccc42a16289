"""How a local model would run on this machine, read from its config before any weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import transformers

from cogsmith.console import say
from cogsmith.hardware import best_device, free_and_total_memory, has_fast_bfloat16
from cogsmith.llm.interface import LLMSettings, LLMUnavailable

# A test holds the branching decoder equal to plain decoding for each of these.
BRANCHING_FAMILIES = ("gpt2", "granite", "llama", "mistral", "phi3", "qwen2", "qwen3", "smollm3")
_FIXED_ROPE = ("default", "linear", "llama3", "yarn")  # the others change with a text's length
_USUAL_CONTEXT = 4096  # of a model that states none
_WORKING_ROOM = 1.15  # times the weights
_GIGABYTE = 1e9
_UNUSED_SERVER = "It has `backend: local`. To use its `base_url`, remove that."


@dataclass(frozen=True)
class Plan:
    name: str
    device: torch.device
    dtype: torch.dtype
    context: int
    branches: bool
    gigabytes: float | None  # unknown for a model that is stored quantised

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")


def plan_for(settings: LLMSettings) -> Plan:
    """Refuses what is no causal language model."""
    with explained_failures(settings):
        config = transformers.AutoConfig.from_pretrained(settings.model, trust_remote_code=False)
        if not _is_causal(config):
            raise ValueError(f"a {config.model_type} model of this kind does not continue a text")
        with torch.device("meta"):
            empty = transformers.AutoModelForCausalLM.from_config(config, trust_remote_code=False)
    if settings.base_url:
        say(f"{settings.model} runs on this machine. {_UNUSED_SERVER}")
    device = _device(settings.device_map)
    is_auto = settings.precision == "auto"
    dtype = fastest_dtype(device) if is_auto else getattr(torch, settings.precision)
    gigabytes = _WORKING_ROOM * empty.num_parameters() * dtype.itemsize / _GIGABYTE
    is_quantised = bool(getattr(config, "quantization_config", None))
    context = getattr(config.get_text_config(), "max_position_embeddings", None) or 0
    return Plan(
        settings.model,
        device,
        dtype,
        context if context > 0 else _USUAL_CONTEXT,
        _can_branch(config),
        None if is_quantised else gigabytes,
    )


def memory_warning(plan: Plan) -> str | None:
    """Raises if the model could not fit even with nothing else running."""
    if plan.gigabytes is None:
        return None
    free, total = free_and_total_memory()
    if plan.device.type == "cuda":  # layers that the GPUs cannot hold stay in the host's memory
        cards = [torch.cuda.mem_get_info(index) for index in range(torch.cuda.device_count())]
        free = sum(card[0] for card in cards)
        total += sum(card[1] for card in cards)
    needs = f"{plan.name} needs about {plan.gigabytes:.1f} GB of memory in {plan.precision}"
    ways = "a smaller `model`, or serve a 4-bit copy with Ollama (docs/llms.md)"
    if plan.dtype == torch.float32:
        ways = f"`precision: bfloat16`, which takes half and may be slow, or {ways}"
    if plan.gigabytes > total / _GIGABYTE:
        raise LLMUnavailable(f"{needs}, and this machine has {total / _GIGABYTE:.1f}. Set {ways}.")
    if plan.gigabytes > free / _GIGABYTE:
        return (
            f"{needs}, and only {free / _GIGABYTE:.1f} GB is free on the {plan.device.type}, so it "
            f"may be very slow. Close other programs, or set {ways}."
        )
    return None


@contextmanager
def explained_failures(settings: LLMSettings) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    try:
        yield
    except Exception as error:  # the hub, the network and the files each fail in their own way
        cause = str(error).strip().partition("\n")[0][:200]
        advice = (
            _UNUSED_SERVER
            if settings.base_url
            else "In params.yaml or with --llm, set the model to a Hugging Face name that you can "
            "download or to a local folder; or use an endpoint (docs/llms.md)."
        )
        raise LLMUnavailable(
            f"The LLM {settings.model} could not be loaded ({cause}). {advice}"
        ) from None


def _is_causal(config: Any) -> bool:
    """transformers would also put a fresh head on an encoder or a classifier, and run it."""
    if config.is_encoder_decoder or type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return False
    is_masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if is_masked and not getattr(config, "is_decoder", False):
        return False
    return not any("Classification" in name for name in config.architectures or ())


def _can_branch(config: Any) -> bool:
    """Its one mask serves every layer, so each must attend to the whole text."""
    if config.model_type not in BRANCHING_FAMILIES:
        return False
    rope = (getattr(config, "rope_parameters", None) or {}).get("rope_type", "default")
    if layers := getattr(config, "layer_types", None):
        has_window = set(layers) != {"full_attention"}
    else:
        window = getattr(config, "sliding_window", None)
        has_window = bool(window) and window < config.max_position_embeddings
    return rope in _FIXED_ROPE and not has_window


def _device(device_map: str) -> torch.device:
    if device_map.partition(":")[0] in ("cpu", "cuda", "mps"):
        return torch.device(device_map)
    return torch.device("mps") if torch.backends.mps.is_available() else best_device()


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where there is a choice, as some families overflow in float16."""
    if device.type == "mps":
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else torch.float16
    if has_fast_bfloat16(device):
        return torch.bfloat16
    return torch.float16 if device.type == "cuda" else torch.float32
