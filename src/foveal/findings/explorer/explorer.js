// Show the list and the open case for the state in the address. Users' text is only ever set as text.
const PER_PAGE = 24, THUMBNAIL = 220, ORIGINAL = ":original", MOST_CHOICES = 30;
const ADVICE = { use: "recommended", "as-good": "as good as the best", avoid: "avoid" };
const byId = (id) => document.getElementById(id);
const percent = (share) => (share >= 0.995 && share < 1 ? ">99%" : `${Math.round(100 * share)}%`);
const titleOf = (one, file) => `Case ${one.number}${file && `: ${file}`}${DATA.synthetic ? " (synthetic)" : ""}`;
const maskName = (drawing, name) => (drawing.automatic?.includes(name) ? `${name} (automatic)` : name);
let listed = [], listedFor = null;

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function change(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", addressOf({ ...readState(), ...changes }));
  showCases();
}

function methodTitle({ method, kind, same_as, advice }) {
  const remark = kind === "control" ? "control: not from the model" : same_as ? `same as ${same_as}` : ADVICE[advice];
  return remark ? `${method} (${remark})` : method;
}

function setChoices(key, choices, hidden = false) {
  for (const select of document.querySelectorAll(`select[data-key="${CSS.escape(key)}"]`)) {
    if (select.dataset.choices !== JSON.stringify(choices)) select.replaceChildren(...choices.map(([value, text]) => new Option(text, value)));
    select.dataset.choices = JSON.stringify(choices);
    select.parentElement.hidden = hidden;
  }
}

function offeredMethods(state) {
  return modelOf(state).methods.filter((one) => state.extras || !isExtra(one) || one === methodOf(state) || one.method === state.beside);
}

function showControls(state) {
  const model = modelOf(state), own = DATA.cases.filter((one) => one.model === model.name);
  const offer = (key, value) => {
    const values = new Set(own.map(value).filter(Boolean)), useless = values.size < 2 || (key === "predicted" && values.size > MOST_CHOICES);
    const kept = [...new Set([...(useless ? [] : values), state[key]])].filter(Boolean).sort(byText);
    setChoices(key, [["", "All"], ...kept.map((text) => [text, text])], useless && !state[key]);
  };
  for (const key of ["dataset", "group", "predicted"]) offer(key, (one) => one[key]);
  DATA.columns.forEach((name, i) => offer(columnKey(name), (one) => one.columns[i]));
  const sure = own.some((one) => one.confidence !== null), maps = offeredMethods(state).map((one) => [one.method, methodTitle(one)]);
  setChoices("model", DATA.models.map(({ name }) => [name, name]), DATA.models.length < 2);
  setChoices("sort", [...orders(state)].filter(([key]) => sure || !key.endsWith("sure")).map(([key, [title]]) => [key, title]));
  setChoices("map", maps);
  setChoices("beside", [["", "Nothing"], [ORIGINAL, "The original"], ...maps]);
  document.querySelector("[data-for=confidence]").hidden = !sure;
  document.querySelector("[data-for=outcome]").hidden = !own.some((one) => one.label && one.predicted);
  document.querySelector("[data-for=drawn]").hidden = !own.some((one) => one.signs?.length);
  const values = { opacity: 100 * DATA.look.opacity, ...state, model: model.name, map: methodOf(state).method };
  for (const input of document.querySelectorAll("#cases [data-key]")) {
    const value = values[input.dataset.key] ?? "";
    if (input.type === "checkbox") input.checked = Boolean(value);
    else if (input.value !== String(value)) input.value = value;
  }
  return own.length;
}

function layersOf(drawing, method) {
  return method && (drawing.maps.get(method.method) ?? drawing.maps.get(method.same_as));
}

function outcomeOf(one) {
  const judged = one.label && one.predicted;
  return make("span", { className: judged ? (one.mistake ? "wrong" : "right") : "" }, one.predicted, judged ? (one.mistake ? " (wrong)" : " (right)") : "");
}

