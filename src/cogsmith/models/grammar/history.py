"""What a model can carry from one trial to the next for any term to use, and who sets it."""

from dataclasses import dataclass, field, replace

from cogsmith.models.grammar.columns import Column
from cogsmith.models.grammar.words import Outlet
from cogsmith.models.library.parts import CARRY, Part
from cogsmith.models.library.switchboard import plain_part

_RECENT_RATE = 0.3


@dataclass
class Helpers:
    """Each method returns a variable, and notes the bookkeeping that sets it."""

    taken: set[str]  # by the library's mechanisms
    parts: dict[str, Part] = field(default_factory=dict)

    def carried(self, name: str, start: str, update: str = "", when: str = "") -> str:
        """In `update`, {} is the variable."""
        name += "_" * (name in self.taken)
        code = {"setup": f"{name} = {start}"}
        if update:
            line = update.format(name)
            code[CARRY] = f"if {when}:\n    {line}" if when else line
        self.parts.setdefault(name, plain_part(f"({name})", 0, code))
        return name

    def worked_out(self, name: str, code: str, outlet: Outlet) -> str:
        """In each trial, before this outlet's terms."""
        if outlet.stage or outlet.rating:
            name += f"_for_{outlet.step}"
        name += "_" * (name in self.taken)
        lines = {"expect" if outlet.rating else "value": f"{name} = {code}"}
        self.parts.setdefault(name, plain_part(f"({name})", outlet.stage, lines, outlet.rating))
        return name

    def previous(self, column: Column) -> Column:
        """A block begins with no category, and with a number's mean."""
        start = "-1" if column.levels else repr(float(column.mean))
        name = f"previous_{column.name}"
        variable = self.carried(name, start, f"{{}} = {column.code}", column.when)
        when = f"{variable} >= 0" if column.levels else ""
        return replace(column, name=name, code=variable, known_at=0, when=when)

    def recent(self, column: Column) -> str:
        update = f"{{0}} += {_RECENT_RATE} * ({column.code} - {{0}})"
        return self.carried(f"usual_{column.name}", repr(float(column.mean)), update, column.when)

    def surprise(self, column: Column) -> str:
        """Its line comes before that of `recent`, which it reads."""
        update = f"{{}} = abs({column.code} - {self.recent(column)})"
        variable = self.carried(f"surprise_at_{column.name}", "0.0", update, column.when)
        self.parts = {variable: self.parts[variable]} | self.parts
        return variable

    def highest(self, column: Column) -> str:
        update = f"{{0}} = max({{0}}, {column.code})"
        return self.carried(f"highest_{column.name}", "-np.inf", update, column.when)

    def trial(self) -> str:
        return self.carried("trials_done", "0", "{} += 1")
