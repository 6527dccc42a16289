"""dvc.yaml: written from the registry, or merged into one that its user has edited."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from cogsmith.settings import editable_yaml, yaml_text
from cogsmith.study.stages.registry import STAGES, Stage

PIPELINE = Path("dvc.yaml")
LOCK = Path("dvc.lock")
STAMPS = Path("code.yaml")

HEADER = (
    "# Written by cogsmith. params.yaml says what it runs on, and code.yaml stands for each\n"
    "# stage's code. `cogsmith upgrade` keeps any stages and edits of your own.\n"
)


def pipeline_text() -> str:
    return HEADER + yaml_text({"stages": {name: entry(x) for name, x in STAGES.items()}})


def entry(stage: Stage) -> dict[str, Any]:
    is_matrix = len(stage.each) > 1
    items = {name: f"${{item.{name}}}" if is_matrix else "${item}" for name in stage.each}

    def filled(templates: Iterable[str | Path]) -> list[str]:
        return [fill(template, items) for template in templates]

    function = stage.function.rpartition(".")[2]
    # DVC would delete the replies before the stage could cache them.
    outs = [{out: {"persist": True}} if stage.asks_llm else out for out in filled(stage.writes)]
    outs += [{out: {"cache": False, "persist": True}} for out in filled(stage.keeps)]
    lists = {
        "deps": filled(stage.reads),
        "params": [*filled(stage.settings), {str(STAMPS): [stage.name]}],
        "outs": outs,
        "metrics": filled(stage.metrics),
    }
    body = {
        "cmd": " ".join(["cogsmith stage", function, *stage.given, *items.values()]),
        **{key: _on_one_line(CommentedSeq(values)) for key, values in lists.items() if values},
    }
    over = {name: f"${{{key}}}" for name, key in stage.each.items()}
    if is_matrix:
        return {"matrix": _on_one_line(CommentedMap(over)), **body}
    return {"foreach": next(iter(over.values())), "do": body} if over else body


def merged_pipeline(text: str, known: Collection[str]) -> str:
    """Adds to a user's file what it lacks. A stage that is `known` and missing was taken out."""
    document = editable_yaml(text, PIPELINE)
    stages = document["stages"]
    for name, stage in STAGES.items():
        if name in stages:
            _merge(body_of(stages[name]), body_of(entry(stage)))
        elif name not in known:
            stages[name] = entry(stage)
    return text if document == editable_yaml(text, PIPELINE) else yaml_text(document)


def body_of(stage: Any) -> Any:
    return stage.get("do", stage)


def _merge(theirs: Any, ours: dict[str, Any]) -> None:
    for key in ("deps", "params", "outs", "metrics"):
        for item in ours.get(key, ()):
            if theirs.get(key) is None:  # at the end, it would follow the next stage's comment
                theirs.insert(1, key, [])
            items = theirs[key]
            names = [_name(x) for x in items]
            if _name(item) not in names:
                items.append(item)
            elif key == "outs" and isinstance(item, dict):
                name = _name(item)
                index = names.index(name)
                if isinstance(items[index], str):
                    items[index] = item
                else:
                    items[index][name].update(item[name])


def _name(item: Any) -> str:
    """An item is a path or a key, or else maps one to its options."""
    return str(next(iter(item)) if isinstance(item, dict) else item)


def fill(template: str | Path, values: dict[str, str]) -> str:
    text = Path(template).as_posix()
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", value)
    return text


def _on_one_line(collection: Any) -> Any:
    collection.fa.set_flow_style()
    return collection
