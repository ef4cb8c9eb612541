// One perturbation: its pictures beside a control's, its wells, its reagents and its neighbours.
const reagents = unpack(data.reagents);
const neighbours = unpack(data.neighbours);
const pictured = new Set(data.pictured);
const controls = new Map(Object.entries(data.controls));

function listing(title, columns, rows) {
  if (!rows.length) return null;
  const table = element("table", {});
  fillTable(table, columns, rows);
  return element("div", {}, element("h3", {}, title), element("div", { className: "scroll" }, table));
}

function picturesOf(well) {
  const name = hits[well.entry]?.perturbation ?? "";
  const facts = `${well.plate} ${well.well} · ${data.readout} ${number(well.value)}`;
  const figures = embedded(`pictures-${well.index}`).map(({ caption, source }) =>
    element("figure", {}, element("img", { src: source, alt: `${name}, ${facts}, ${caption}` }), caption),
  );
  return element("div", {}, element("b", {}, name), ` · ${facts}`, ...figures);
}

function besideControl(well) {
  const control = wells[controls.get(well.plate)];
  const beside = control && control !== well && pictured.has(control.index) ? picturesOf(control) : null;
  const pair = element("div", { className: "pair" }, picturesOf(well), beside);
  pair.onclick = (event) => event.target.matches("img") && pair.classList.toggle("enlarged");
  return pair;
}

function summaryOf(hit) {
  const sureness = hit.probability === null ? "" : ` (${percent(hit.probability)})`;
  const facts = [
    hit.role !== "sample" && `${hit.role} control`,
    !hit.hit && hit.q_value !== null && "not a hit",
    hit.score !== null && `score ${fixed(hit.score)}`,
    hit.q_value !== null && `q-value ${chance(hit.q_value)}`,
    hit.effect !== null && `${data.readout} ${hit.effect > 0 ? "+" : ""}${number(hit.effect)} from the reference`,
    hit.cell_ratio !== null && `${percent(hit.cell_ratio)} as many cells`,
    hit.predicted_class && `class: ${hit.predicted_class}${sureness}`,
    hit.note,
  ];
  return element("p", {}, badge(hit.verdict), " ", facts.filter(Boolean).join(" · "));
}

function neighbourLink(name, row) {
  const other = hits.find((hit) => hit.perturbation === name && hit.dose === row.neighbour_dose);
  const link = element("button", { className: "link", onclick: () => showDetail(other) }, titleOf(other));
  return element("span", {}, link, " ", badge(other.verdict));
}

const WELL_COLUMNS = [
  { key: "plate", title: "Plate", text: true },
  { key: "well", title: "Well", text: true },
  { key: "reagent", title: "Reagent", text: true },
  { key: "value", title: data.readout, format: number },
  { key: "normalised", title: "Normalised", format: fixed },
  { key: "remark", title: "Remark", text: true },
];
const REAGENT_COLUMNS = [
  { key: "reagent", title: "Reagent", text: true },
  { key: "n_wells", title: "Wells" },
  { key: "score", title: "Score", format: fixed },
  { key: "q_value", title: "q-value", format: chance },
  { key: "verdict", title: "Verdict", format: badge, text: true },
];
const NEIGHBOUR_COLUMNS = [
  { key: "neighbour", title: "Perturbation", format: neighbourLink, text: true },
  { key: "similarity", title: "Similarity", format: shown((value) => value.toFixed(2)) },
];

function showDetail(hit) {
  const own = wells.filter((well) => well.entry === hit.index);
  const same = (row) => row.perturbation === hit.perturbation && row.dose === hit.dose;
  const remark = (well) => (well.set_aside ? `set aside: ${well.set_aside}` : well.disagrees ? "disagrees" : null);
  const pairs = own.filter((well) => pictured.has(well.index)).slice(0, 4).map(besideControl);
  const legend = pairs.length
    ? "Counted cells are green, and the wound's edge is orange. On the right is a typical reference well of the same plate."
    : pictured.size ? "These wells have no pictures. The report keeps its room for the hits." : "";
  const tables = element(
    "div",
    { className: "charts" },
    listing("Wells", WELL_COLUMNS, own.map((well) => ({ ...well, remark: remark(well) }))),
    listing("Reagents", REAGENT_COLUMNS, reagents.filter(same)),
    listing("Most alike in profile", NEIGHBOUR_COLUMNS, neighbours.filter(same)),
  );
  byId("detail-name").textContent = titleOf(hit);
  byId("detail-body").replaceChildren(summaryOf(hit), tables, element("p", { className: "quiet" }, legend), ...pairs);
  if (!byId("detail").open) byId("detail").showModal();
  byId("detail").scrollTop = 0;
}

byId("close").onclick = () => byId("detail").close();
