"""What can be said of options that are described by amounts, chances and delays."""

from cogsmith.models.grammar.words import Phrase
from cogsmith.models.library.inputs import Stage

_MEAN = "(chances * amounts).sum(axis=1)"
_BEST = "np.where(chances > 0, amounts, -np.inf).max(axis=1)"
_WORST = "np.where(chances > 0, amounts, np.inf).min(axis=1)"
_GAPS = "(amounts - (chances * amounts).sum(axis=1, keepdims=True))"
_SD = f"np.sqrt((chances * {_GAPS} ** 2).sum(axis=1))"
_OF_RISK = {
    "best": (_BEST, "best outcome"),
    "worst": (_WORST, "worst outcome"),
    "spread": (_SD, "standard deviation"),
    "upside": (f"(chances * ({_GAPS} > 1e-9)).sum(axis=1)", "chance of beating its own mean"),
    "downside": (f"(chances * ({_GAPS} < -1e-9)).sum(axis=1)", "chance of less than its own mean"),
    "gain_chance": ("(chances * (amounts > 0)).sum(axis=1)", "chance of a gain"),
    "loss_chance": ("(chances * (amounts < 0)).sum(axis=1)", "chance of a loss"),
    "nothing_chance": ("(chances * (amounts == 0)).sum(axis=1)", "chance of nothing"),
    "likeliest": ("chances.max(axis=1)", "chance of its likeliest outcome"),
    "outcomes": ("np.log((1.0 * (chances > 0)).sum(axis=1))", "number of outcomes"),
    "unweighted": (
        "(amounts * (chances > 0)).sum(axis=1) / (1.0 * (chances > 0)).sum(axis=1)",
        "mean outcome, whatever the chances",
    ),
}
_COMPARED = ("mean", "best", "worst", "unweighted", "delay")


def by_option(stage: Stage) -> list[Phrase]:
    found = {"mean": (_MEAN, "expected value")} if "given_amounts" in stage.roles else {}
    found |= _OF_RISK if "risk" in stage.facts else {}
    if delays := stage.roles.get("given_delays"):
        found["delay"] = (delays, "delay")
        found["log_delay"] = (f"np.log1p({delays})", "delay, on a log scale")
    phrases = [
        Phrase(name, code, f"with a higher {words}") for name, (code, words) in found.items()
    ]
    for name in found.keys() & _COMPARED if stage.n_options == 2 else ():
        code, words = found[name]
        ahead = f"np.sign({code} - {code}[::-1])"
        phrases.append(
            Phrase(f"higher_{name}", ahead, f"whose {words} is higher, by however little")
        )
    if "risk" in stage.facts:
        phrases.append(Phrase("sure", "1.0 * (chances.max(axis=1) > 0.9999)", "that is sure"))
        phrases.append(Phrase("may_lose", f"1.0 * ({_WORST} < 0)", "that can lose"))
    if hidden := stage.roles.get("hidden"):
        phrases.append(Phrase("hidden", hidden, "whose chances are hidden"))
    return sorted(phrases, key=lambda phrase: phrase.name)


def gates(stage: Stage) -> list[Phrase]:
    if "given_amounts" not in stage.roles:
        return []
    stakes = "np.log1p((chances * np.abs(amounts)).sum())"
    found = [Phrase("stakes", stakes, "the size of the amounts")]
    if "risk" in stage.facts:
        found += [
            Phrase("risk", f"np.log1p({_SD}.sum())", "the options' spread"),
            Phrase("a_sure_option", "chances.max() > 0.9999", "an option is sure", True),
            Phrase("many_outcomes", "(chances > 0).sum() > 4", "outcomes are many", True),
            Phrase("a_rare_outcome", "(chances * (chances < 0.1)).sum() > 0", "one is rare", True),
            Phrase(
                "one_always_better",
                f"{_WORST}.max() >= {_BEST}.min()",
                "one option's worst is at least another's best",
                True,
            ),
        ]
    if "losses" in stage.facts:
        found += [
            Phrase("no_losses", "amounts.min() >= 0", "nothing can be lost", True),
            Phrase("some_loss", "amounts.min() < 0", "something can be lost", True),
            Phrase("losing", f"{_MEAN}.sum() < 0", "the options lose on average", True),
        ]
    if hidden := stage.roles.get("hidden"):
        found.append(Phrase("ambiguity", f"{hidden}.sum() > 0", "some chances are hidden", True))
    return found
