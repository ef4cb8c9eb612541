// The report's data, and elements built from it. Text only ever enters the page as text nodes.
const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const data = embedded("data");

function unpack({ columns, rows }) {
  return rows.map((cells, index) => {
    const row = { index };
    columns.forEach((name, place) => (row[name] = cells[place]));
    return row;
  });
}

const hits = unpack(data.hits);
const wells = unpack(data.wells);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null && child !== ""));
  return made;
}

const shown = (format) => (value) => (value === null ? "–" : format(value).replace(/^-/, "−"));
const fixed = shown((value) => (Math.round(10 * value) / 10 + 0).toFixed(1));
const percent = shown((value) => `${Math.round(100 * value)}%`);
const number = shown((value) =>
  Math.abs(value) >= 1000 ? Math.round(value).toLocaleString("en") : value.toPrecision(3),
);
const chance = shown((value) => (value < 0.001 ? value.toExponential(0) : value.toFixed(3)));
const badge = (verdict) => verdict && element("span", { className: `verdict ${verdict}` }, verdict);
const doseOf = (hit) => `${hit.dose} ${hit.dose_unit ?? ""}`.trim();
const titleOf = (hit) => (hit.dose === null ? hit.perturbation : `${hit.perturbation}, dose ${doseOf(hit)}`);

// A column is { key, title, format, text }. One that is null in all of `among` is left out.
function fillTable(table, columns, rows, among = rows) {
  const kept = columns.filter(({ key }) => among.some((row) => row[key] !== null));
  const cell = (tag, column, content) => element(tag, { className: column.text ? "text" : "" }, content);
  const content = ({ key, format }, row) => (format ? format(row[key], row) : row[key]);
  const head = element("tr", {}, ...kept.map((column) => cell("th", column, column.title)));
  const body = element("tbody", {});
  for (const row of rows) {
    body.append(element("tr", {}, ...kept.map((column) => cell("td", column, content(column, row)))));
  }
  table.replaceChildren(element("thead", {}, head), body);
  return kept;
}
