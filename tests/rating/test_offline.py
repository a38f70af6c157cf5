import json
from itertools import permutations

import pytest
from builders import command
from reader_studies import answer, create, exported

from foveal.rating.database import Database
from foveal.rating.keeping import unkept_answers
from foveal.rating.records import Answer


@pytest.fixture
def study(tmp_path):
    return create(tmp_path, "screen", "--cases", 2)


def answers_file(study, scores, *, items_of=0, **changes):
    with Database(study) as database:
        key = database.raters()[0].offline_key
        given = [answer(i, [s]) for i, s in zip(database.items_of(items_of), scores, strict=False)]
        whole = {"format": "foveal-answers", "version": 1, "study": database.design.id, "key": key}
    path = study.parent / "answers.json"
    path.write_text(json.dumps(whole | {"answers": given} | changes))
    return path


@pytest.mark.parametrize(
    ("scores", "changes", "message"),
    [
        ([1, 7], {}, "not an intact answers file"),
        ([1], {"items_of": 1}, "not one of this rater's"),
        ([1], {"key": "0"}, "none of this study's raters"),
        ([1], {"version": 2}, "newer Foveal"),
    ],
)
def test_a_bad_file_is_refused_whole(study, capsys, scores, changes, message):
    assert command("rate", "merge", study, answers_file(study, scores, **changes)) == 2
    assert message in capsys.readouterr().err and exported(study).empty


def test_two_answers_with_one_id_are_refused(study, capsys):
    file = answers_file(study, [1, 2])
    first, second = (one["id"] for one in json.loads(file.read_text())["answers"])
    file.write_text(file.read_text().replace(second, first))
    assert command("rate", "merge", study, file) == 2
    assert "two answers have the id" in capsys.readouterr().err and exported(study).empty


def test_a_file_overrules_another_answer_only_when_told(study, capsys):
    with Database(study) as database:
        database.save(0, Answer(**answer(database.items_of(0)[1], [4])))
    file = answers_file(study, [1, 2])
    assert command("rate", "merge", study, file) == 2
    said = capsys.readouterr().err
    assert "page 2 is only in the log" in said and "--replace" in said
    assert exported(study).rating.tolist() == [1, 4]
    for _ in range(2):
        assert command("rate", "merge", study, file, "--replace") == 0
        assert exported(study).rating.tolist() == [1, 2]
    with Database(study) as database:
        (ousted,) = unkept_answers(database, 0)
    assert (ousted.reason, ousted.answer.scores) == ("replaced", [4])


def test_a_locked_study_takes_a_file_once_it_is_open(study, capsys):
    command("rate", "lock", study)
    assert command("rate", "merge", study, file := answers_file(study, [1])) == 2
    assert "rate lock --undo" in capsys.readouterr().err and exported(study).empty
    command("rate", "lock", study, "--undo")
    assert command("rate", "merge", study, file) == 0 and exported(study).rating.tolist() == [1]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_files_from_two_computers_add_up_in_any_order(tmp_path, order):
    study = create(tmp_path, "compare", "--cases", 1)
    with Database(study) as database:
        (item,) = database.items_of(0)
    office = answer(item, [0, None, None], comment="on the vessels")
    laptop = answer(item, [None, None, 3], comment="sharp")
    evening = answer(item, [None, 1, 3], laptop["id"], comment="sharp edges")
    files = [office], [laptop], [laptop, evening]
    for place in order:
        assert command("rate", "merge", study, answers_file(study, [], answers=files[place])) == 0
    table = exported(study)
    assert table.rating.tolist() == [0, 1, 3]
    assert set(table.comment[0].split(" / ")) == {"on the vessels", "sharp edges"}


def test_merge_names_every_refused_file_and_counts_no_practice(tmp_path, capsys):
    study = create(tmp_path, "compare", "--cases", 1, "--practice", 1, "--methods", "trast,el-gwaa")
    good = answers_file(study, [1, 1])
    good.write_text(good.read_text().replace("[1]", "[1, 2]"))
    bad = [tmp_path / f"bad-{number}.json" for number in range(12)]
    for file in bad:
        file.write_text("{}")
    capsys.readouterr()
    assert command("rate", "merge", study, *bad, good) == 2
    said = capsys.readouterr()
    assert all(file.name in said.err for file in bad) and ": 1 new" in said.out
    assert exported(study).rating.tolist() == [1, 2]


def merged(study, answers, *options):
    return command("rate", "merge", study, answers_file(study, [], answers=answers), *options)


@pytest.fixture
def item(study):
    with Database(study) as database:
        return database.items_of(0)[0]


def test_going_back_to_an_earlier_score_is_a_conflict_too(study, item):
    first = answer(item, [2])
    assert merged(study, [first, answer(item, [4], first["id"])]) == 0
    second = answer(item, [3], first["id"])
    assert merged(study, [first, second, answer(item, [2], second["id"])]) == 2
    with Database(study) as database:
        assert [one.answer.scores for one in unkept_answers(database, 0)] == [[2]]


def test_either_file_can_win_and_then_be_corrected(study, item, capsys):
    office, laptop = answer(item, [1], comment="no"), answer(item, [4], comment="not sharp")
    assert [merged(study, [office]), merged(study, [laptop])] == [0, 2]
    for winner in laptop, office, laptop:
        capsys.readouterr()
        assert merged(study, [winner], "--replace") == 0
        assert "On page 1, the file's answer replaced another" in capsys.readouterr().out
        assert exported(study).rating.tolist() == winner["scores"]
    assert merged(study, [laptop, answer(item, [3], laptop["id"], comment="not sharp")]) == 0
    assert exported(study)[["rating", "comment"]].to_numpy().tolist() == [[3, "no / not sharp"]]
