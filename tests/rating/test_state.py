"""The page's state alone, without a drawing, a server or a clock. Chromium only runs it."""

import pytest

from foveal.rating.page import WEB

SETUP = """async ([source, rules, items, steps]) => {
    const address = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    const { Answers, Visit } = await import(address);
    let [time, ids] = [0, 0];
    const pages = items.map((item, n) => ({ id: `p${n}`, ...item }));
    const session = { ...rules, unkept: [], items: pages };
    const answers = new Answers(session, { newId: () => `a${ids++}`, told: new Map() });
    const visit = new Visit(session, answers, { now: () => time, drafts: new Map() });
    const look = (wait = 1000) => (visit.see([0, 1, 2, 3]), (time += wait));
    const score = (slot, value) => (look(), visit.score(slot, value));
    visit.resume();
    eval(steps);
    const scores = session.items.map((item) => answers.of(item).scores);
    return { scores, page: session.items.indexOf(visit.item), hint: visit.hint };
}"""
SCREEN = {"scoreTurnsPage": True}, [{"panels": 1}] * 2
COMPARE = {}, [{"panels": 2}]
DECIDE = (
    {"oneAnswer": True},
    [{"panels": 0, "final": True}, {"panels": 1, "final": False, "after": "p0"}],
)
NONE, FIRST = [None, None], "score(0, 1); score(1, 3);"


@pytest.fixture(scope="module")
def after(browser):
    page, source = browser.new_page(), (WEB / "state.js").read_text("utf-8")
    yield lambda study, steps: page.evaluate(SETUP, [source, *study, steps])
    page.close()


@pytest.mark.parametrize(
    ("study", "steps", "scores", "page", "hint"),
    [
        (SCREEN, "score(0, 3); visit.back()", [[3], [None]], 0, ""),
        (
            SCREEN,
            "score(0, 3); visit.back(); score(0, 2); visit.undo()",
            [[3], [None]],
            0,
            "undone",
        ),
        (SCREEN, "score(0, 3); look(40); visit.score(0, 1)", [[3], [None]], 1, "too_soon"),
        (SCREEN, "visit.see([]); time += 999; visit.score(0, 1)", [[None]] * 2, 0, "too_soon"),
        (SCREEN, "look(); visit.hidden = true; visit.score(0, 1)", [[None]] * 2, 0, "hidden"),
        (SCREEN, "score(0, 3); answers.closed = 'locked'; score(0, 1)", [[None]] * 2, 1, ""),
        (SCREEN, "visit.see([0], {missing: [1]}); visit.score(0, 1)", [[None]] * 2, 0, "missing"),
        (
            SCREEN,
            "visit.see([0], {missing: [1]}); visit.score(0, 'cannot-assess')",
            *([["cannot-assess"], [None]], 1, ""),
        ),
        (DECIDE, "visit.see([], {missing: [0]}); visit.next()", [NONE, NONE], -1, ""),
        (COMPARE, "score(visit.chosen, 1); score(visit.chosen, 2)", [[1, 2]], 0, ""),
        (COMPARE, "visit.choose(1); score(visit.chosen, 1); score(1, 2)", [[None, 2]], 0, ""),
        (
            COMPARE,
            "visit.choose(0); score(0, 1); score(visit.chosen, 2)",
            [[1, 2]],
            0,
            "",
        ),
        (DECIDE, f"{FIRST} visit.next(); visit.next()", [[1, 3], NONE], 1, "unfinished"),
        (DECIDE, f"{FIRST} visit.go(); visit.resume(); visit.next()", [[1, 3], NONE], 1, ""),
        (DECIDE, "score(1, 3)", [NONE, NONE], 0, "diagnosis_first"),
        (DECIDE, "score(0, 1); visit.next()", [NONE, NONE], 0, "unfinished"),
        (DECIDE, "score(0, 1); score(1, 3)", [NONE, NONE], 0, ""),
        (DECIDE, "score(0, 1); score(1, 3); visit.next(); visit.undo()", [[1, 3], NONE], 1, ""),
        (
            DECIDE,
            "score(0, 1); score(1, 3); visit.next(); visit.back(); score(0, 0)",
            *([[1, 3], NONE], 0, "final"),
        ),
    ],
)
def test_what_follows_from_a_raters_steps(after, study, steps, scores, page, hint):
    assert after(study, steps) == {"scores": scores, "page": page, "hint": hint}


@pytest.mark.parametrize(
    ("steps", "comment"),
    [
        ("visit.comment('r'); visit.comment('rim')", ""),
        ("visit.comment('rim'); answers.endTyping(); visit.comment('rim, too wide')", "rim"),
        ("visit.comment('rim'); visit.go(); visit.resume(); visit.comment('rim too')", "rim"),
    ],
)
def test_undo_takes_back_only_the_last_typing(after, steps, comment):
    steps += "; visit.undo(); visit.hint = answers.of(visit.item).comment"
    assert after(COMPARE, steps)["hint"] == comment


def test_the_time_on_a_page_outlasts_a_look_at_another(after):
    steps = "look(7000); visit.go(session.items[1]); visit.back(); score(0, 3);"
    assert after(SCREEN, f"{steps} visit.hint = answers.of(session.items[0]).seconds")["hint"] == 8
