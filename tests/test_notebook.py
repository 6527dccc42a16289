"""The worked notebook, in a kernel of its own."""

import re

import nbformat
import pytest
from conftest import ROOT
from nbclient import NotebookClient

EXAMPLES = ROOT / "examples"
PLANTED = """
assert tested["model"][tested["p_new_person"].idxmax()] == "winner"
means = [sum(x.parameters[name] for x in fit.participants) / 8 for name in names]
print(*sorted(means))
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
    means = list(map(float, notebook.cells[-1].outputs[0].text.split()))
    assert means == pytest.approx([0.4, 1.5, 3], rel=0.3)
