"""Eight samples from one search prompt, beside transformers' own batched `generate`."""

import sys

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer, logging

from benchmarks.measuring import finish, report, timed
from cogsmith.hardware import best_device, has_fast_bfloat16
from cogsmith.llm.chat import chat_text
from cogsmith.llm.interface import LLMSettings, Request
from cogsmith.llm.local import LocalLLM
from cogsmith.search.proposers.brief import brief_for
from cogsmith.search.proposers.prompt import opening
from cogsmith.search.settings import SYSTEM
from cogsmith.study.simulated import bandit_design
from cogsmith.tasks.task import load_task

SAMPLES, TOKENS, PREFILL = 8, 32, "```python\ndef model(task,"


def main(name: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    prompt = opening(
        brief_for(load_task("learning_full", bandit_design(np.random.default_rng(0)))), 2
    )
    llm = LocalLLM(LLMSettings(model=name, max_tokens=TOKENS))
    llm.count_tokens("")  # loads it
    requests = [Request(SYSTEM, prompt, seed, PREFILL) for seed in range(SAMPLES)]
    replies, seconds = timed(lambda: list(llm.complete(requests)))
    ours = sum(reply.reply_tokens for _, reply in replies) / seconds

    dtype = "bfloat16" if has_fast_bfloat16(best_device()) else "float32"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=dtype, device_map="auto")
    tokenizer = AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(
        [chat_text(tokenizer, SYSTEM, prompt) + PREFILL] * SAMPLES, return_tensors="pt"
    )
    lengths = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
    _, baseline = timed(
        lambda: model.generate(**inputs.to(model.device), do_sample=True, **lengths)
    )
    report(f"{name}: reply tokens a second", ours)
    report(
        "times as many as `generate`, reading the prompt included",
        ours * baseline / (SAMPLES * TOKENS),
    )
    finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
