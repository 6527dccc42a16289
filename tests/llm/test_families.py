"""Tiny random models of each family, against transformers' plain forward pass."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from cogsmith.llm import plan as planning
from cogsmith.llm.chat import chat_text
from cogsmith.llm.interface import LLMSettings, LLMUnavailable, Request
from cogsmith.llm.local import LocalLLM
from cogsmith.llm.plan import BRANCHING_FAMILIES, memory_warning, plan_for
from cogsmith.llm.reader import Reader, plan_for_reading

TINY = {
    "vocab_size": 260,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 512,
    "initializer_range": 0.5,  # so that the context matters
    "pad_token_id": 256,
    "bos_token_id": 256,
    "eos_token_id": 256,
}
WINDOW = {"sliding_window": 8}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
BRANCHING = {name: {} for name in BRANCHING_FAMILIES} | {
    "granite": {"logits_scaling": 8.0},
    "smollm3": {"no_rope_layers": [1, 0]},
    "llama": {"rope_parameters": {"rope_type": "yarn", "factor": 2.0, "rope_theta": 1e4}},
}
LONG_ROPE = {"short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "rope_theta": 1e4}
VISION = {
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
}
OTHERS = [
    ("gemma2", MIXED | {"final_logit_softcapping": 3.0}),
    ("gemma3_text", MIXED),
    ("gemma3", {"text_config": TINY | MIXED, "vision_config": VISION}),
    ("mistral", WINDOW),
    ("phi3", WINDOW),
    ("phi3", {"rope_parameters": {"rope_type": "longrope", **LONG_ROPE}}),
    ("qwen2", MIXED | {"use_sliding_window": True}),
    ("gpt_oss", MIXED | {"num_local_experts": 2, "num_experts_per_tok": 1}),
    ("qwen3_5_text", {"layer_types": ["linear_attention", "full_attention"]}),
    ("qwen3_5", {"text_config": TINY | {"layer_types": ["linear_attention", "full_attention"]}}),
    ("lfm2", {"layer_types": ["conv", "full_attention"]}),
]
TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
TEXTS = ["The same long beginning, and then one.", "The same long beginning, and another end"]


def byte_tokenizer(template=TURNS, merges=()):
    letters = {x: n for n, x in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    letters |= {a + b: len(letters) + n for n, (a, b) in enumerate(merges)}
    inner = Tokenizer(models.BPE(letters, list(merges)))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    inner.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<e>", chat_template=template)


def tiny(family="llama", changes=None, template=TURNS, **settings):
    """Saves one, and returns it with the settings that load it."""
    torch.manual_seed(0)
    options = changes if "text_config" in (changes or {}) else TINY | (changes or {})
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **options)).eval()
    model.generation_config.repetition_penalty = 5.0  # which must not be applied
    model.save_pretrained("tiny")
    byte_tokenizer(template).save_pretrained("tiny")
    defaults = {"device_map": "cpu", "precision": "float32", "max_tokens": 12}
    return model, LLMSettings(model="tiny", **defaults | settings)


@torch.no_grad()
def plainly(model, tokens):
    output = model(torch.tensor([tokens]), output_hidden_states=True, use_cache=False)
    return output.hidden_states[-1][0, -1], output.logits[0]


def greedy(model, tokens, n_tokens):
    written = []
    while len(written) < n_tokens and 256 not in written:
        written.append(int(plainly(model, tokens + written)[1][-1].argmax()))
    return written


@pytest.mark.parametrize(("family", "changes"), [*BRANCHING.items(), *OTHERS])
def test_each_family_writes_and_reads_as_a_plain_pass_does(family, changes):
    is_branching = (family, changes) in BRANCHING.items()
    windowless = {"sliding_window": None} if is_branching else {}
    model, settings = tiny(family, windowless | changes, temperature=0)
    llm, reader = LocalLLM(settings), Reader(settings)
    tokenizer = reader.tokenizer
    assert (llm.plan.branches, llm.context()) == (is_branching, 512)
    replies = dict(llm.complete([Request("s", text, 0) for text in TEXTS]))
    states, answers = reader.embed_and_answer(TEXTS, "AB")
    ids = [sorted({tokenizer.encode(s + word)[0] for s in ("", " ")}) for word in "AB"]
    for n, text in enumerate(TEXTS):
        written = greedy(model, tokenizer.encode(chat_text(tokenizer, "s", text)), 12)
        assert replies[n].text == tokenizer.decode(written, skip_special_tokens=True)
        tokens = tokenizer.encode(text)
        state, logits = plainly(model, tokens)
        np.testing.assert_allclose(states[n], state, atol=2e-3)
        expected = logits[-1][torch.tensor(ids)].logsumexp(1).log_softmax(0)
        np.testing.assert_allclose(answers[n], expected, atol=2e-3)
        expected = logits.log_softmax(1)[range(len(tokens) - 1), tokens[1:]]
        np.testing.assert_allclose(reader.token_log_probabilities(text), expected, atol=2e-3)
    expected = [tokenizer.decode(greedy(model, tokenizer.encode(text), 2)) for text in TEXTS]
    assert reader.continue_greedily(TEXTS, 2) == expected


def test_both_decoders_follow_a_guide_alike(monkeypatch):
    seen = []

    def guide(text):
        seen.append("redo_line" if len(text) == 5 and text[0] < "u" else "continue")
        return seen[-1] if text.isascii() and text.isalpha() else "redo_token"

    _, settings = tiny(temperature=1.5)
    requests = [Request("s", "p", seed, guide=guide) for seed in range(4)]
    branched = dict(LocalLLM(settings).complete(requests))
    monkeypatch.setattr(planning, "BRANCHING_FAMILIES", ())
    assert dict(LocalLLM(settings).complete(requests)) == branched
    assert "redo_line" in seen


@pytest.mark.parametrize(
    "for_system", ["{{ raise_exception('System role not supported') }}", "{# dropped #}"]
)
def test_a_template_without_a_system_role_gets_it_in_the_prompt(for_system):
    template = TURNS.replace("{{ m.role }}: {{ m.content }}\n", "{% if m.role == 'user' %}")
    template = template.replace("{% endfor", "{{ m.content }}{% else %}X{% endif %}{% endfor")
    tokenizer = byte_tokenizer(template.replace("X", for_system))
    assert chat_text(tokenizer, "Be kind.", "Hello.") == "Be kind.\n\nHello.assistant:"


def test_a_thinking_model_keeps_an_edits_prefill_and_its_cut_thoughts_are_no_code():
    _, settings = tiny(template=TURNS + "<think>", temperature=0)
    edit = Request("s", "p", 0, "def model(", needs_prefill=True)
    llm = LocalLLM(settings)
    replies = dict(llm.complete([edit, Request("s", "p", 0, "def model(")]))
    assert replies[0].text.startswith("def model(")
    assert replies[0].prompt_tokens - replies[1].prompt_tokens == len("\n</think>\n\ndef model(")
    assert (replies[1].text, replies[1].truncated, bool(replies[1].reasoning)) == ("", True, True)


@pytest.mark.parametrize("merges", [[], [(":", "Ċ")]])
def test_a_line_end_that_belongs_to_the_prefills_last_token_is_read_with_it(merges):
    model, settings = tiny(temperature=0, max_tokens=3)
    (tokenizer := byte_tokenizer(merges=merges)).save_pretrained("tiny")
    request = Request("s", "p", 0, "# Use x:", certain="\n")
    [(_, reply)] = LocalLLM(settings).complete([request])
    begun = "# Use x:\n" if merges else "# Use x:"
    written = greedy(model, tokenizer.encode(chat_text(tokenizer, "s", "p") + begun), 3)
    assert reply.text == begun + tokenizer.decode(written)


def test_nothing_is_written_past_the_context():
    _, settings = tiny(context=40, temperature=0)
    replies = dict(LocalLLM(settings).complete([Request("s", "p" * n, 0) for n in (10, 40)]))
    assert (replies[0].prompt_tokens + replies[0].reply_tokens, replies[0].truncated) == (40, True)
    assert "`context`" in replies[1].error


@pytest.mark.parametrize(
    ("family", "changes"),
    [("bert", {}), ("t5", {}), ("vit", {}), ("llama", {"architectures": ["ForClassification"]})],
)
def test_what_is_no_causal_model_is_refused_by_its_config_alone(family, changes):
    AutoConfig.for_model(family, **changes).save_pretrained("config")
    with pytest.raises(LLMUnavailable, match="does not continue a text"):
        LocalLLM(LLMSettings(model="config")).context()


def test_a_model_without_its_head_is_not_given_a_random_one():
    model, settings = tiny()
    model.model.save_pretrained("tiny")
    with pytest.raises(LLMUnavailable, match="lack weights, such as lm_head"):
        LocalLLM(settings).count_tokens("")


def test_a_model_that_will_not_fit_says_so_before_its_weights_are_sought(monkeypatch):
    AutoConfig.for_model("llama").save_pretrained("config")  # 6.74 billion parameters
    settings = LLMSettings(model="config", device_map="cpu", precision="float32")
    memory = SimpleNamespace(available=10e9, total=16e9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(LLMUnavailable, match=r"31.0 GB.*has 16.0.*`precision: bfloat16`"):
        LocalLLM(settings).count_tokens("")
    halved = plan_for(settings.changed(precision="bfloat16"))
    assert "only 10.0 GB is free" in memory_warning(halved)
    memory.available = memory.total = 32e9
    assert memory_warning(halved) is None


@pytest.mark.parametrize(
    ("device", "is_new", "precision"),
    [
        ("mps", True, "bfloat16"),
        ("mps", False, "float16"),
        ("cuda", True, "bfloat16"),
        ("cuda", False, "float16"),
    ],
)
def test_accelerators_get_half_precision(monkeypatch, device, is_new, precision):
    AutoConfig.for_model("llama", **TINY).save_pretrained("config")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: device == "mps")
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda *_: is_new)
    monkeypatch.setattr(planning, "best_device", lambda: torch.device(device))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: is_new)
    plan = plan_for(LLMSettings(model="config"))
    assert (plan.device.type, plan.precision) == (device, precision)


def test_an_overflow_in_half_precision_is_named():
    model, settings = tiny(precision="float16")
    assert dict(LocalLLM(settings).complete([Request("s", "p", 0)]))[0].reply_tokens
    model.model.layers[0].mlp.down_proj.weight.data *= 2e4
    model.save_pretrained("tiny")
    with pytest.raises(LLMUnavailable, match="overflows in float16"):
        list(LocalLLM(settings).complete([Request("s", "p", 0)]))


@pytest.mark.parametrize(("family", "changes"), [("llama", {}), ("mistral", WINDOW)])
def test_a_model_whose_embedding_is_offloaded_writes_the_same(monkeypatch, family, changes):
    _, settings = tiny(family, changes)
    requests = [Request("s", "p", 0)]
    expected = dict(LocalLLM(settings).complete(requests))
    load = AutoModelForCausalLM.from_pretrained
    places = dict.fromkeys(["model.layers", "model.norm", "model.rotary_emb", "lm_head"], "cpu")
    spilt = {"device_map": places | {"model.embed_tokens": "disk"}, "offload_folder": "spill"}
    monkeypatch.setattr(
        AutoModelForCausalLM, "from_pretrained", lambda name, **x: load(name, **x | spilt)
    )
    llm = LocalLLM(settings)
    assert dict(llm.complete(requests)) == expected
    assert llm._loaded.model.device.type == "meta"


def test_a_server_that_is_not_used_is_mentioned(capsys):
    _, settings = tiny(backend="local", base_url="http://127.0.0.1:1/v1")
    plan_for(settings)
    assert "To use its `base_url`" in capsys.readouterr().err
    with pytest.raises(LLMUnavailable, match="To use its `base_url`"):
        plan_for(settings.changed(model="./missing"))


def test_a_reader_is_exact_on_a_processor_with_bfloat16(monkeypatch):
    monkeypatch.setattr(planning, "has_fast_bfloat16", lambda _: True)
    model, settings = tiny(precision="auto")
    reader = Reader(settings)
    expected = [plainly(model, reader.tokenizer.encode(text))[0] for text in TEXTS]
    np.testing.assert_allclose(reader.embed(TEXTS), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("device", "asked", "free", "total", "precision"),
    [
        ("cpu", "auto", 20, 32, "float32"),
        ("cpu", "auto", 20, 24, "bfloat16"),
        ("cpu", "bfloat16", 60, 64, "bfloat16"),
        ("cuda", "auto", 40, 40, "float32"),
        ("cuda", "auto", 24, 24, "bfloat16"),
    ],
)
def test_reading_in_half_precision_is_a_last_resort_and_is_said(
    monkeypatch, capsys, device, asked, free, total, precision
):
    AutoConfig.for_model("llama").save_pretrained("config")  # 31 GB in float32
    memory = SimpleNamespace(available=free * 1e9, total=total * 1e9)
    monkeypatch.setattr(planning, "has_fast_bfloat16", lambda _: True)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (memory.available, memory.total))
    plan = plan_for_reading(LLMSettings(model="config", device_map=device, precision=asked))
    assert plan.precision == precision
    assert ("is read in" in capsys.readouterr().err) == (precision != "float32")
