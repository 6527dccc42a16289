"""What a plan is asked."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat, model_validator

from cogsmith.settings import Settings

FEWEST_PEOPLE, MOST_PEOPLE = 3, 2000
BATCH = 256  # simulated people who are fitted together
Design = Literal["between", "within", "covariate"]


def _several(value: Any) -> list[Any]:
    return list(value) if hasattr(value, "__iter__") and not isinstance(value, str) else [value]


def _ascending(values: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set(values)))


def _with_spread(value: Any) -> list[Any]:
    return [*given, 0] if len(given := _several(value)) == 1 else given


def _with_both_ends(value: Any) -> list[Any]:
    return given * 2 if len(given := _several(value)) == 1 else given


_People = Annotated[int, Field(ge=FEWEST_PEOPLE, le=MOST_PEOPLE)]
_Trials = Annotated[int, Field(ge=1, le=5000)]
_Moments = Annotated[tuple[float, NonNegativeFloat], BeforeValidator(_with_spread)]
_Range = Annotated[tuple[float, float], BeforeValidator(_with_both_ends)]


class PlanSettings(Settings):
    people: Annotated[
        tuple[_People, ...],
        Field(min_length=1, max_length=30),
        BeforeValidator(_several),
        AfterValidator(_ascending),
    ]
    trials: Annotated[
        tuple[_Trials, ...],
        Field(max_length=10),
        BeforeValidator(_several),
        AfterValidator(_ascending),
    ] = ()
    effect: dict[str, Annotated[float, Field(ge=-3, le=3)]] = {}
    design: Design = "between"
    retest: float = Field(default=0.5, ge=0, le=0.99)
    parameters: dict[str, _Moments] = {}
    alpha: float = Field(default=0.05, gt=0, lt=0.5)
    power: float = Field(default=0.8, ge=0.5, le=0.99)
    block_length: _Trials | None = None
    vary: dict[str, _Range] = {}
    phases: int = Field(default=1, ge=1, le=50)
    pin: str | None = None
    tries: int = Field(default=40, ge=2, le=5000)
    simulations: int = Field(default=8 * BATCH, ge=4 * BATCH, le=200 * BATCH)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.design == "covariate" and any(abs(x) >= 1 for x in self.effect.values()):
            raise ValueError("a covariate's effect is a correlation, between -1 and 1")
        if falling := [name for name, (low, high) in self.vary.items() if low > high]:
            raise ValueError(f"the range of {falling[0]} must rise")
        if self.phases > 1 and not self.ranges:
            raise ValueError("`phases` goes with a range to `vary`")
        return self

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of the columns whose values are to be chosen."""
        return {name: ends for name, ends in self.vary.items() if ends[0] < ends[1]}

    @property
    def n_batches(self) -> int:
        return -(-self.simulations // BATCH)

    @property
    def n_groups(self) -> int:
        return 2 if self.design == "between" and self.effect else 1

    @property
    def counted(self) -> str:
        """What a number of people is a number of."""
        return "participants" + " in each of two groups" * (self.n_groups > 1)
