"""Who is shown to the LLM, who is fitted, and who is kept for the test."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from cogsmith.errors import CogsmithError
from cogsmith.storage import fingerprint
from cogsmith.tasks.people import matching_ids
from cogsmith.tasks.task_file import Splits

SPLITS = ("prompt", "validation", "test")
# By default, when splitting at random.
_MOST_IN_PROMPT = 3
_TEST_SHARE = 0.25


class TooFewPeople(CogsmithError):
    """Not everyone whom `splits` asks for is there. The data may be sound, as a pilot's is."""


def assign_splits(
    ids: Sequence[str],
    splits: Splits,
    left_out: Collection[str] = (),
    strata: Mapping[str, str] | None = None,
    frozen: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """The split of each id that has one. Those in `frozen` keep theirs, and the others fill each
    split up to its size."""
    assigned = {name: split for name, split in (frozen or {}).items() if name in ids}
    for name, split in _listed(splits, ids, left_out).items():
        if assigned.setdefault(name, split) != split:
            raise CogsmithError(
                f"`splits` lists {name} under {split}, but this study has them in {assigned[name]}."
            )
    sizes = _sizes(splits, len(ids), Counter(assigned.values()))
    groups = {name: (strata or {}).get(name, "") for name in ids}
    newcomers = [name for name in ids if name not in assigned]
    if splits.is_random:
        newcomers = _shuffled(newcomers, groups, splits.seed or 0)
    counts = Counter(assigned.values())
    in_group = Counter((split, groups[name]) for name, split in assigned.items())
    for name in newcomers:
        with_room = [split for split in SPLITS if counts[split] < sizes[split]]
        if splits.is_random:  # to the one that has the least of its share of this group
            with_room.sort(key=lambda x: (in_group[x, groups[name]] + 0.5) / sizes[x])
        for split in with_room[:1]:
            assigned[name] = split
            counts[split] += 1
            in_group[split, groups[name]] += 1
    return assigned


def default_splits(n_people: int) -> Splits:
    """Two people are too few to spare one for a test."""
    return Splits(seed=0, validation=1 if n_people <= 2 else None)


def of_whole_people(assigned: Mapping[str, str], owners: Mapping[str, str]) -> dict[str, str]:
    """The split of each person, from those of their sessions."""
    first: dict[str, str] = {}
    for name, split in assigned.items():
        if split != assigned[other := first.setdefault(owners.get(name, name), name)]:
            raise CogsmithError(
                f"{other} is in the {assigned[other]} split and {name} in the {split} split, and "
                "they are one person. Say `splits: {seed: 0}`, which keeps people whole; in a "
                "study, also delete the task's file in splits/. If they are different people, say "
                "`similar_ids: different`."
            )
    return {person: assigned[name] for person, name in first.items()}


def _listed(splits: Splits, ids: Sequence[str], left_out: Collection[str]) -> dict[str, str]:
    """YAML reads 007 as 7, so an id that is not there as written is matched by its number."""
    owners: dict[str, str] = {}
    for split in SPLITS:
        codes = size if isinstance(size := getattr(splits, split), list) else []
        for code, matches in zip(codes, matching_ids(codes, [*ids, *left_out]), strict=True):
            if len(matches) != 1:
                found = f"matches {matches}; quote it" if matches else "is not in the data"
                raise TooFewPeople(f"Participant {code!r} of the {split} split {found}.")
            if owners.setdefault(name := matches[0], split) != split:
                raise CogsmithError(
                    f"Participant {name} is in both the {owners[name]} and the {split} split."
                )
    return {name: split for name, split in owners.items() if name in ids}


def _sizes(splits: Splits, n_people: int, n_placed: Mapping[str, int]) -> dict[str, int]:
    """The rest is the test set or, if `validation` is not given, that."""
    asked = {split: getattr(splits, split) for split in SPLITS}
    if asked["prompt"] is None:
        asked["prompt"] = min(max(1, n_people // 12), _MOST_IN_PROMPT)
    if asked["validation"] is None and asked["test"] is None:
        asked["test"] = _TEST_SHARE
    sizes = {split: n_placed[split] for split, size in asked.items() if isinstance(size, list)}
    for split, size in asked.items():
        if isinstance(size, int | float):
            count = max(1, round(size * n_people)) if isinstance(size, float) else size
            n_left = n_people - sum(sizes.values())
            # Shares that add up to one may round to a person too many.
            count = n_left if isinstance(size, float) and count == n_left + 1 > 1 else count
            if count > n_left:
                raise TooFewPeople(
                    f"The {split} split asks for {count} participants, and {n_left} are left."
                )
            sizes[split] = count
    n_rest = n_people - sum(sizes.values())
    if asked["validation"] is None and not n_rest:
        raise TooFewPeople(f"Of {n_people} participants, none is left for validation.")
    return {split: sizes.get(split, n_rest) for split in SPLITS}


def _shuffled(ids: Sequence[str], groups: Mapping[str, str], seed: int) -> list[str]:
    """With each group spread evenly, so that any stretch has its share of all."""
    drawn = sorted(ids, key=lambda name: fingerprint(seed, name))
    n_in_group = Counter(groups[name] for name in ids)
    n_before = Counter[str]()
    places = {}
    for name in drawn:
        places[name] = (n_before[groups[name]] + 0.5) / n_in_group[groups[name]]
        n_before[groups[name]] += 1
    return sorted(drawn, key=lambda name: places[name])