function showList(state, total) {
  const pages = Math.max(1, Math.ceil(listed.length / PER_PAGE)), page = Math.min(pages, Math.max(1, Math.floor(state.page) || 1));
  const filtered = [...FILTERS, ...DATA.columns.map(columnKey)].some((key) => state[key]), mistakes = listed.filter((one) => one.mistake).length;
  byId("case-count").textContent = `${listed.length} of ${total} cases${mistakes ? `, with ${mistakes} mistake${mistakes > 1 ? "s" : ""}` : ""}. Model: ${modelOf(state).name}. Heatmap: ${methodOf(state).method}.`;
  Object.assign(byId("case-reset"), { hidden: !filtered, href: addressOf({ model: state.model, map: state.map }) });
  byId("page-place").textContent = `Page ${page} of ${pages}`;
  byId("page-place").parentElement.hidden = pages < 2;
  for (const [id, to] of [["page-back", page - 1], ["page-on", page + 1]]) {
    Object.assign(byId(id), { disabled: to < 1 || to > pages, onclick: () => (change({ page: to }), byId("case-count").scrollIntoView()) });
  }
  const shown = listed.slice((page - 1) * PER_PAGE, page * PER_PAGE), method = methodOf(state), stray = strayOf(state);
  const signature = JSON.stringify([method.method, shown.map((one) => one.id)]);
  if (signature !== listedFor) {
    byId("case-list").replaceChildren(...shown.map((one) => {
      const canvas = make("canvas", {}), line = (className, ...parts) => make("span", { className }, ...parts);
      drawingOf(one).then((drawing) => canvas.isConnected && paint(canvas, drawing, layersOf(drawing, method), DATA.look.opacity, THUMBNAIL), showError);
      const numbers = [one.confidence !== null && `${percent(one.confidence)} sure`, stray(one) === null ? "no map" : `strays ${percent(stray(one))}`, one.signs?.length && "drawn signs"];
      return make("li", {}, make("a", {}, canvas,
        line("", one.label ? `Label: ${one.label}` : "No label"), one.predicted && line("", "Model: ", outcomeOf(one)),
        line("faint", numbers.filter(Boolean).join(", ")), line("faint", titleOf(one, one.file.split("/").pop()))));
    }));
  }
  listedFor = signature;
  byId("case-list").querySelectorAll("a").forEach((link, i) => (link.href = addressOf({ ...state, case: shown[i].id })));
}

function showError(error) {
  byId("case-count").textContent = byId("case-name").textContent = error.message;
}

function factsOf(one, state, drawing) {
  const shown = [...new Set([methodOf(state), modelOf(state).methods.find(({ method }) => method === state.beside)])].filter(Boolean);
  const focus = shown.flatMap(({ method }) => {
    const stray = strayOf({ ...state, map: method })(one), of = shown.length > 1 ? `Focus of ${method}` : "Focus";
    return [
      ...drawing.shares.filter(([key]) => key === method).map(([, structure, share]) => [`${of} on the ${maskName(drawing, structure)}`, share !== null && percent(share)]),
      [`${of} outside ${new Map(DATA.areas).get(one.dataset)}`, stray !== null && percent(stray)],
    ];
  });
  return [
    ["Model", one.model], ["Heatmap", shown.map(({ method }) => method).join(", ")], ["Label", one.label], ["Prediction", one.predicted && outcomeOf(one)], ["Confidence", one.confidence !== null && percent(one.confidence)],
    ["The maps explain", one.target !== one.predicted && one.target], ["Data set", DATA.areas.length > 1 && one.dataset], ["Fold", one.fold],
    ...DATA.columns.map((name, i) => [name, one.columns[i]]),
    ...focus,
    ...(drawing.declined ?? []).map(([structure, reason]) => [`No ${structure} marked`, reason]),
  ].filter(([, value]) => value);
}

// `flipped` lists the structures that are not shown as usual: thin ones start hidden, others drawn.
function showOutlineChoices(state, drawing) {
  const flipped = state.flipped?.split("|") ?? [], box = byId("case-outlines"), present = DATA.outlines.filter(([name]) => drawing.masks.has(name));
  const focused = [...box.querySelectorAll("input")].indexOf(document.activeElement);
  const isDrawn = (name) => drawing.thin.includes(name) === flipped.includes(name);
  box.replaceChildren(...present.map(([name, color]) => {
    const onchange = () => change({ flipped: (flipped.includes(name) ? flipped.filter((other) => other !== name) : [...flipped, name]).join("|") }, { replace: true });
    return make("label", { className: "tick" }, make("input", { type: "checkbox", checked: isDrawn(name), onchange }), make("i", { style: `background: rgb(${color})` }), maskName(drawing, name));
  }));
  box.querySelectorAll("input")[focused]?.focus();
  return present.map(([name]) => name).filter(isDrawn);
}

function showLegend(drawing, shownLayers) {
  const ramp = DATA.look.ramp.filter((_, i) => i % 15 === 0).map((color) => `rgb(${color})`);
  const lines = [["low ", make("i", { className: "ramp", style: `background: linear-gradient(to right, ${ramp})` }), " high"]];
  if (shownLayers.some((layers) => layers?.length > 1)) lines.push(...DATA.look.layers.map(([color, meaning]) => [make("i", { style: `background: rgb(${color})` }), ` ${meaning}`]));
  if (drawing.hidden) lines.push(["The black areas were hidden from this model. The original shows them."]);
  if (drawing.geometry.isCropped) lines.push(["The model saw only what is inside the dashed box."]);
  byId("case-legend").replaceChildren(...lines.map((parts) => make("div", { className: "note" }, ...parts)));
}

