import ast
import gc
import threading
import time

import pytest

from cogsmith.executor import parallel_map
from cogsmith.models import contract
from cogsmith.syntax import parse_code

SOURCE = "def model(task, rate=(0, 1)):\n" + "    value = rate * (1 + task.outcome)\n" * 10


@pytest.fixture
def collector_that_switches_threads():
    def switch(phase, details):
        time.sleep(1e-4)

    thresholds = gc.get_threshold()
    gc.callbacks.append(switch)
    gc.set_threshold(50, 10**6, 10**6)
    yield
    gc.set_threshold(*thresholds)
    gc.callbacks.remove(switch)


def test_models_are_parsed_while_other_threads_parse(collector_that_switches_threads):
    def at_depth(depth):
        return at_depth(depth - 1) if depth else contract.bounds_of(SOURCE)

    done = threading.Event()

    def another_library():
        while not done.wait(1e-4):
            try:
                ast.literal_eval("1")
            except SystemError:  # its own affair
                continue

    other = threading.Thread(target=another_library)
    other.start()
    try:
        assert list(parallel_map(at_depth, range(40), workers=4)) == [{"rate": (0, 1)}] * 40
    finally:
        done.set()
        other.join()


def test_the_collector_runs_again_after_bad_code():
    with pytest.raises(SyntaxError):
        parse_code("def (")
    assert gc.isenabled()
