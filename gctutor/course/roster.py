"""Reads a class list, and finds whose each file is."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from gctutor.core.errors import GCTutorError
from gctutor.course import lessons
from gctutor.exercises.students import plain_id

# Headings are compared without case, spaces or accents. Of several IDs, the first in this order names the student.
_NUMBER_HEADINGS = [
    *("Student ID", "Student number", "Student no", "SIS User ID", "OrgDefinedId", "SID", "ID number", "ID"),
    *("Matriculation number", "Roll number", "Roll no", "Registration number", "UID", "PID"),
    *("Matrikelnummer", "Numéro étudiant", "Matricule", "Matrícula", "Matricola", "Nr albumu", "Numer albumu"),
    *("学籍番号", "学号", "학번"),
]
_ACCOUNT_HEADINGS = ["User ID", "Username", "SIS Login ID", "Login", "NetID", "Identifier", "Email", "Email address"]
_ID_HEADINGS = [*_NUMBER_HEADINGS, *_ACCOUNT_HEADINGS]
_NAME_HEADINGS = [
    *(["Full name"], ["Student name"], ["First name", "Last name"], ["First name", "Surname"]),
    *(["Given name", "Family name"], ["Name", "Surname"], ["Vorname", "Nachname"], ["Vorname", "Name"]),
    *(["Prénom", "Nom"], ["Nombre", "Apellidos"], ["Nome", "Cognome"], ["Imię", "Nazwisko"]),
    *(["Name"], ["Student"], ["氏名"], ["姓名"], ["이름"]),
]
_NOT_STUDENTS = re.compile(r"points possible|(grand )?totals?", re.I)  # rows of a gradebook
_LOOKS_LIKE_ID = re.compile(r"[a-z]{0,8}\d{4,}[a-z]?|\S+@\S+", re.I)

# What spreadsheets save as CSV: Unicode, or the code page of the teacher's Windows.
_ENCODINGS = ["utf_16", *(f"cp{page}" for page in [*range(1250, 1258), 932, 949, 950]), "gb18030"]
_MOST_WORDS = 8  # in a name or an ID: enough for the longest double names
_SHORTEST_ID = 4  # characters. Fewer digits, or fewer letters, are often in a file's name by chance
_UNACCENTED = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})  # NFKD leaves these alone
_COPY_COUNTER = r"\s*\(\d{1,3}\)|-Copy\d+"  # as browsers and Jupyter add to a name that is taken
_DATE = r"(?<![\d-])20\d\d([-_.]\d\d?){2,5}(?!\d)|\b[A-Z][a-z]{2,8} \d\d?, 20\d\d( \d{3,4} [AP]M)?"


@dataclass(frozen=True)
class Member:
    id: str
    name: str = ""
    other_ids: tuple[str, ...] = ()

    @property
    def spellings(self) -> set[str]:
        """Each ID, and the part that may stand for it: the login in an address, the number in "Participant 5501"."""
        ids = {self.id, *self.other_ids}
        logins = {text.partition("@")[0] for text in ids}
        numbers = {re.sub(r"^[^\W\d]{5,}\s+(?=\d+$)", "", text) for text in ids}
        return ids | logins | numbers

    def has_id(self, typed: str) -> bool:
        return plain_id(typed).removeprefix("#") in map(plain_id, self.spellings)


def read(path: Path) -> list[Member]:
    headings, rows = _table(path)
    id_columns = _id_columns(headings, rows) or [headings.index("student")]
    name_columns = [column for column in _name_columns(headings) if column not in id_columns]
    members = []
    for row in rows:
        name = " ".join(row[column] for column in name_columns).strip()
        ids = [_clean_id(row[column], path) for column in id_columns if _words(row[column])]
        if ids:
            members.append(Member(ids[0], name, tuple(ids[1:])))
        elif name:
            raise GCTutorError(f"In {path}, {name} has no ID.")
    if not members:
        raise GCTutorError(f"{path} lists no students.")
    counts = Counter(plain_id(member.id) for member in members)
    if repeated := [text for text, count in counts.items() if count > 1]:
        raise GCTutorError(f"{path} lists {', '.join(repeated)} more than once.")
    return members


def _table(path: Path) -> tuple[list[str], list[list[str]]]:
    """The headings, as `_key` gives them, and a row of the same length for each student. Titles are passed over."""
    text = _text(path)
    readings = [_rows(text, delimiter, path) for delimiter in ",;\t|"]
    headed = [rows[i:] for rows in readings for i, row in enumerate(rows) if _is_header(row)]
    if headed:
        header, *rows = max(headed, key=lambda rows: _known_headings(rows[0]))  # of equals, the first
    else:
        header, rows = ["ID"], _bare_list(readings, path)
    headings = [_key(heading) for heading in header]
    rows = [row for row in rows if row != header and not _NOT_STUDENTS.fullmatch(next(filter(None, row)).strip(":"))]
    for row in rows:
        if any(row[len(header) :]):
            cells = " | ".join(row)
            raise GCTutorError(f"In {path}, this row has more cells than there are headings: {cells}.")
    return headings, [row + [""] * (len(header) - len(row)) for row in rows]


def _text(path: Path) -> str:
    content = path.read_bytes()
    try:
        text = content.decode("utf-8-sig")  # charset-normalizer takes some valid UTF-8 for a code page
    except UnicodeError:
        text = str(charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best() or "\0")
    if "\0" in text:
        raise GCTutorError(f'{path} is not text. Save the roster as "CSV UTF-8".')
    return text


def _rows(text: str, delimiter: str, path: Path) -> list[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [[_clean_cell(cell) for cell in row] for row in reader]
    except csv.Error as error:
        raise GCTutorError(f"{path} is not a CSV file: {error}.") from None
    return [row for row in rows if any(row)]


def _clean_cell(cell: str) -> str:
    """Without invisible characters and extra spaces."""
    visible = "".join(character for character in cell if unicodedata.category(character) != "Cf")
    return " ".join(unicodedata.normalize("NFC", visible).split())


def _is_header(row: list[str]) -> bool:
    """In a row with an ID, "Student" is someone's role, and "Sid" their name."""
    keys = set(map(_key, row))
    id_headings = keys & set(map(_key, [*_ID_HEADINGS, "Student"]))
    if id_headings <= {"student", "sid"} and _known_headings(row) == 1:
        return bool(id_headings) and not re.search(r"[\d@]", "".join(row))
    return bool(id_headings)


