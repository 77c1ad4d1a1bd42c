import pytest

from gctutor import GCTutorError
from gctutor.course import roster
from gctutor.course.roster import Member

NAMES = {
    "cp1250": "Łukasz Wójcik, Małgorzata Dąbrowska, Paweł Żak, Anna Nowak, Michał Woźniak, Józef Król, "
    "Katarzyna Zając, Piotr Kamiński, Agnieszka Szymańska, Jan Kowalski, Grzegorz Jabłoński, Ewa Wiśniewska",
    "cp932": "佐藤 太郎, 鈴木 花子, 高橋 健, 田中 美咲, 伊藤 翔, 渡辺 陽菜, 山本 蓮, 中村 さくら, 小林 大輔, 加藤 愛",
    "cp1252": "Jürgen Müller, Anna Schmidt, Jörg Weiß, Lena Koch, Paul Schäfer, Max Bauer, Eva Krüger, Jan Schröder",
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "r.csv").write_bytes(text.encode(encoding))
    return roster.read(tmp_path / "r.csv")


@pytest.mark.parametrize("code_page", NAMES)
@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_names_keep_their_letters(tmp_path, code_page, encoding):
    names = NAMES[code_page].split(", ")
    text = "id,name\r\n" + "".join(f"s{1000 + i},{name}\r\n" for i, name in enumerate(names))
    assert [member.name for member in read(tmp_path, text, encoding or code_page)] == names


@pytest.mark.parametrize(
    "text",
    [
        "id,name\n007,Zoë B\n",
        "First name;Last name;ID number\r\nZoë;B;007\r\n;;\r\n",
        "Name\tStudent_ID\nZoë B\t 007\n",
        "Student,SIS User ID\n  Points Possible,\nZoë B,007\n",
        'sep=;\nClass list, spring;\n\nid;name\n="007";Zoë\u00a0B\nid;name\nTotal;1\n',
        'OrgDefinedId, Name,End-of-Line Indicator\n#007, "Zoë B",#\n',
        ",Nr albumu,Imię,Nazwisko,\n,'007,Zoë,B,\n",
        "SID,Name,Role\n007,Zoë B,Student,,\n",
        "Name,Student\nZoë B,007\n",
        "id,name\n007.0,Zoe\u0308 B\u200b",
    ],
)
def test_rosters_as_they_are_saved(tmp_path, text):
    assert read(tmp_path, text) == [Member("007", "Zoë B")]


@pytest.mark.parametrize("heading", ["", "SID\n", "Student\n", "Kennung\n", "campusID\n", "Class list\nID\n"])
def test_a_lone_heading_is_no_student(tmp_path, heading):
    assert read(tmp_path, f"{heading}s1\ns2\n") == [Member("s1"), Member("s2")]


def test_a_bare_list_of_logins_keeps_its_first(tmp_path):
    assert read(tmp_path, "david\nastrid\n") == [Member("david"), Member("astrid")]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "SID",
        "a,b\n1,2",
        "id\n7\n007",
        "id,name\n,A",
        "name\nA",
        "id\n2.025E+11",
        "name,id\nB, Zoë,7",
        "s1001,Student\ns1002,Student\ns1003,Student",
    ],
)
def test_a_roster_that_would_lose_someone_is_refused(tmp_path, text):
    with pytest.raises(GCTutorError):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "typed", "owner"),
    [
        ("hw_S12.ipynb", "", "s12"),
        ("s123/01_three_hump_camel.ipynb", "", "s123"),
        ("betaalpha_555_777_hw.ipynb", "", "s12"),
        ("Alpha Beta Gamma_99_assignsubmission_file/hw.ipynb", "", "s123"),
        ("zoe_delta.zip/hw.ipynb", "", None),
        ("zoe_delta.zip/hw.ipynb", "2", "2"),
        ("zoe_delta_002.ipynb", "", "2"),
        ("s12.ipynb", "s123", "s12"),
        ("untitled.ipynb", "s123", "s123"),
        ("s1234.ipynb", "", None),
        ("zaklukasz_8_9_hw.ipynb", "", "2025"),
        ("1.ipynb", "", "1"),
        ("2/homework (1).ipynb", "", "2"),
        ("2_01_three_hump_camel-1.ipynb", "", "2"),
        ("homework (1).ipynb", "", None),
        ("homework (1).ipynb", "2", "2"),
        ("homework-1.ipynb", "s12", "s12"),
        ("week 2/homework_1.ipynb", "", None),
        ("01_three_hump_camel-1.ipynb", "", None),
        ("hw_s12_attempt_2025-01-02-11-01-02_hw.ipynb", "", "s12"),
        ("77-88 - Alpha Beta - Oct 1, 2025 1103 AM/hw.ipynb", "", "s12"),
    ],
)
def test_whose_file_it_is(name, typed, owner):
    names = {"s12": "Alpha Beta", "s123": "Alpha Beta Gamma", "1": "Zoë Delta", "2": "Delta, Zoë", "2025": "Łukasz Żak"}
    found = roster.match(name, [Member(*pair) for pair in names.items()], typed).owner
    assert (found and found.id) == owner