async function showCase(state) {
  const dialog = byId("case"), one = DATA.cases.find((other) => other.id === state.case && other.model === modelOf(state).name);
  if (!one) {
    if (state.case) byId("case-count").append(" The linked case is not on this page.");
    if (!dialog.open) return;
    dialog.close();
    const last = [...byId("case-list").querySelectorAll("a")].find((link) => link.hash.includes(`case=${dialog.dataset.case}`));
    return (last ?? byId("case-count")).focus();
  }
  dialog.dataset.case = one.id;
  if (!dialog.open) dialog.showModal(), dialog.focus();
  const place = listed.indexOf(one), address = location.hash;
  byId("case-place").textContent = place < 0 ? "" : `${place + 1} of ${listed.length}`;
  for (const [id, to] of [["case-back", place - 1], ["case-on", place + 1]]) {
    byId(id).setAttribute("aria-disabled", !listed[to]);
    byId(id).onclick = () => listed[to] && change({ case: listed[to].id, page: to < PER_PAGE ? "" : Math.floor(to / PER_PAGE) + 1 }, { replace: true });
  }
  const step = showSignControls(one, state), drawing = await drawingOf(one), { picture } = drawing;
  const edited = step?.picture ? await signPicture(step.picture) : picture;
  if (address !== location.hash) return;
  byId("case-name").textContent = titleOf(one, one.file);
  byId("case-facts").replaceChildren(...factsOf(one, state, drawing).flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]));
  const outlined = showOutlineChoices(state, drawing), opacity = state.opacity ? Math.min(1, Math.max(0, state.opacity / 100)) : DATA.look.opacity;
  const methods = [state.original ? null : methodOf(state), modelOf(state).methods.find(({ method }) => method === state.beside)];
  dialog.style.setProperty("--shape", picture.width / picture.height);
  dialog.querySelector(".stage").classList.toggle("wide", picture.width > 1.6 * picture.height);
  dialog.querySelectorAll("figure").forEach((figure, i) => {
    if ((figure.hidden = i === 1 && !state.beside)) return;
    const layers = layersOf(drawing, methods[i]), [canvas, lines] = figure.querySelectorAll("canvas");
    if (step && i === 0) {
      canvas.ariaLabel = figure.firstElementChild.textContent = step.what;
      paintSign(canvas, drawing, edited, Boolean(step.picture));
      return outline(lines, drawing, []);
    }
    const lacking = !layers ? ": not drawn for this image" : layers.every(({ values }) => values.every((value) => !value)) ? ": the map is empty" : "";
    canvas.ariaLabel = figure.firstElementChild.textContent = methods[i] ? methodTitle(methods[i]) + lacking : "Original";
    paint(canvas, drawing, layers, opacity, Math.max(picture.width, picture.height), !methods[i]);
    outline(lines, drawing, outlined);
  });
  showLegend(drawing, methods.map((method) => layersOf(drawing, method)));
  dialog.dataset.shown = address;
  if (listed[place + 1]) drawingOf(listed[place + 1]);
}

function showCases() {
  const state = readState(), total = showControls(state);
  // While a case is open its list stays, so that another heatmap cannot take away its neighbors.
  if (!byId("case").open || !listed.some((one) => one.id === state.case)) listed = casesOf(state);
  showList(state, total);
  showCase(state).catch(showError);
}

function onInput({ target: input }) {
  const { key } = input.dataset, inCase = input.closest("dialog");
  if (!key) return;
  const value = input.type === "checkbox" ? (input.checked ? "1" : "") : input.value;
  const { dataset } = readState();
  if (key === "model" && !DATA.cases.some((one) => one.model === value && one.dataset === dataset)) return change({ model: value, dataset: "", page: "" });
  const typedOn = input.type === "range" || (key === "name" && readState().name);
  change({ [key]: value, ...(inCase ? {} : { page: "" }), ...(key === "map" ? { original: "" } : {}), step: "" }, { replace: typedOn });
}

function onKey(event) {
  const isSlider = event.target.type === "range" && event.key.startsWith("Arrow");
  if (!byId("case").open || event.ctrlKey || event.metaKey || event.altKey || isSlider) return;
  const state = readState(), methods = offeredMethods(state);
  const action = {
    arrowleft: () => byId("case-back").click(),
    arrowright: () => byId("case-on").click(),
    o: () => change({ original: state.original ? "" : "1", step: "" }, { replace: true }),
    m: () => change({ map: methods[(methods.indexOf(methodOf(state)) + 1) % methods.length].method, original: "", step: "" }, { replace: true }),
  }[event.key.toLowerCase()];
  if (action) event.preventDefault(), action();
}

if (DATA?.cases.length) {
  document.querySelector("[data-for=name]").before(...DATA.columns.map((name) => {
    const select = make("select", { autocomplete: "off" });
    select.dataset.key = columnKey(name);
    return make("label", {}, name, select);
  }));
  byId("cases").addEventListener("input", onInput);
  byId("case-close").onclick = () => change({ case: "" });
  byId("case").addEventListener("cancel", (event) => (event.preventDefault(), change({ case: "" })));
  addEventListener("keydown", onKey);
  const arrive = () => {
    const outOfSight = byId("cases").getBoundingClientRect().top > innerHeight / 2 || byId("cases").getBoundingClientRect().bottom < 0;
    showCases();
    if (!location.hash.startsWith("#cases?") || !outOfSight) return;
    byId("cases").scrollIntoView();
    if (!byId("case").open) byId("case-count").focus({ preventScroll: true });
  };
  // A link to the address that the page already has changes nothing by itself.
  addEventListener("click", (event) => event.target.closest("a")?.hash === location.hash && arrive());
  addEventListener("hashchange", arrive);
  addEventListener("pageshow", showCases);
  arrive();
}