def _known_headings(row: list[str]) -> int:
    known = {*_ID_HEADINGS, *(heading for group in _NAME_HEADINGS for heading in group)}
    return len(set(map(_key, row)) & set(map(_key, known)))


def _bare_list(readings: list[list[list[str]]], path: Path) -> list[list[str]]:
    """The rows of a file that has no known heading, and so has to be one column of IDs."""
    rows = max(readings, key=lambda rows: sum(map(len, rows)))
    if not rows:
        return []
    if any(any(row[1:]) for row in rows) or _name_columns([_key(rows[0][0])]):
        raise GCTutorError(f'{path} needs a column headed "id". Its first row is: {", ".join(rows[0])}.')
    first, *others = (row[0] for row in rows)
    ends_like_heading = re.search(r"(?i:\b(id|no|number)s?\.?)$|[a-z]ID$", first)
    is_unlike_others = others and not re.search(r"[\d@]", first) and all(re.search(r"[\d@]", text) for text in others)
    return rows[1:] if ends_like_heading or is_unlike_others else rows


def _name_columns(headings: list[str]) -> list[int]:
    for group in _NAME_HEADINGS:
        if all(_key(heading) in headings for heading in group):
            return [headings.index(_key(heading)) for heading in group]
    return []


def _id_columns(headings: list[str], rows: list[list[str]]) -> list[int]:
    """Those with a known heading, and then any other whose values look like IDs and are all different."""
    columns = [headings.index(key) for key in map(_key, _ID_HEADINGS) if key in headings]
    for column in range(len(headings)):
        values = [row[column] for row in rows if row[column]]
        is_unique = len(set(values)) == len(values) > 1
        if column not in columns and is_unique and all(map(_LOOKS_LIKE_ID.fullmatch, values)):
            columns.append(column)
    return columns


