// Connect the state, the store and the drawing to the rater's keys and clicks.

import { drawOverview, drawRoom, scale } from "rating/controls";
import { $, make, onClick, session, typed } from "rating/elements";
import { drawIntroduction, drawNotices, drawProgress } from "rating/messages";
import { Panels } from "rating/panels";
import { Pictures } from "rating/pictures";
import { InBrowser, OnServer, Saver, Shelf, newId } from "rating/saving";
import { Answers, Visit } from "rating/state";

const AHEAD = 3;
// In milliseconds.
const [TYPING_PAUSE, RETRY_EVERY, CATCH_UP_EVERY] = [1000, 1000, 4000];
const offline = "key" in session;
const storage = () => localStorage;
const shelf = (name) => new Shelf(session, name, storage);
const store = offline ? new InBrowser(session, storage) : new OnServer(session, location.pathname, (...request) => fetch(...request));
const answers = new Answers(session, { newId, told: shelf("told") });
const visit = new Visit(session, answers, { now: () => performance.now(), drafts: shelf("drafts") });
const saver = new Saver(answers, store, shelf("unsent"), draw);
const pictures = new Pictures(store, (item) => item === visit.item && draw());

// Every action of the rater goes through here.
const act = (action) => (...values) => {
  action(...values);
  saver.run();
  draw();
};
const score = act((slot, value) => visit.score(slot, value));
const showPanel = act((panel) => {
  visit.hidden = !panel && visit.item.panels > 0;
  if (panel) visit.choose(panel - 1);
});
const panels = new Panels(pictures, {
  choose: act((map) => visit.choose(map)),
  enlarge: act((panel) => (panels.large ? shrink() : ((panels.large = true), showPanel(panel)))),
  scaleFor: (map) => scale(() => map, (slot, value) => (visit.choose(map, true), score(slot, value))),
  redraw: draw,
});
const openDialog = () => document.querySelector("dialog[open]");

// The maps come back, which an enlarged original had hidden.
function shrink() {
  if (panels.large) [panels.large, visit.hidden] = [false, false];
}

function draw() {
  showNotices();
  if (answers.outdated && !answers.outbox.length && !answers.notices.length) location.reload();
  drawProgress(visit, saver, offline);
  const { item, offered, open } = visit;
  const place = offered.indexOf(item ?? open[0]);
  const later = open.filter((other) => offered.indexOf(other) > place).slice(0, 1);
  pictures.keep([...offered.slice(Math.max(0, place), place + AHEAD + 1), ...later, offered.at(place - 1)]);
  if (visit.view !== "room") return document.body.classList.remove("rail");
  const cutOff = item.withheld && saver.failing.has(item.after);
  const { shown, missing } = panels.draw(item, visit.chosen, visit.hidden, cutOff);
  visit.see(document.hidden || openDialog() ? [] : shown, { missing, cutOff });
  drawRoom(visit, panels.mode, shown, showPanel);
}

// A rater who is typing finishes first, so that no letter is lost.
function showNotices() {
  const { notices } = answers;
  const isWriting = document.activeElement === $("comment") && !answers.closed;
  const listed = notices.map(({ answer }) => answer.id).join();
  if (isWriting || ($("unkept").open && $("unkept").dataset.listed === listed)) return;
  $("unkept").dataset.listed = listed;
  if (!notices.length) return $("unkept").close();
  if (!$("unkept").open) openDialog()?.close();
  const repeat = act((notice) => {
    visit.go(answers.byId.get(notice.answer.item));
    answers.repeat(notice);
    answers.acknowledge(notice);
  });
  drawNotices(answers, repeat);
  $("understood").onclick = act(() => notices.forEach((notice) => answers.acknowledge(notice)));
  ask($("unkept"));
}

function ask(dialog) {
  dialog.showModal();
  document.activeElement.blur(); // a rater in full flow must not choose by accident
}

function commentOn(item) {
  visit.commentOn(item);
  $("which").close();
  draw();
  $("comment").focus();
}

async function download() {
  answers.release();
  await saver.run();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([store.file()], { type: "application/json" }));
  link.download = `answers-${session.key.slice(0, 6)}${session.sittings > 1 ? `-sitting-${session.sitting}` : ""}.json`;
  link.click();
  saver.catchUp();
}

function overview() {
  drawOverview(visit, act((item) => ($("overview").close(), visit.go(item))));
  $("overview").showModal();
  $("pages").querySelector("[aria-current]")?.focus();
}

function adjust() {
  for (const { id, value } of $("sliders").querySelectorAll("input")) $("panels").style.setProperty(`--${id}`, value / 100);
  $("adjust").classList.toggle("primary", [...$("sliders").querySelectorAll("input")].some((input) => input.value !== "100"));
}

