// Tell the rater where things stand: progress, saving, the end page, and answers that were not kept.

import { $, choice, make, onClick, session, texts, titleOf, worded } from "rating/elements";

const TROUBLE = ["failed", "failed_here", "locked", "revoked"];
// The words for a reason, where they have another name.
const REASONS = { final: "was_final", locked: "was_locked" };
const MOST_NAMED = 5;

// The study's language, or the browser's if the study's texts name none that it knows.
const locale = (() => {
  try {
    return Intl.getCanonicalLocales(session.language);
  } catch {
    return undefined;
  }
})();
const pause = new Intl.NumberFormat(locale, { style: "unit", unit: "day", unitDisplay: "long" }).format(session.washout);

// In the rater's own time zone, to the minute.
function timeOf(moment, round) {
  const parts = { weekday: "long", year: "numeric", month: "long", day: "numeric", hour: "numeric", minute: "2-digit" };
  return new Date(round(Date.parse(moment) / 60000) * 60000).toLocaleString(locale, { ...parts, timeZoneName: "short" });
}

function nameOf({ page, practice, sitting }) {
  const name = `${texts.page} ${page ?? "?"}${practice ? ` (${texts.practice})` : ""}`;
  return sitting && session.sittings > 1 ? `${worded("sitting", { number: sitting, count: session.sittings })} · ${name}` : name;
}

export function drawIntroduction() {
  for (const place of document.querySelectorAll(".introduction")) place.textContent = worded(session.introduction, { pause });
}

export function drawProgress(visit, { status, shelf }, offline) {
  const { item, answers, offered, view } = visit;
  for (const id of ["welcome", "room", "end"]) $(id).hidden = id !== view;
  document.body.dataset.view = view;
  const practice = view === "room" && item.practice;
  const part = offered.filter((other) => other.practice === practice);
  const done = part.filter((other) => answers.isDone(other)).length;
  $("practice").hidden = !practice;
  Object.assign($("progress"), { max: part.length || 1, value: done });
  $("count").textContent = `${view === "room" ? part.indexOf(item) + 1 : done} / ${part.length}`;
  const begun = offered.some((other) => answers.of(other).id);
  $("start").firstChild.textContent = begun ? texts.resume : texts.start;

  const trouble = TROUBLE.includes(status);
  $("alert").textContent = trouble ? [texts[status], waitingPages(answers), shelf.unshelved.size ? texts.only_in_page : ""].join(" ") : "";
  $("alert").hidden = !trouble;
  const unconfirmed = view === "room" && visit.scores === visit.draft;
  const shown = trouble ? "" : unconfirmed ? "not_confirmed" : begun || answers.outbox.length ? status : "";
  $("status").textContent = $("status").title = texts[shown] ?? "";
  $("status").className = shown.startsWith("saved") ? "saved" : shown;
  for (const id of ["download", "file"]) $(id).classList.toggle("primary", !status.startsWith("saved"));
  for (const id of ["download", "file", "send"]) $(id).hidden = !offline;
  if (view === "end") drawEnd(visit, part.length - done, offline);
}

function waitingPages(answers) {
  const items = [...new Set(answers.outbox.map(({ answer }) => answers.byId.get(answer.item)))].filter(Boolean);
  const names = items.slice(0, MOST_NAMED).map((item) => nameOf(answers.placeOf(item)));
  if (items.length > MOST_NAMED) names.push(`+${items.length - MOST_NAMED}`);
  return names.length ? worded("unsaved_pages", { pages: names.join(", ") }) : "";
}

function drawEnd({ answers, offered, items }, open, offline) {
  const { closes, opens } = answers.schedule;
  const more = offered.length < items.length;
  const hasNext = Boolean(opens) || session.sitting < session.sittings;
  const finished = answers.outbox.length ? "saving" : more ? "main_done" : hasNext ? "sitting_done" : "done";
  $("thanks").textContent = answers.closed ? texts[answers.closed] : open ? worded("open_pages", { count: open }) : texts[finished];
  $("rest").hidden = !open || Boolean(answers.closed);
  $("offer").hidden = $("more").hidden = !more || Boolean(open || answers.closed);
  $("review").hidden = !items.length;
  $("undo-last").hidden = !answers.undoable.length || Boolean(answers.closed);

  // A closed study promises nothing.
  const isOver = !open && !answers.closed && finished !== "saving";
  $("corrections").textContent = isOver && closes && !offline ? worded("correct_until", { time: timeOf(closes, Math.floor) }) : "";
  const next = offline ? worded("next_in_file", { pause }) : opens && worded("next_opens", { time: timeOf(opens, Math.ceil) });
  $("later").textContent = (isOver && hasNext && next) || "";
}

// For each answer that was not kept: its page, the reason, what it said, and what counts instead.
export function drawNotices(answers, repeat) {
  const rows = answers.notices.map((notice) => {
    const { answer, current, reason, slots, hasComment } = notice;
    const scoresOf = (one) => slots.map((slot) => wordsFor(slot, one?.scores[slot])).join(" · ");
    const line = (label, ...said) => make("p", "", make("span", "faint", `${label} `), ...said);
    const row = make("li", "", make("b", "", nameOf(notice)), make("p", "", texts[REASONS[reason] ?? reason]));
    row.append(line(texts.your_answer, scoresOf(answer), ...(hasComment ? [make("q", "", answer.comment)] : [])));
    if (slots.length) row.append(line(texts.kept_answer, scoresOf(current)));
    if (!answers.canRepeat(notice)) return row;
    row.append(onClick(make("button", "repeat", texts.keep_mine), () => repeat(notice), { single: true }));
    return row;
  });
  $("notices").replaceChildren(...rows);
}

function wordsFor(slot, score) {
  const words = choice(slot, score)?.[2] ?? "–";
  return session.scaleInPanel ? `${titleOf(slot + 1)}: ${words}` : words;
}
