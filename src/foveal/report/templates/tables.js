// What every report does: sort and copy its tables, enlarge a figure, unfold what a link or the printer needs.
const ownText = (cell) => cell?.firstChild?.textContent.trim() ?? "";

function sortTable(table, heading, column) {
  const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1, body = table.tBodies[0];
  const number = (row) => parseFloat(ownText(row.cells[column]).replace("−", "-").replace(/[<,]/g, ""));
  const byWords = (a, b) => ownText(a.cells[column]).localeCompare(ownText(b.cells[column]), "en", { numeric: true });
  body.append(...[...body.rows].sort((a, b) => isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b) || byWords(a, b))));
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

// As tab-separated text. An apostrophe keeps a spreadsheet from running a cell as a formula.
function copyTable(table, button) {
  const words = (node) => (node.nodeName === "SMALL" ? ` (${node.textContent})` : node.hasChildNodes() ? [...node.childNodes].map(words).join("") : node.textContent || " ");
  const text = (cell) => words(cell).replace(/\s+/g, " ").trim().replace(/^[=+@"-]/, "'$&").replaceAll("−", "-") + "\t".repeat((cell.colSpan ?? 1) - 1);
  const rows = [...table.rows].map((row) => [...row.cells].map(text).join("\t"));
  const caption = button.previousElementSibling, title = table.closest("details")?.querySelector(":scope > summary + .caption") === caption && caption.previousElementSibling;
  if (caption?.matches(".caption")) rows.unshift(...[title, caption].filter(Boolean).map(text).filter(Boolean));
  // The notes and the definitions under a table have its units.
  for (let note = table.parentElement.nextElementSibling; note?.matches(".of-table"); note = note.nextElementSibling) {
    rows.push(...(note.matches("dl") ? [...note.children].map((term) => [...term.children].map(text).join(": ")) : [text(note)]));
  }
  navigator.clipboard.writeText(rows.join("\n")).then(() => (button.textContent = "Copied"), () => (button.textContent = "The browser refused"));
}

for (const table of document.querySelectorAll(".scroll table")) {
  const button = (text, onclick) => Object.assign(document.createElement("button"), { type: "button", textContent: text, onclick });
  if (table.tBodies[0].rows.length > 2) {
    [...[...table.tHead.rows].pop().cells].forEach((heading, column) => {
      if (heading.tagName !== "TH") return;
      const sorter = button("", () => sortTable(table, heading, column));
      sorter.append(...heading.childNodes);
      heading.append(Object.assign(sorter, { className: "sort", title: "Sort by this column" }));
    });
  }
  if (navigator.clipboard) {
    const copier = Object.assign(button("Copy table", () => copyTable(table, copier)), { className: "copy" });
    table.parentElement.before(copier);
  }
}

for (const frame of document.querySelectorAll(".plot > div")) {
  frame.onclick = () => frame.classList.toggle("enlarged");
  frame.onkeydown = (event) => void (event.key === "Enter" && frame.click());
}

function unfoldTarget() {
  const target = document.getElementById(location.hash.slice(1)), own = target?.querySelector(":scope > details");
  if (own && !own.open && target.parentElement.matches("section")) own.open = true;
}
addEventListener("hashchange", unfoldTarget);
unfoldTarget();

let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details:not([open], .screen-only)")];
  for (const part of unfolded) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of unfolded) part.open = false;
  document.body.classList.remove("summary-only");
});
document.getElementById("print-summary")?.addEventListener("click", () => (document.body.classList.add("summary-only"), print()));

// The link of the section that is being read is marked.
const sectionLinks = [...document.querySelectorAll("nav a")];
addEventListener("scroll", () => {
  const current = sectionLinks.findLast((link) => document.getElementById(link.hash.slice(1))?.getBoundingClientRect().top < innerHeight / 3);
  for (const link of sectionLinks) link.ariaCurrent = link === current ? "true" : null;
}, { passive: true });
