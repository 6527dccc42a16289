"""Which setting mends a request that failed."""

from cogsmith.llm.dialect import is_about_context

LONGER_CONTEXT = (
    "Give the model a longer context (Ollama: OLLAMA_CONTEXT_LENGTH=32768; llama.cpp: -c; vLLM: "
    "--max-model-len), or set the LLM's `context` to what it has."
)


def advice_on(error: str) -> str:
    if error.startswith("Timeout"):
        return "Raise the LLM's `timeout`, or lower its `concurrency`."
    if is_about_context(error) or "`context`" in error:
        return LONGER_CONTEXT
    return "Check the LLM's `model`, `base_url` and `options`, and its key."
