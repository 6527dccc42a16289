"""Every term that a vocabulary can make, with the numbers that screening it needs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cogsmith.models.grammar.memories import SHARED_ERROR
from cogsmith.models.grammar.probes import Asked
from cogsmith.models.grammar.recipes import Recipe, memories_for
from cogsmith.models.grammar.vocabulary import Vocabulary
from cogsmith.models.grammar.words import Address, Context, Outlet, Phrase
from cogsmith.models.library.inputs import digits_for
from cogsmith.tasks.layout import Floats

_UNCENTRED = ("one", "win", "loss", "sign", "gain", "record")
_PLAIN_CONTEXTS = 4  # that an address with many cells is tried in
_SAME = 0.9995  # the cosine of two phrases' values

Measure = Callable[[Sequence[Asked]], list[Floats]]
Placed = tuple[Phrase, int]  # with the place of its values among the tables


@dataclass(frozen=True)
class Group:
    """Terms that differ only in their signal. `job` is as `engine/jobs/terms.py` takes it."""

    recipes: list[Recipe]
    job: dict[str, Any]


@dataclass
class Stock:
    tables: list[Floats] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    gates: list[list[Placed]] = field(default_factory=list)  # for each outlet
    late_gates: list[list[Placed]] = field(default_factory=list)

    def place(self, values: Floats) -> int:
        self.tables.append(values)
        return len(self.tables) - 1


def stock_of(vocabulary: Vocabulary, measure: Measure) -> Stock:
    asked = list(dict.fromkeys(x for i, y in enumerate(vocabulary.outlets) for x in _asked(i, y)))
    values = dict(zip(asked, measure(asked), strict=True))
    stock = Stock()
    for index, outlet in enumerate(vocabulary.outlets):
        _Stocker(stock, index, outlet, values).run()
    return stock


def _asked(index: int, outlet: Outlet) -> Iterator[Asked]:
    for phrase in (*outlet.by_option, *outlet.inputs, *outlet.gates):
        yield Asked(index, False, phrase.code, phrase.when)
    for phrase in (*outlet.late_gates, *outlet.signals, *outlet.lean_signals):
        yield Asked(index, True, phrase.code, phrase.when)
    yield from (Asked(index, False, key) for context in outlet.contexts for key in context.keys)
    for address in outlet.addresses:
        yield from _of_address(index, address).values()


def _of_address(index: int, address: Address) -> dict[str, Asked]:
    read = {"cells": address.cells, "features": address.features, "cues": address.cues}
    written = {"at": address.at, "share": address.share.replace("/ reach)", f"/ {address.reach})")}
    return {name: Asked(index, False, code) for name, code in read.items() if code} | {
        name: Asked(index, True, code, address.when) for name, code in written.items() if code
    }


@dataclass
class _Stocker:
    """For one outlet."""

    stock: Stock
    index: int
    outlet: Outlet
    values: dict[Asked, Floats]
    places: dict[Asked, int] = field(default_factory=dict)

    def run(self) -> None:
        outlet, stock = self.outlet, self.stock
        gates = self._usable(outlet.gates, False)
        stock.gates.append(gates)
        stock.late_gates.append(self._usable(outlet.late_gates, True, gates))
        self._add_plain(self._usable(outlet.by_option, False), False)
        if outlet.direction:
            self._add_plain([*gates, *self._usable(outlet.inputs, False, gates)], True)
        signals = self._usable(outlet.signals, True, is_signal=True)
        of_one_number = self._usable(outlet.lean_signals, True, signals, is_signal=True)
        contexts = [x for x in outlet.contexts if all(np.ptp(self._key(key)) for key in x.keys)]
        for address in outlet.addresses:
            is_wide = address.share and address.kind != "every"
            for number, context in enumerate(contexts):
                is_new = address.is_idea or context.is_idea
                if is_new or not is_wide or number < (1 if address.reach else _PLAIN_CONTEXTS):
                    more = of_one_number if address.kind == "lean" and not number else []
                    self._add_remembered(address, context, [*signals, *more])

    def _key(self, code: str) -> Floats:
        return self.values[Asked(self.index, False, code)]

    def _placed(self, asked: Asked) -> int:
        if asked not in self.places:
            self.places[asked] = self.stock.place(self.values[asked])
        return self.places[asked]

    def _usable(
        self,
        phrases: Sequence[Phrase],
        is_late: bool,
        others: Sequence[Placed] = (),
        is_signal: bool = False,
    ) -> list[Placed]:
        """Centred, and without those that never change or that repeat another."""
        directions = [_direction(self.stock.tables[place]) for _, place in others]
        found = []
        for phrase in phrases:
            values = self.values[Asked(self.index, is_late, phrase.code, phrase.when)]
            known = values[~np.isnan(values)]
            is_event = phrase.kind in ("one", "record")
            if not (len(known) and np.isfinite(known).all() and (is_event or np.ptp(known))):
                continue
            if values.ndim == 1 and not (phrase.is_flag or phrase.kind in _UNCENTRED):
                phrase = _centred(phrase, known, is_signal)
                values = values - phrase.centre
            values = values if is_signal else np.nan_to_num(values)
            direction = _direction(values)
            if direction.any() and all(abs(direction @ x) < _SAME for x in directions):
                directions.append(direction)
                found.append((phrase, self.stock.place(values)))
        return found

    def _add_plain(self, phrases: Sequence[Placed], is_lean: bool) -> None:
        recipes = [Recipe(self.index, phrase, is_lean) for phrase, _ in phrases]
        self._add(recipes, {"signals": [place for _, place in phrases], "rates": [0]})

    def _add_remembered(self, address: Address, context: Context, signals: list[Placed]) -> None:
        asked = _of_address(self.index, address)
        shares = self.values[asked["share"]] if address.share else np.ones((1, 1))
        shares = shares[~np.isnan(shares).any(axis=1)]
        if not len(shares):
            return
        is_binary = bool(np.isin(shares, (0, 1)).all())
        keys = [self._placed(Asked(self.index, False, key)) for key in context.keys]
        where = {
            "address": {
                "shape": address.shape,
                "tables": {k: self._placed(x) for k, x in asked.items()},
            },
            "context": list(zip(keys, context.sizes, strict=True)),
        }
        places = dict(signals)
        for memory, suited in memories_for(address, list(places), is_binary):
            top = 1.0
            if memory == SHARED_ERROR:
                top = min(1, float(f"{1 / max(1e-9, np.square(shares).sum(axis=1).max()):.2g}"))
            is_lean = address.kind == "lean"
            recipe = Recipe(
                self.index, Phrase("", "", ""), is_lean, memory, address, context, None, top
            )
            rates = [top * rate for rate in memory.rates] if memory.has_rate else [1]
            job = {"signals": [places[x] for x in suited], "rates": rates, "rule": memory.rule}
            self._add([replace(recipe, signal=x) for x in suited], job | where)

    def _add(self, recipes: list[Recipe], job: dict[str, Any]) -> None:
        if recipes:
            direction = self.outlet.direction if recipes[0].is_lean else ()
            self.stock.groups.append(
                Group(recipes, job | {"outlet": self.index, "direction": direction})
            )


def _direction(values: Floats) -> Floats:
    """For each option, only the differences between them count."""
    flat = np.nan_to_num(values - (values.mean(axis=1, keepdims=True) if values.ndim > 1 else 0))
    return np.asarray(flat.ravel().astype(float) / (np.linalg.norm(flat.astype(float)) + 1e-12))


def _centred(phrase: Phrase, known: Floats, is_signal: bool) -> Phrase:
    """A signed number has its own zero."""
    if known.min() < 0 < known.max() and abs(known.mean()) < known.std():
        return phrase
    is_binary = is_signal and len(np.unique(known)) == 2
    middle = (known.min() + known.max()) / 2 if is_binary else known.mean(dtype=float)
    centre = float(f"{middle:.{digits_for(known)}g}")
    code = f"({phrase.code}) {'-' if centre > 0 else '+'} {abs(centre):.12g}"
    return replace(phrase, code=code, centre=centre)
