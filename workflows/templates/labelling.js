// The form of index.html. An image's label is its own if it has one, and otherwise its group's name.
const cards = [...document.querySelectorAll("[data-image]")];
const groups = [...document.querySelectorAll("[data-group]")];
const members = groups.map(() => []);
data.groups.forEach((group, image) => members[group].push(data.fingerprints[image]));
const groupKeys = members.map(typed.groupKey);
const rivals = new Map(data.rivals);
const images = [...data.paths.keys()];

const imageOf = (field) => Number(field.dataset.image ?? field.dataset.earlier);
const given = (image) => data.classes[data.labels[image]] ?? "";
const entryOf = (image) => typed.images.get(data.fingerprints[image]);
const isSkipped = (image) => Boolean(entryOf(image)?.skipped);
// The engine refuses labels that differ only in this way, so they take the first spelling. The dotless
// i of Turkish is a letter of its own, though its capital is I.
const folded = (name) => name.normalize("NFKC").replace(/\s/g, "").replace(/[^ı]/gu, (c) => c.toUpperCase().toLowerCase());

// An image's own label, and any other that disagrees with it. A table's label is the later of the two
// if what was typed here had been saved.
function ownLabels(image) {
  const entry = entryOf(image);
  if (!entry) return [given(image), rivals.get(image)];
  if (!given(image) || entry.given === given(image)) return [entry.name];
  if (!entry.name.trim() || folded(entry.name) === folded(given(image))) return [given(image), rivals.get(image)];
  return entry.saved ? [given(image), entry.name] : [entry.name, given(image)];
}

function spellings(except) {
  const names = new Map();
  const entries = [...typed.images, ...typed.groups].filter(([key]) => key !== except);
  entries.sort(([, a], [, b]) => (a.time ?? 0) - (b.time ?? 0)); // storage has no order of its own
  for (const name of [...data.classes, ...entries.map(([, entry]) => entry.name.trim())]) {
    if (name && !names.has(folded(name))) names.set(folded(name), name);
  }
  return names;
}

function labels() {
  const names = spellings();
  const known = new Map(data.classes.map((name) => [name, name]));
  const spelt = (name) => known.get(name) ?? known.set(name, names.get(folded(name)) ?? "").get(name);
  const ofGroup = typed.groupNames();
  return images.map((image) => spelt(ownLabels(image)[0]) || (isSkipped(image) ? "" : spelt(ofGroup.get(data.fingerprints[image]) ?? "")));
}

