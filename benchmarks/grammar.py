"""How fast the score test ranks the grammar's terms, on SIMULATED agents and one core."""

import tempfile
from contextlib import chdir

import cogsmith
from benchmarks.measuring import finish, report, timed
from benchmarks.planted_terms import BLOCKS, TRIALS, copies_the_other, planted_task
from cogsmith.fits.people import FitSettings
from cogsmith.models.library.moves import named
from cogsmith.search.evaluator import Evaluator
from cogsmith.search.proposers.grammar import Effort, GrammarSearch
from cogsmith.search.proposers.leads import ScoreTest
from cogsmith.search.proposers.library import library_search
from cogsmith.search.settings import SearchSettings
from cogsmith.search.subject import task_subject
from cogsmith.tasks.task import load_task

SETTINGS = SearchSettings(library=True)


def task_of(n_trials: int):
    return planted_task(
        copies_the_other, 3, "option", "other", 0, -(-n_trials // (BLOCKS * TRIALS))
    )


def terms_a_second(n_trials: int) -> float:
    """From the delta rule's fit, once that is compiled. A term counts once, whatever its rates."""
    subject = task_subject(load_task(task_of(n_trials)))
    evaluator = Evaluator(subject.layout, subject.validation, "evidence", FitSettings(workers=1))
    library = subject.library()
    steps = [
        (named(library, name), None, "") for name in ("delta_rule+perseveration", "delta_rule")
    ]
    first, second = library_search(library, evaluator, SETTINGS).bench.screen(steps)
    vocabulary = subject.vocabulary(library)
    test = ScoreTest(vocabulary, evaluator)
    search = GrammarSearch(test, evaluator, SETTINGS, vocabulary.library, (), Effort())
    search.near_misses(first)
    _, seconds = timed(lambda: search.near_misses(second))
    return search.n_screened / seconds


def seconds_of_search(n_trials: int) -> float:
    path = task_of(n_trials)
    return timed(lambda: cogsmith.discover(path, f"found-{n_trials}"))[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        report("Terms screened a CPU second, on 10,000 trials", terms_a_second(10_000), 2000)
        small, large = seconds_of_search(2500), seconds_of_search(10_000)
    report("A whole search of 10,000 trials, in seconds", large)
    report("  as times that of 2,500", large / small, at_most=4)
    finish()