const sideways = (step) => () => {
  if (session.scaleInPanel) visit.choose(visit.chosen + step);
  else if (step < 0) visit.back();
  else if (!visit.draft) visit.next(); // only Enter or the button makes an answer final
};
const BUTTONS = {
  start: () => visit.resume(),
  rest: () => visit.go(visit.open.find((item) => !item.practice)),
  more: () => ((visit.wantsOptional = true), visit.go(visit.open.find((item) => item.optional))),
  review: () => visit.back(),
  back: () => visit.back(),
  next: () => visit.next(),
  undo: () => visit.undo(),
  "undo-last": () => visit.undo(),
  toggle: () => (visit.hidden = !visit.hidden && visit.item.panels > 0),
  large: () => (panels.large ? shrink() : (panels.large = true)),
  larger: () => panels.viewer.zoom(1.4),
  smaller: () => panels.viewer.zoom(1 / 1.4),
  real: () => panels.viewer.realSize(),
  adjust: () => ($("adjust").ariaExpanded = !($("sliders").hidden = !$("sliders").hidden)),
  reset: () => ($("sliders").querySelectorAll("input").forEach((input) => (input.value = 100)), adjust()),
  help: () => $("rubric").showModal(),
  all: overview,
  "last-map": () => commentOn(visit.justScored),
  "this-map": () => commentOn(visit.item),
  download,
  file: download,
};
const ANYWHERE = { r: BUTTONS.help, "?": BUTTONS.help, o: overview };
const GOING_BACK = { u: BUTTONS.undo, backspace: BUTTONS.back, pageup: BUTTONS.back };
const KEYS = {
  welcome: { enter: BUTTONS.start },
  end: { ...ANYWHERE, ...GOING_BACK },
  room: {
    ...ANYWHERE,
    ...GOING_BACK,
    enter: BUTTONS.next,
    pagedown: () => visit.draft || visit.next(),
    arrowleft: sideways(-1),
    arrowright: sideways(1),
    h: BUTTONS.toggle,
    f: BUTTONS.large,
    z: BUTTONS.real,
    "+": BUTTONS.larger,
    "=": BUTTONS.larger,
    "-": BUTTONS.smaller,
    escape: () => ($("sliders").hidden ? shrink() : BUTTONS.adjust()),
  },
};
session.scales.forEach(({ choices }, place) => {
  const slot = () => (session.oneAnswer ? place : visit.chosen);
  for (const [value, key] of choices) KEYS.room[key.toLowerCase()] = () => visit.score(slot(), value);
  const { label } = session.scales[place];
  $("dock").append(make("div", "question", ...(label ? [make("h2", "", label)] : []), scale(slot, score)));
});

function onKey(event) {
  const pressed = event.key.toLowerCase();
  // By its place too: French digits need Shift, and a Greek keyboard has no X.
  const placed = /^(?:Digit|Key)(.)$/.exec(event.code)?.[1].toLowerCase();
  const key = pressed in KEYS.room || /^[a-z]$/.test(pressed) ? pressed : placed;
  if (event.target === $("comment")) return ["enter", "escape"].includes(pressed) && !event.isComposing && event.target.blur();
  if (event.repeat || event.altKey || openDialog()?.matches(".question-box")) return;
  if (openDialog()) return key in ANYWHERE && !event.ctrlKey && !event.metaKey && openDialog().close();
  if (key === "enter" && event.target.matches("button:enabled") && event.target.offsetParent) return;
  if (event.target.type === "range" && /^(arrow|page)/.test(pressed)) return;
  const action = KEYS[visit.view][event.ctrlKey || event.metaKey ? key === "z" && !event.shiftKey && "u" : key];
  if (!action) return;
  event.preventDefault();
  act(action)();
}

const REPEATABLE = ["back", "larger", "smaller", "toggle"];
for (const [id, action] of Object.entries(BUTTONS)) onClick($(id), act(action), { single: !REPEATABLE.includes(id) });
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.onclose = draw;
  dialog.querySelector(".close")?.addEventListener("click", () => dialog.close());
}
$("sliders").oninput = adjust;
let typingTimer;
$("comment").oninput = act(() => {
  visit.comment(typed());
  clearTimeout(typingTimer);
  typingTimer = setTimeout(act(() => answers.release()), TYPING_PAUSE);
});
$("comment").onfocus = () => {
  if (visit.commentIsAmbiguous) ($("comment").blur(), ask($("which")));
  draw();
};
// Later, so that the click which ends the typing finds the page as it was.
$("comment").onblur = () => setTimeout(act(() => answers.endTyping()));
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => (draw(), document.hidden || saver.catchUp()));
addEventListener("online", () => saver.catchUp());
addEventListener("storage", () => offline && saver.catchUp());
addEventListener("beforeunload", (event) => {
  const waiting = answers.outbox.length && (answers.closed !== "revoked" || saver.shelf.unshelved.size);
  if (waiting || visit.drafts.unshelved.size || ["not_in_file", "failed_here"].includes(store.resting)) event.preventDefault();
});
setInterval(() => document.hidden || saver.catchUp(), CATCH_UP_EVERY);
setInterval(() => saver.failing.size && !saver.running && saver.catchUp(), RETRY_EVERY);

drawIntroduction();
draw();
saver.run();
