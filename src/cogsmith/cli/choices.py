"""Commands on Arithmetic-GPT."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import cogsmith
from cogsmith.cli.shared import Changes, Encoding, sections, show
from cogsmith.errors import CogsmithError

Variant = Annotated[str, Option(help="ecological or uniform, perhaps with _ablated.")]


def pretrain(
    out: Annotated[Path, Argument(help="The .safetensors file to write.")],
    variant: Variant = "ecological",
    profile: Annotated[str, Option(help="Whose recipe to start from.")] = "quick",
    changes: Changes = None,
) -> None:
    """Pretrain Arithmetic-GPT. Sections: equations, network, training."""
    given = sections(changes, "equations", "network", "training")
    show(cogsmith.pretrain(out, variant=variant, profile=profile, **given))


def trace(
    folder: Annotated[Path, Argument(help="For the checkpoints, the measures and the report.")],
    size: Annotated[str, Option(help="laptop, or paper for the 10M network on a GPU.")] = "laptop",
    variant: Variant = "ecological",
    dataset: Annotated[
        list[str] | None, Option(help="Choice rates to probe; by default choices13k.")
    ] = None,
    minutes: Annotated[float, Option(min=0, help="When to pause; run it again to go on.")] = 9,
    changes: Changes = None,
) -> None:
    """Follow one network over its training, in pieces. On a GPU, check it against the CPU first."""
    from cogsmith.papers.arithmetic_gpt import trace as tracing

    given = sections(changes, "equations", "network", "training")
    recipe = tracing.make_recipe(size, variant, tuple(dataset or ["choices13k"]), given)
    show(tracing.trace(folder, recipe, minutes))


def probe(
    checkpoint: Path,
    dataset: Annotated[str, Argument(help="A built-in dataset or a file of choice problems.")],
    layer: Annotated[
        list[int] | None, Option(help="Layers for a second probe to read together.")
    ] = None,
    pairs: Annotated[
        bool, Option("--pairs", help="A second probe that also reads each pair of outcomes.")
    ] = False,
    penalty: Annotated[str, Option(help="ridge or lasso.")] = "ridge",
    folds: int = 10,
    seed: int = 0,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Score a checkpoint's embeddings on choice rates, cross-validated."""
    options: dict[str, Any] = {
        "pairs": pairs,
        "penalty": penalty,
        "folds": folds,
        "seed": seed,
        "encoding": encoding,
    }
    show(cogsmith.probe(checkpoint, dataset, layers=layer or (), **options))


def predict(
    file: Annotated[
        Path | None, Argument(help="Choice problems; or give one with --a and --b.")
    ] = None,
    a: Annotated[str | None, Option("--a", help='Outcomes, such as "100 0".')] = None,
    a_probabilities: Annotated[str, Option(help='Such as "0.5 0.5", or "?" if unknown.')] = "",
    a_delay: float = 0,
    b: Annotated[str | None, Option("--b")] = None,
    b_probabilities: str = "",
    b_delay: float = 0,
    delay_unit: Annotated[str, Option(help="day, week, month or year.")] = "",
    predictor: Annotated[Path | None, Option(help="By default one of outputs/predictors.")] = None,
    as_csv: Annotated[bool, Option("--csv")] = False,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Predict the share of people who choose B, with a 90% interval."""
    import pandas as pd

    from cogsmith.report import tables

    if (a is None, b is None) != (bool(file),) * 2:
        raise CogsmithError("Give either a file, or both --a and --b.")
    row = {
        "a_outcomes": a,
        "a_probabilities": a_probabilities,
        "a_delay": a_delay,
        "delay_unit": delay_unit,
    }
    row |= {"b_outcomes": b, "b_probabilities": b_probabilities, "b_delay": b_delay}
    result = cogsmith.predict(file or pd.DataFrame([row]), predictor, encoding=encoding)
    if as_csv:
        show(tables.as_csv(result).rstrip())
        return
    leading, trailing = ["rate", "low", "high"], ["trained_on", "warning"]
    show(result[[*leading, *result.columns.drop(leading + trailing), *trailing]])
