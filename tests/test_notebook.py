"""The worked notebook, in a kernel of its own."""

import re

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient

EXAMPLES = ROOT / "examples"
PLANTED = """
assert tested["model"][tested["p_new_person"].idxmax()] == "winner"
truths = {"learning_rate": 0.4, "beta": 3, "stickiness": 1.5}
ends = [(truths[x], *person.intervals[x]) for person in fit.participants for x in truths]
assert sum(low < truth < high for truth, low, high in ends) >= 0.75 * len(ends)
"""


@pytest.mark.slow
def test_the_notebook_runs_finds_the_planted_model_and_shows_todays_winner():
    notebook = nbformat.read(EXAMPLES / "worked_example.ipynb", as_version=4)

    def winner():
        [cell] = [cell for cell in notebook.cells if "cogsmith.discover(" in cell.source]
        return "".join(output.text for output in cell.outputs if output.name == "stdout")

    stored = winner()
    notebook.cells.append(nbformat.v4.new_code_cell(PLANTED))
    NotebookClient(notebook, resources={"metadata": {"path": EXAMPLES}}).execute()
    assert (winner(), bool(re.search("Delta rule.*perseveration", stored))) == (stored, True)