def _clean_id(cell: str, path: Path) -> str:
    """Without what platforms and spreadsheets put round it: #7, '7, ="7", 7.0 and 7,000."""
    if re.fullmatch(r"\d([.,]\d+)?E\+\d+", cell, re.I):
        raise GCTutorError(f"In {path}, a spreadsheet has rounded an ID to {cell}. Format that column as text.")
    text = re.sub(r'^="(.*)"$', r"\1", cell).lstrip("#'")
    if number := re.fullmatch(r"(\d+|\d{1,3}(?:[,. ']\d{3})+)([.,]00?)?", text):
        return re.sub(r"\D", "", number[1])
    return text


class Match(NamedTuple):
    """Whose a file may be."""

    candidates: list[Member]
    is_certain: bool
    is_by_path: bool  # and not by the typed ID alone

    @property
    def owner(self) -> Member | None:
        return self.candidates[0] if self.is_certain else None


def match(file_name: str, roster: list[Member], typed_id: str = "") -> Match:
    """By the IDs and names in the file's path, and then by the ID typed in the notebook.

    A short ID, as in "week 3", decides nothing unless it is the whole name of the file or of a folder.
    """
    path = _without_stray_numbers(file_name)
    words = _words(path)
    whole_names = {_id_key(_words(re.sub(r"(\.[a-z]\w*)+$", "", part, flags=re.I))) for part in path.split("/")}
    by_id = _found(words, _id_key, ((member, key) for member in roster for key in _id_keys(member)))
    by_name = _found(words, "".join, ((member, key) for member in roster for key in _name_keys(member)))

    named = {member for member, _ in by_name}
    hinted = {member for member, _ in by_id}
    identified = {member for member, key in by_id if key in whole_names or not _is_short(key)}
    in_path = (named & identified) or (named & hinted) or (named | identified)
    typed = {member for member in in_path or roster if typed_id and member.has_id(typed_id)}
    found = typed or in_path
    candidates = [member for member in roster if member in (found or hinted)]
    return Match(candidates, len(found) == 1, bool(in_path or typed & hinted))


def _without_stray_numbers(file_name: str) -> str:
    """Those of lessons, of copies and of dates, which are nobody's ID."""
    for lesson in lessons.notebooks():
        file_name = re.sub(rf"{lesson.stem}(_new_\d+\.\d+\.\d+)?(-\d\b)?", " ", file_name)
    return re.sub(f"{_COPY_COUNTER}|{_DATE}", " ", file_name)


def _found(
    words: list[str], key_of: Callable[[list[str]], str], keys: Iterable[tuple[Member, str]]
) -> list[tuple[Member, str]]:
    """The keys that a run of the words spells, unless it lies inside a longer match: Ann Lee Park is not Ann Lee."""
    spans = {}
    for start in range(len(words)):
        for stop in range(start + 1, min(start + _MOST_WORDS, len(words)) + 1):
            spans[key_of(words[start:stop])] = set(range(start, stop))
    found = [(member, key) for member, key in keys if key in spans]
    return [(member, key) for member, key in found if not any(spans[key] < spans[other] for _, other in found)]


def _is_short(key: str) -> bool:
    return len(key) < _SHORTEST_ID and (key.isdecimal() or key.isalpha())


def _id_key(words: list[str]) -> str:
    return " ".join(map(plain_id, words))


def _id_keys(member: Member) -> list[str]:
    return [_id_key(_words(text)) for text in member.spellings]


def _name_keys(member: Member) -> list[str]:
    """With the family name first or last."""
    words = _words(member.name)
    return ["".join(words[i:] + words[:i]) for i in range(len(words))]


@lru_cache
def _key(heading: str) -> str:
    return "".join(_words(heading))


def _words(text: str) -> list[str]:
    """In lower case, without accents."""
    decomposed = unicodedata.normalize("NFKD", text.casefold()).translate(_UNACCENTED)
    bare = "".join(character for character in decomposed if not unicodedata.combining(character))
    return re.findall(r"[^\W_]+", bare)
