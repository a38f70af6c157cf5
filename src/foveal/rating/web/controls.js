// Draw the controls from the state: scales, tabs and the overview.

import { $, choice, choicesOf, letter, make, onClick, session, texts, titleOf, typed } from "rating/elements";
import { CANNOT } from "rating/state";

const keysOf = (scores) => scores.map((score, slot) => choice(slot, score)?.[1] ?? "–").join(" ");

// `slot` gives the place among the page's scores that the scale sets now.
export function scale(slot, score) {
  const buttons = choicesOf(slot()).map(([value, key, words]) => {
    const button = make("button", value === CANNOT ? "cannot" : "", make("b", "", key), make("span", "", words));
    Object.assign(button, { value, title: words, dir: "auto", ariaLabel: `${key} ${words}` });
    return onClick(button, () => score(slot(), value), { single: true });
  });
  const group = make("div", "scale", ...buttons);
  group.setAttribute("role", "group");
  return Object.assign(group, { slotNow: slot });
}

export function drawRoom(visit, mode, shown, showPanel) {
  const { item, answers, scores } = visit;
  const stopped = Boolean(answers.closed) || answers.isFinal(item);
  // With a scale under every map, the large one only explains the scores.
  const legend = session.scaleInPanel && mode === "all";
  $("dock").classList.toggle("legend", legend);
  $("dock").inert = legend;
  for (const group of document.querySelectorAll(".scale")) {
    const slot = group.slotNow();
    group.ariaLabel = session.oneAnswer ? session.scales[slot].label : titleOf(slot + 1);
    const panel = session.oneAnswer ? item.panels : slot + 1;
    for (const button of group.children) {
      const ready = shown.includes(panel) || (button.value === CANNOT && visit.missing.includes(panel));
      button.ariaPressed = button.value === String(scores[slot]) && !(legend && $("dock").contains(group));
      button.disabled = stopped || !ready;
    }
  }
  drawTabs(visit, mode, showPanel);
  if ($("diagnosis")) $("diagnosis").textContent = item.diagnosis ?? "…";
  document.body.classList.toggle("diagnosed", item.diagnosis !== "");
  const { comment } = answers.of(item);
  if (typed() !== comment) $("comment").value = comment;
  $("comment").disabled = Boolean(answers.closed || item.withheld);
  $("back").disabled = !visit.neighbor(-1);
  $("undo").disabled = Boolean(answers.closed) || !(answers.undoable.length || (visit.draft && !stopped));
  $("toggle").disabled = !item.panels;
  $("toggle").ariaPressed = visit.hidden;
  const confirming = Boolean(item.final) && !stopped;
  $("next").querySelector("span").textContent = confirming ? texts.confirm : texts.next;
  $("next").classList.toggle("primary", !scores.includes(null));
  const usual = confirming && !scores.includes(null) ? "will_be_final" : answers.isFinal(item) ? "final" : "";
  const typing = document.activeElement === $("comment");
  $("note").textContent = texts[typing ? "typing" : visit.hint || usual] ?? "";
  document.body.classList.toggle("typing", typing);
}

function drawTabs({ item, scores, hidden, chosen }, mode, showPanel) {
  if ($("tabs").children.length !== item.panels + 1) {
    const tab = (_, panel) => onClick(make("button", "", make("span", ""), make("b", "")), () => showPanel(panel));
    $("tabs").replaceChildren(...Array.from({ length: item.panels + 1 }, tab));
  }
  [...$("tabs").children].forEach((tab, panel) => {
    const rated = panel && session.scaleInPanel;
    tab.firstChild.textContent = rated ? letter(panel - 1) : titleOf(panel);
    tab.lastChild.textContent = rated ? (choice(0, scores[panel - 1])?.[1] ?? "") : "";
    tab.hidden = !panel && mode === "pair";
    tab.ariaPressed = panel === (hidden ? 0 : chosen + 1);
  });
}

export function drawOverview(visit, go) {
  const counts = { true: 0, false: 0 };
  const pages = visit.offered.map((item) => {
    const { scores, comment } = visit.answers.of(item);
    const number = `${item.practice ? "(" : ""}${++counts[item.practice]}${item.practice ? ")" : ""}`;
    const given = `${keysOf(scores)}${comment ? " ✎" : ""}`;
    const button = make("button", visit.answers.isDone(item) ? "done" : "", make("b", "", number), make("small", "", given));
    Object.assign(button, { disabled: !visit.canOpen(item), ariaLabel: `${item.practice ? texts.practice : texts.page} ${number}: ${given}` });
    button.ariaCurrent = item === visit.item ? "page" : null;
    return onClick(button, () => go(item), { single: true });
  });
  $("pages").replaceChildren(...pages);
}
