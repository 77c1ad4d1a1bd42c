"""Reruns a lesson and saves its outputs in the form in which they are kept."""

import os
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import NoSuchKernel
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from gctutor.core.errors import GCTutorError
from gctutor.course import alt_text
from gctutor.course.files import LAB_RECORDS, read_notebook, write_whole

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def refresh(path: Path) -> None:
    """A widget is saved as its still picture alone: a view without a kernel would read "model not found"."""
    notebook = read_notebook(path)
    client = NotebookClient(notebook, timeout=600, record_timing=False, store_widget_state=False, coalesce_streams=True)
    try:
        client.execute(cwd=path.parent, env=os.environ | {"TQDM_DISABLE": "1", "JPY_SESSION_NAME": ""})
    except (CellExecutionError, CellTimeoutError, DeadKernelError, NoSuchKernel) as error:
        raise GCTutorError(f"{path} did not run to its end, and is left as it was. {error}") from error
    for cell in notebook.cells:
        cell.metadata.pop(LAB_RECORDS, None)  # what an author left in a lab
        alt_text.copy_to_outputs(cell)
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(_WIDGET_VIEW, None)
    notebook.metadata = {
        "kernelspec": {"display_name": "Python 3 (ipykernel)", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
    }
    write_whole(path.resolve(), f"{nbformat.writes(notebook)}\n".encode())
