// What the explorer shows is all in the page's address, so Back and a copied link work.
const DATA = JSON.parse(document.getElementById("case-data")?.textContent ?? "null");
const FILTERS = ["dataset", "outcome", "group", "predicted", "confidence", "strays", "name", "drawn"];
const byText = new Intl.Collator("en", { numeric: true }).compare;

function readState() {
  const [place, query = ""] = location.hash.split(/\?(.*)/s);
  return Object.fromEntries(new URLSearchParams(place === "#cases" ? query : ""));
}

function addressOf(state) {
  const query = String(new URLSearchParams(Object.entries(state).filter(([, value]) => value)));
  return query ? `#cases?${query}` : "#cases";
}

const columnKey = (name) => `by-${name}`;
const modelOf = (state) => DATA.models.find((model) => model.name === state.model) ?? DATA.models[0];
const isExtra = (method) => method.kind === "control" || method.same_as !== "";

function methodOf(state) {
  const { methods } = modelOf(state);
  return methods.find((one) => one.method === state.map) ?? methods.find((one) => !isExtra(one)) ?? methods[0];
}

function strayOf(state) {
  const place = modelOf(state).methods.indexOf(methodOf(state));
  return (one) => one.strays[place];
}

// By name: a title, and a comparison. Cases without the value come last.
function orders(state) {
  const by = (value, sign) => (a, b) => (value(a) === null) - (value(b) === null) || sign * (value(a) - value(b));
  const text = (value) => (a, b) => byText(value(a), value(b));
  return new Map([
    ["", ["Worst mistakes first", () => 0]],
    ["sure", ["Highest confidence", by((one) => one.confidence, -1)]],
    ["unsure", ["Lowest confidence", by((one) => one.confidence, 1)]],
    ["strays", ["Map strays most", by(strayOf(state), -1)]],
    ...(DATA.cases.some((one) => Number.isFinite(one.certainty)) ? [["outlines", ["Least certain automatic mask", by((one) => one.certainty, 1)]]] : []),
    ["label", ["Label", text((one) => one.label)]],
    ["number", ["Case number", by((one) => one.number, 1)]],
    ...(DATA.cases[0].file ? [["name", ["File name", text((one) => one.file)]]] : []),
    ...DATA.columns.map((name, i) => [columnKey(name), [`Subgroup: ${name}`, text((one) => one.columns[i])]]),
  ]);
}

function casesOf(state) {
  const model = modelOf(state).name, stray = strayOf(state), name = state.name?.toLowerCase();
  const numbers = /^(cases?|[\d\s,])+$/.test(name ?? "") ? (name.match(/\d+/g) ?? []).map(Number) : [];
  const [low, high] = (state.confidence ?? "").split("-").map(Number);
  const tests = {
    dataset: (one) => one.dataset === state.dataset,
    outcome: (one) => (state.outcome === "wrong" ? one.mistake : !one.mistake && one.label && one.predicted),
    group: (one) => one.group === state.group,
    predicted: (one) => one.predicted === state.predicted,
    confidence: (one) => one.confidence !== null && low <= one.confidence && one.confidence < high,
    strays: (one) => stray(one) >= Number(state.strays),
    drawn: (one) => one.signs?.length,
    name: (one) => numbers.includes(one.number) || one.file.toLowerCase().includes(name),
  };
  DATA.columns.forEach((column, i) => (tests[columnKey(column)] = (one) => one.columns[i] === state[columnKey(column)]));
  const used = Object.keys(tests).filter((key) => state[key]).map((key) => tests[key]);
  const order = orders(state).get(state.sort) ?? orders(state).get("");
  return DATA.cases.filter((one) => one.model === model && used.every((test) => test(one))).sort(order[1]);
}