// A cell that a spreadsheet would run as a formula gets an apostrophe, which the engine takes off.
const guarded = (name) => (/^'*[=+\-@\t\r]/.test(name) ? "'" + name : name);
const quoted = (text) => (/[",;\t\r\n]|^ | $/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

function save() {
  const asked = (image) => (isSkipped(image) ? "skipped" : entryOf(image)?.random && ownLabels(image)[0] ? "random" : "");
  const rows = labels().flatMap((name, image) =>
    name || isSkipped(image) ? [[data.paths[image], guarded(name), data.fingerprints[image], guarded(ownLabels(image)[1] ?? ""), asked(image)]] : [],
  );
  const isUsed = [0, 1, 2, 3, 4].map((column) => column < 3 || rows.some((row) => row[column]));
  const line = (cells) => cells.filter((_, column) => isUsed[column]).map(quoted).join() + "\n";
  const text = [["path", "label", "fingerprint", "other_label", "asked"], ...rows].map(line).join("");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
  for (const image of images) {
    if (entryOf(image) && !ownLabels(image)[1]) typed.keep(data.fingerprints[image], { ...entryOf(image), saved: true });
  }
}

function nameImage(image, name, skipped = false) {
  const random = data.random.includes(image) || entryOf(image)?.random;
  typed.keep(data.fingerprints[image], { name, skipped, random, given: given(image), time: Date.now() });
}

function remember(field, skipped = false) {
  field.dataset.group ? typed.nameGroup(members[field.dataset.group], field.value) : nameImage(imageOf(field), field.value, skipped);
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A section has a row for each of the first few hundred of those images.
function fill(id, which, controlsOf) {
  const section = document.getElementById(id);
  const row = (image) => element("div", { className: "row" }, ...controlsOf(image), data.paths[image]);
  section.hidden = which.length === 0;
  section.lastElementChild.replaceChildren(...which.slice(0, 500).map(row));
}

function choicesFor(image) {
  const choose = (name) => () => {
    nameImage(image, name);
    refresh();
  };
  const picture = document.getElementById(`picture-${image}`)?.content.cloneNode(true) ?? "";
  return [picture, ...ownLabels(image).map((name) => element("button", { onclick: choose(name) }, name))];
}

function earlierField(image) {
  const field = element("input", { autocomplete: "off" });
  field.dataset.earlier = image;
  field.setAttribute("list", "names");
  return [field];
}

function refresh() {
  const all = labels().filter(Boolean);
  const names = [...new Set(all)].sort();
  const ofGroup = typed.groupNames();
  document.getElementById("names").replaceChildren(...names.map((name) => new Option("", name)));
  for (const field of document.querySelectorAll("[data-image], [data-earlier]")) {
    const image = imageOf(field);
    if (field.value !== ownLabels(image)[0]) field.value = ownLabels(image)[0];
    field.placeholder = isSkipped(image) ? "skipped" : ofGroup.get(data.fingerprints[image]) || "name";
  }
  groups.forEach((field, group) => {
    const name = typed.groups.get(groupKeys[group])?.name ?? "";
    const earlier = new Set(members[group].map((fingerprint) => ofGroup.get(fingerprint)).filter(Boolean));
    if (field.value !== name) field.value = name;
    field.placeholder = earlier.size ? `named earlier: ${[...earlier].slice(0, 3).join(", ")}` : "name them all";
  });
  fill("disputes", images.filter((image) => ownLabels(image)[1]), choicesFor);
  const done = cards.filter((card) => card.value.trim() || isSkipped(imageOf(card))).length;
  const here = new Set(data.fingerprints);
  const away = [...typed.images].filter(([fingerprint, entry]) => entry.name && !here.has(fingerprint)).length;
  document.getElementById("status").textContent =
    `${done} of ${cards.length} done. Labelled images: ${all.length}. Classes: ${names.length}.` +
    (away ? ` Labels kept for images that are not here: ${away}.` : "") +
    (typed.failed ? " This browser cannot keep it all: save before you leave." : "");
}

function settle(field, skipped = false) {
  const key = field.dataset.group ? groupKeys[field.dataset.group] : data.fingerprints[imageOf(field)];
  if (!data.classes.includes(field.value)) field.value = spellings(key).get(folded(field.value)) ?? field.value.trim();
  remember(field, skipped);
  refresh();
}

function focusOn(field) {
  field.focus({ preventScroll: true });
  field.select?.();
  field.closest("label")?.scrollIntoView({ block: "nearest" });
}

function enter(field, event) {
  const row = field.dataset.group ? groups : field.dataset.image ? cards : [...document.querySelectorAll("[data-earlier]")];
  let next = row.indexOf(field) + (event.shiftKey ? -1 : 1);
  settle(field, row === cards && !field.value.trim() && (!event.shiftKey || isSkipped(imageOf(field))));
  if (row === cards && (event.ctrlKey || event.metaKey) && field.value) {
    const group = data.groups[imageOf(field)];
    groups[group].value = field.value;
    settle(groups[group]);
    while (next < cards.length && data.groups[imageOf(cards[next])] === group) ++next;
  }
  focusOn(row[Math.max(next, 0)] ?? document.getElementById("save"));
}

document.addEventListener("input", ({ target }) => remember(target));
document.addEventListener("change", ({ target }) => settle(target, !target.dataset.group && isSkipped(imageOf(target))));
document.addEventListener("keydown", (event) => {
  if (event.key === "s" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    save();
  } else if (event.key === "Enter" && event.target.matches("input") && !event.isComposing) {
    event.preventDefault();
    enter(event.target, event);
  }
});
document.getElementById("save").addEventListener("click", save);
window.addEventListener("storage", () => {
  typed.load();
  refresh();
});

typed.load();
const onCards = new Set(cards.map(imageOf));
fill("earlier", images.filter((image) => entryOf(image)?.name && !onCards.has(image) && !ownLabels(image)[1]), earlierField);
refresh();
const first = cards.find((card) => !card.value && !isSkipped(imageOf(card)));
if (first && document.getElementById("disputes").hidden) focusOn(first);
