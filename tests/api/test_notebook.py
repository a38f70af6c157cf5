import nbformat
from nbclient import NotebookClient
from snippets import ROOT

import foveal


def test_the_example_notebook_runs_and_shows_progress_findings_and_maps(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(ROOT / "examples/audit.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    pages = "".join(data.get("text/html", "") for data in shown)
    assert "<progress" in pages and "Does it look where a clinician would?" in pages
    assert sum("image/png" in data for data in shown) == 1
    findings = foveal.open_results(tmp_path / "audit-results").tables["findings"]
    answers = findings.set_index("question").answer
    assert answers["accuracy"] == answers["anatomy"] == answers["signs"] == "yes"  # the cup decides
