// The ranked list: searching, sorting and saving.
const PAGE = 100;
const view = { length: PAGE, key: null, direction: 1 };

function nameOf(name, hit) {
  const role = hit.role === "sample" ? null : element("span", { className: "quiet" }, ` ${hit.role} control`);
  return element("span", {}, element("span", { className: "name" }, name), role);
}

const several = hits.some((hit) => hit.n_reagents > 1);
const HIT_COLUMNS = [
  { key: "index", title: "Rank", format: (index) => index + 1 },
  { key: "perturbation", title: "Perturbation", format: nameOf, text: true },
  { key: "dose", title: "Dose", format: (dose, hit) => (dose === null ? "–" : doseOf(hit)) },
  { key: "verdict", title: "Verdict", format: badge, text: true },
  { key: "score", title: "Score", format: fixed },
  { key: "q_value", title: "q-value", format: chance },
  { key: "value", title: data.readout, format: number },
  { key: "cell_ratio", title: "Cells", format: percent },
  { key: "n_wells", title: "Wells" },
  several && { key: "n_reagent_hits", title: "Reagents hit", format: (n, hit) => `${n} of ${hit.n_reagents}` },
  { key: "predicted_class", title: "Class", text: true },
  { key: "probability", title: "Probability", format: percent },
  { key: "note", title: "Note", format: (note) => note && element("small", {}, note), text: true },
].filter(Boolean);

const SEARCHED = data.hits.columns.filter((name) => !["note", "nearest_class"].includes(name));
let searchable;

function matching() {
  const words = byId("search").value.trim().toLowerCase();
  if (!words) return byId("only-hits").checked ? hits.filter((hit) => hit.hit) : [...hits];
  // A name is looked up among all perturbations, so that one that is not a hit can be found.
  searchable ??= hits.map((hit) =>
    SEARCHED.map((name) => hit[name]).filter((value) => typeof value === "string").join("\n").toLowerCase(),
  );
  return hits.filter((hit) => searchable[hit.index].includes(words));
}

function compare(first, second) {
  const [a, b] = [first[view.key], second[view.key]];
  if (a === null || b === null) return (a === null) - (b === null);
  return view.direction * (a < b ? -1 : a > b ? 1 : 0);
}

function showList() {
  const table = byId("hit-list");
  const rows = view.key ? matching().sort(compare) : matching();
  const page = rows.slice(0, view.length);
  fillTable(table, HIT_COLUMNS, page, hits).forEach(({ key }, place) => {
    const heading = table.tHead.rows[0].cells[place];
    if (key === view.key) heading.append(view.direction > 0 ? " ▲" : " ▼");
    heading.onclick = () => {
      Object.assign(view, { key, direction: key === view.key ? -view.direction : 1 });
      showList();
    };
  });
  page.forEach((hit, place) =>
    Object.assign(table.tBodies[0].rows[place], {
      tabIndex: 0,
      onclick: () => showDetail(hit),
      onkeyup: (event) => event.key === "Enter" && showDetail(hit),
    }),
  );
  byId("listed").textContent = `${rows.length.toLocaleString("en")} of ${hits.length.toLocaleString("en")} listed`;
  byId("more").hidden = page.length === rows.length;
}

byId("search").oninput = byId("only-hits").onchange = () => {
  view.length = PAGE;
  showList();
};
byId("more").onclick = () => {
  view.length *= 4;
  showList();
};
byId("save").onclick = () => {
  // The byte-order mark is what makes Excel read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(["\ufeff", embedded("csv")], { type: "text/csv" }));
  element("a", { href, download: "hits.csv" }).click();
};
byId("only-hits").checked = hits.length > 24 && hits[0].hit;
showList();
