// The study as this rater may see it, and small helpers for the page.

export const $ = (id) => document.getElementById(id);
export const session = JSON.parse($("session").textContent);
export const texts = session.texts;

// Children are nodes or plain text, so nothing from a study is ever read as markup.
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

export const worded = (word, values) => texts[word].replace(/\{(\w+)\}/g, (whole, name) => values[name] ?? whole);
export const choicesOf = (slot) => session.scales[session.oneAnswer ? slot : 0].choices;
export const choice = (slot, score) => choicesOf(slot).find(([value]) => value === score);
export const letter = (map) => String.fromCharCode(65 + map);
export const titleOf = (panel) =>
  !panel ? texts.original : session.scaleInPanel ? `${texts.heatmap} ${letter(panel - 1)}` : texts.heatmap;

// With `single`, the second half of a double click does nothing: it was aimed at whatever was
// there before the first half changed the page.
export function onClick(button, action, { single = false } = {}) {
  button.addEventListener("click", (event) => {
    // After a click with the mouse, Enter should move on, not press the same button again.
    if (event.detail) button.blur();
    if (!single || event.detail < 2) action();
  });
  return button;
}

// Half of a pair of surrogates cannot be sent. Older browsers lack the method that mends it.
export const typed = () => $("comment").value.toWellFormed?.() ?? $("comment").value;
