// What all pages use. Text enters a page only through text nodes and attributes, never as markup.

const pageData = JSON.parse(document.getElementById("data").textContent);

/** An attribute whose value is a function is a listener. Children may be nested lists, and false ones are left out. */
function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function refill(node, ...children) {
  node.replaceChildren();
  furnish(node, {}, children);
}

function showPage(title, subtitle, ...sections) {
  document.title = `${title} · shoal`;
  refill(document.querySelector("main"), html("h1", {}, title), html("p", { class: "muted" }, subtitle), sections);
}

const div = (classes, ...children) => html("div", { class: classes }, children);
const span = (classes, ...children) => html("span", { class: classes }, children);
const section = (title, ...content) => html("section", {}, html("h2", {}, title), content);
const note = (text) => html("p", { class: "note" }, text);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const pathThrough = (points) => "M" + points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L");

function table(kind, headings, rows) {
  const header = (text) => html("th", { class: "key" }, text);
  const cell = (content) => html("td", {}, content);
  const head = html("thead", {}, html("tr", {}, headings.map(header)));
  const body = rows.map(([name, ...cells]) => html("tr", {}, header(name), cells.map(cell)));
  return div("scrolls", html("table", { class: kind }, head, html("tbody", {}, body)));
}

/** The least and the greatest, of more values than a call could take. */
function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

/** Such as 0.25, 3e-5 and 1.2M. */
function formatNumber(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  if (size !== 0 && (size < 1e-3 || size >= 1e15)) return rounded.toExponential();
  if (size < 1e4) return String(rounded);
  const thousands = Math.floor(Math.log10(size) / 3);
  return Number((rounded / 1000 ** thousands).toPrecision(digits)) + " kMGT"[thousands];
}
