"""`gctutor grade`: from what was handed in to the table and the feedback. This executes the students' code."""

import os
import signal
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from gctutor.core.errors import GCTutorError
from gctutor.core.progress import as_completed
from gctutor.course import execution, marks, roster, submissions
from gctutor.course.gradebook import Gradebook, Result


def grade(
    source: Path,
    output: Path,
    *,
    seconds: float,
    jobs: int,
    roster_file: Path | None,
    key_file: Path | None,
    lessons: Collection[int],
) -> None:
    """The table is saved after each notebook, so that an interruption loses nothing."""
    if os.path.lexists(output):
        raise GCTutorError(f"{output} already exists. Choose another name with --output.")
    if not output.parent.is_dir():
        raise GCTutorError(f"There is no folder {output.parent} for the table.")
    members = roster.read(roster_file) if roster_file else []
    key = marks.load_key(key_file) if key_file else {}
    private = [path.resolve() for path in (roster_file, key_file) if path]
    with TemporaryDirectory() as scratch:
        files = submissions.unpack(source, Path(scratch), private)
        for file in files:
            if file.problem:
                print(f"Not graded: {file.name!r}, since {file.problem}.")
        notebooks = {i: file for i, file in enumerate(files) if not file.problem}
        if not notebooks:
            raise GCTutorError(f"There are no notebooks in {source}.")
        results = {i: _unmarked(file, members) for i, file in enumerate(files) if file.needs_row}

        def gradebook() -> Gradebook:
            return Gradebook(list(results.values()), members, key, lessons)

        gradebook().write_table(output)
        print(f"Running the code in {len(notebooks)} notebook(s), with your user's rights.", flush=True)
        try:
            with _noting_ctrl_c() as stop, closing(_runs(notebooks, seconds, jobs, stop)) as runs:
                for i, run in runs:
                    result = _marked(files[i].name, run, members, key)
                    if stop.is_set():
                        raise KeyboardInterrupt
                    results[i] = result
                    with suppress(OSError):  # Excel locks a file that it has open. `_save` deals with that
                        gradebook().write_table(output)
                    print(f"{files[i].name!r}: {run.outcome}", flush=True)
        finally:
            book = gradebook()
            saved = _save(book, output)
            _print_summary(book, results.values())
            print(saved)


@contextmanager
def _noting_ctrl_c() -> Iterator[Event]:
    """A simulation in a judge would swallow the interrupt, and return the runs that it had so far."""

    def interrupt(*_: object) -> None:
        stop.set()
        raise KeyboardInterrupt

    stop = Event()
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, before)


def _runs(
    notebooks: dict[int, submissions.File], seconds: float, jobs: int, stop: Event
) -> Generator[tuple[int, execution.Run], None, None]:
    """As they finish. Closing this ends every kernel."""
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = {pool.submit(execution.run, file, seconds, stop): i for i, file in notebooks.items()}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _result(name: str, outcome: str, members: list[roster.Member], typed_id: str = "") -> Result:
    result = Result(name, outcome, roster.match(name, members, typed_id), typed_id)
    if members and not result.match.owner:
        candidates = " or ".join(f"{member.id}'s" for member in result.match.candidates)
        result.notes.append(f"no owner: it may be {candidates}" if candidates else "no owner: it fits nobody")
    return result


def _unmarked(file: submissions.File, members: list[roster.Member]) -> Result:
    result = _result(file.name, f"not graded: {file.problem or 'grading was stopped first'}", members)
    result.is_waiting = not file.problem
    return result


def _marked(name: str, run: execution.Run, members: list[roster.Member], key: marks.Key) -> Result:
    result = _result(name, run.outcome, members, marks.typed_id(run))
    owner = result.match.owner

    def doubt_about(typed_id: str) -> str:
        if members and not owner:
            return "neither the file's name nor the ID in the notebook shows whose work this is"
        if owner and typed_id and not owner.has_id(typed_id):
            doubt = f"the notebook gives the ID {typed_id}, which the roster does not list for {owner.id}"
        elif not members and typed_id != result.typed_id:
            doubt = f"the notebook gives both the IDs {typed_id} and {result.typed_id}"
        else:
            return ""
        if doubt not in result.notes:
            result.notes.append(doubt)
        return doubt

    result.marks = marks.lesson_marks(run) | marks.homework_marks(run, key, doubt_about)
    if not run.sources:  # the file is damaged or empty, which says nothing of what was attempted
        result.marks = {}
    result.errors = run.errors
    return result


def _save(book: Gradebook, output: Path) -> str:
    """Write the feedback and the table, and say where they went."""
    folder = _unused(output.parent, f"{output.stem}-feedback")
    book.write_feedback(folder)
    feedback = f", and feedback in {folder}" if folder.exists() else ""
    try:
        book.write_table(output)
    except OSError:
        other = _unused(output.parent, output.stem, output.suffix)
        book.write_table(other)
        return f"{output} is INCOMPLETE: it could not be replaced, as when Excel has it open.\nWrote {other}{feedback}"
    return f"Wrote {output}{feedback}"


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """The first of stem, stem-2, stem-3 and so on that is free."""
    counters = chain([""], (f"-{n}" for n in count(2)))
    paths = (folder / f"{stem}{counter}{suffix}" for counter in counters)
    return next(path for path in paths if not os.path.lexists(path))


def _print_summary(book: Gradebook, results: Collection[Result]) -> None:
    for result in results:
        if result.is_waiting:
            print(f"Not graded: {result.name!r}, since grading was stopped first.")
    if absent := [row.student for row in book.rows if not row.results]:
        print(f"Handed in nothing: {', '.join(map(repr, absent))}")
    for row in book.rows:
        if row.review:
            print(f"Review {row.label!r}: {row.review!r}")
    if book.has_points and book.lessons:
        print(f"Points are for {book.lesson_names}. To choose others, use --lesson.")
