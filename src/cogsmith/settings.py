"""The base of everything that is read from YAML: frozen, and strict about unknown keys."""

import io
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Discriminator, ValidationError
from ruamel.yaml import YAML, YAMLError

from cogsmith.errors import CogsmithError

MAX_YAML_BYTES = 256_000
MAX_YAML_DEPTH = 20
MAX_YAML_VALUES = 100_000
SINGLE, LIST, MAPPING = "value", "list", "mapping"  # tags for `by_shape`


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Any, source: object = "settings") -> Self:
        """Validates `values`, listing every problem under the name of their source."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            lines = [f"  {_describe(problem)}" for problem in error.errors()]
            raise CogsmithError("\n".join([f"{source} is not valid:", *lines])) from None

    def changed(self, **changes: Any) -> Self:
        """A validated copy with some fields replaced. Those that were not stated stay so."""
        return self.parse(self.model_dump(exclude_unset=True) | changes)


def as_list(value: Any) -> Any:
    """Where a list is expected, one item may stand without brackets."""
    return value if isinstance(value, list | tuple) else [value]


def by_shape(expected: str, single: str = SINGLE) -> Discriminator:
    """Tells a union which type is meant, so that only that type's objections are reported.
    `single` is the tag for a value that is neither a list nor a mapping."""

    def shape(value: Any) -> str:
        if isinstance(value, dict | BaseModel):
            return MAPPING
        return LIST if isinstance(value, list | tuple) else single

    return Discriminator(shape, custom_error_type="shape", custom_error_message=f"give {expected}")


def _describe(problem: Any) -> str:
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        return f"{place}: there is no such setting"
    message = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], str | int | float):
        message += f" (found {problem['input']!r:.80})"
    return f"{place}: {message}" if place else message


def read_yaml(path: Path, as_text: bool = False) -> Any:
    """Reads YAML 1.2, as DVC does: `no` and `on` are words, and `1e-3` is a number."""
    if not path.is_file():
        raise CogsmithError(f"{path} does not exist.")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise CogsmithError(f"{path} is larger than the limit of {MAX_YAML_BYTES:,} bytes.")
    too_large = CogsmithError(
        f"{path} nests deeper than {MAX_YAML_DEPTH} levels or expands to more than "
        f"{MAX_YAML_VALUES:,} values."
    )
    try:
        document = YAML(typ="base" if as_text else "safe", pure=True).load(path)
    except YAMLError as error:
        raise CogsmithError(f"{path} is not valid YAML: {error}") from None
    except RecursionError:
        raise too_large from None
    # Aliases let a small file stand for a huge one, so count it as it would be expanded.
    pending, n_values = [(document, 0)], 0
    while pending:
        value, depth = pending.pop()
        n_values += 1
        if depth > MAX_YAML_DEPTH or n_values > MAX_YAML_VALUES:
            raise too_large
        if isinstance(value, dict | list):
            children = value.values() if isinstance(value, dict) else value
            pending.extend((child, depth + 1) for child in children)
    return document


def editable_yaml(text: str, source: Path) -> Any:
    """A document whose comments, order and quotes `yaml_text` keeps."""
    yaml = YAML()
    yaml.preserve_quotes = True
    try:
        return yaml.load(text)
    except YAMLError as error:
        raise CogsmithError(f"{source} is not valid YAML: {error}") from None


def yaml_text(document: Any) -> str:
    yaml = YAML()
    yaml.width = 200
    yaml.indent(sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(document, text)
    return text.getvalue()


def profile_path(name: str) -> Path:
    known = {
        path.stem: path for path in sorted(Path(__file__).with_name("profiles").glob("*.yaml"))
    }
    if name not in known:
        raise CogsmithError(f"There is no profile {name!r}; there are {', '.join(known)}.")
    return known[name]


def profile_values(name: str) -> Any:
    return read_yaml(profile_path(name))
