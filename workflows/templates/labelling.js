// The form of index.html. An image's label is its own if it has one, and otherwise its group's name.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const cards = [...document.querySelectorAll("[data-image]")];
const groups = [...document.querySelectorAll("[data-group]")];
const skipped = new Set();

const imageOf = (card) => Number(card.dataset.image);
const given = (image) => data.classes[data.labels[image]] ?? "";
// The engine refuses labels that differ only in this way, so they take the first spelling.
const folded = (name) => name.normalize("NFKC").replace(/\s/g, "").toUpperCase().toLowerCase();

function spellings(except) {
  const names = new Map();
  const typed = [...cards, ...groups].filter((field) => field !== except).map((field) => field.value.trim());
  for (const name of [...data.classes, ...typed]) {
    if (name && !names.has(folded(name))) names.set(folded(name), name);
  }
  return names;
}

function labels() {
  const names = spellings();
  const nameIn = (field) => (data.classes.includes(field.value) ? field.value : names.get(folded(field.value))) ?? "";
  const own = new Map(cards.map((card) => [imageOf(card), nameIn(card)]));
  const left = new Set([...skipped].map(imageOf));
  const ofGroup = groups.map(nameIn);
  return data.groups.map((group, image) => (own.get(image) ?? given(image)) || (left.has(image) ? "" : ofGroup[group]));
}

// A cell that a spreadsheet would run as a formula gets an apostrophe, which the engine takes off.
const guarded = (name) => (/^'*[=+\-@\t\r]/.test(name) ? "'" + name : name);
const quoted = (text) => (/[",;\t\r\n]|^ | $/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

function save() {
  const rows = labels().flatMap((name, image) => (name ? [`${quoted(data.paths[image])},${quoted(guarded(name))}\n`] : []));
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["path,label\n", rows.join("")], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
}

// Each field has its own entry, so two tabs cannot undo each other. An entry no longer applies once
// the image comes with another label, or the groups are other groups.
function keyOf(field) {
  const what = field.dataset.image ? [data.paths[imageOf(field)], given(imageOf(field))] : [data.grouping, field.dataset.group, ""];
  return data.key + JSON.stringify(what);
}

let warning = "";
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    warning = " This browser keeps nothing: save before you leave.";
  }
}

function restore() {
  for (const field of [...cards, ...groups]) {
    const stored = JSON.parse(withStorage((storage) => storage.getItem(keyOf(field))) ?? "{}");
    field.value = stored.name ?? (field.dataset.image ? given(imageOf(field)) : "");
    stored.skipped ? skipped.add(field) : skipped.delete(field);
  }
}

function remember(field) {
  withStorage((storage) => storage.setItem(keyOf(field), JSON.stringify({ name: field.value, skipped: skipped.has(field) })));
}

function refresh() {
  const all = labels().filter(Boolean);
  const names = [...new Set(all)].sort();
  document.getElementById("names").replaceChildren(...names.map((name) => new Option("", name)));
  for (const card of cards) card.placeholder = skipped.has(card) ? "skipped" : groups[data.groups[imageOf(card)]].value || "name";
  const done = cards.filter((card) => card.value.trim() || skipped.has(card)).length;
  document.getElementById("status").textContent =
    `${done} of ${cards.length} done. Labelled images: ${all.length}. Classes: ${names.length}.${warning}`;
}

function settle(field) {
  if (!data.classes.includes(field.value)) field.value = spellings(field).get(folded(field.value)) ?? field.value.trim();
  remember(field);
  refresh();
}

function focusOn(field) {
  field.focus({ preventScroll: true });
  field.select?.();
  field.closest("label")?.scrollIntoView({ block: "nearest" });
}

function enter(field, event) {
  const row = field.dataset.image ? cards : groups;
  let next = row.indexOf(field) + (event.shiftKey ? -1 : 1);
  if (row === cards && !event.shiftKey && !field.value.trim()) skipped.add(field);
  settle(field);
  if (row === cards && (event.ctrlKey || event.metaKey) && field.value) {
    const group = data.groups[imageOf(field)];
    groups[group].value = field.value;
    settle(groups[group]);
    while (next < cards.length && data.groups[imageOf(cards[next])] === group) ++next;
  }
  focusOn(row[Math.max(next, 0)] ?? document.getElementById("save"));
}

document.addEventListener("input", ({ target }) => {
  skipped.delete(target);
  remember(target);
});
document.addEventListener("change", ({ target }) => settle(target));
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
  restore();
  refresh();
});

restore();
refresh();
const first = cards.find((card) => !card.value && !skipped.has(card));
if (first) focusOn(first);
