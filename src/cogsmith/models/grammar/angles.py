"""What terms can make of numbers on a circle, which mean nothing as amounts."""

from collections.abc import Iterator, Sequence
from math import tau

from cogsmith.models.grammar.columns import Column
from cogsmith.models.grammar.history import Helpers
from cogsmith.models.grammar.words import Phrase
from cogsmith.models.library.answers import lies_on
from cogsmith.models.library.inputs import Target
from cogsmith.responses.angles import Angle
from cogsmith.responses.scales import Scale

_WAVES = (1, 2, 3, 4, 6)  # in one turn


def is_on(scale: Scale, column: Column, target: Target) -> bool:
    if not isinstance(scale, Angle) or column.levels:
        return False
    is_own = column.name == scale.name or column.code == target.roles["to_report"]
    return is_own or lies_on(scale, column.values)


def phrases(
    scale: Scale, around: Sequence[Column], target: Target, helpers: Helpers, for_spread: bool
) -> Iterator[Phrase]:
    """Waves around the circle, as categories and cardinal directions give; and pulls towards other
    angles. An SD follows their nearness, where a mean follows their side."""
    if not isinstance(scale, Angle) or "has_target" not in target.facts:
        return
    centre, per_unit = target.roles["to_report"], tau / scale.period
    for count in _WAVES:
        for wave, name, phase in (("sin", "sine", 0.25), ("cos", "cosine", 0)):
            *peaks, last = (f"{(x + phase) * scale.period / count:.3g}" for x in range(count))
            places = f"{', '.join(peaks)} or {last}" if peaks else last
            code = f"np.{wave}({count * per_unit:.6g} * {centre})"
            yield Phrase(f"{name}_{count}", code, f"the target's nearness to {places}")
    wave, name = ("cos", "nearness") if for_spread else ("sin", "pull")
    position = next(x.known_at for x in around if x.name == scale.name)
    seen = [x for x in around if x.known_at < position and x.code != centre and len(x.shape) < 2]
    for column in [*seen, *(helpers.previous(x) for x in around if not x.shape)]:
        code = f"np.{wave}({per_unit:.6g} * ({{}} - {centre}))"
        code = f"np.nansum({code})" if column.shape else code
        words = "the target's nearness to {}" if for_spread else "the lead of {} over the target"
        phrase = column.phrase(f"{name}_of_{{}}", code, words)
        yield phrase if not column.shape else Phrase(phrase.name, phrase.code, phrase.words)
