import io
import zipfile

import nbformat
import pytest

from gctutor.course import submissions

NOTEBOOK = nbformat.writes(nbformat.v4.new_notebook()).encode()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def unpacked(tmp_path, members, as_zip=True):
    (scratch := tmp_path / "scratch").mkdir()
    if as_zip:
        (tmp_path / "class").write_bytes(zipped(members))
    else:
        zipfile.ZipFile(io.BytesIO(zipped(members))).extractall(tmp_path / "class")
    return {file.name: file for file in submissions.unpack(tmp_path / "class", scratch)}


@pytest.mark.parametrize("as_zip", [True, False])
def test_every_file_is_graded_or_named(tmp_path, as_zip):
    graded = dict.fromkeys(["a.ipynb", "b.IPYNB", "c.ipynb.json", "d.ipynb.txt", "no suffix", "é/e.ipynb"], NOTEBOOK)
    others = {"g.ipynb.pdf": b"%PDF", "h.zip": b"PK", "i.rar": b"Rar!", "j.docx": zipped({"a.xml": ""})}
    inner = zipped({"f.ipynb": NOTEBOOK, "data/f.json": "{}", "__MACOSX/._f.ipynb": "", "__MACOSX/._data": ""})
    files = unpacked(tmp_path, graded | others | {"f.ZIP": inner, ".ipynb_checkpoints/a.ipynb": NOTEBOOK}, as_zip)
    assert {name for name, file in files.items() if not file.problem} == {*graded, "f.ZIP/f.ipynb"}
    assert {name for name, file in files.items() if file.problem and file.needs_row} == set(others)
    rest = {".ipynb_checkpoints", "f.ZIP/__MACOSX", "f.ZIP/data/f.json"}
    assert {name for name, file in files.items() if not file.needs_row} == rest
    assert {name: list(f.companions) for name, f in files.items() if f.companions} == {"f.ZIP/f.ipynb": ["data/f.json"]}


def test_unpacking_keeps_to_its_limits_and_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(submissions, "MOST_BYTES", 10_000)
    monkeypatch.setattr(submissions, "_STUDENT_ZIP", (15_000, 100))
    deep, half = NOTEBOOK, zipped({"a.txt": "0" * 9000})
    for _ in range(5):
        deep = zipped({"z.zip": deep})
    members = {"../out.ipynb": NOTEBOOK, "big.ipynb": "0" * 10_001, "deep.zip": deep}
    members |= {"much.zip": zipped({"1.zip": half, "2.zip": half}), "next.zip": zipped({"a.ipynb": NOTEBOOK})}
    problems = {name: file.problem for name, file in unpacked(tmp_path, members).items()}
    assert "leads out" in problems["../out.ipynb"]
    assert "over" in problems["big.ipynb"]
    assert "4 deep" in problems["deep.zip/z.zip/z.zip/z.zip"]
    assert "too large" in problems["much.zip/2.zip"]
    assert problems["next.zip/a.ipynb"] == ""
    assert sorted(path.name for path in tmp_path.iterdir()) == ["class", "scratch"]


@pytest.mark.parametrize("top", ["", "export/"])
def test_a_platform_s_own_files_are_nobody_s_work(tmp_path, top):
    bookkeeping = ["index.html", "submission_metadata.yml", "grades.csv", "grades-feedback/s3.txt"]
    work = ["s1/a.ipynb", "s2/a.ipynb", "s3/index.html", "s4.pdf", "s5/answers.csv", "homework.html"]
    files = unpacked(tmp_path, {top + name: NOTEBOOK if "ipynb" in name else "text" for name in bookkeeping + work})
    assert {name.removeprefix(top) for name, file in files.items() if file.needs_row} == set(work)
