// labels.csv, as --labels reads it.

// A cell that a spreadsheet would run as a formula gets an apostrophe, which the engine takes off.
const guarded = remembering((name) => (/^'*[=+\-@\t\r]/.test(name) ? "'" + name : name));
const quoted = (text) => (/[",;\t\r\n]|^ | $/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

function labelTable() {
  const asked = (image) => (isJunk(image) ? "skipped" : typed.labels.of(image)?.random && ownLabel(image) ? "random" : "");
  const rows = images
    .filter((image) => state.labels[image] || isJunk(image))
    .map((image) => [data.paths[image], guarded(state.labels[image]), data.fingerprints[image], guarded(ownLabels(image)[1] ?? ""), asked(image)]);
  const isUsed = [0, 1, 2, 3, 4].map((column) => column < 3 || rows.some((row) => row[column]));
  const line = (cells) => cells.filter((_, column) => isUsed[column]).map(quoted).join() + "\n";
  return [["path", "label", "fingerprint", "other_label", "asked"], ...rows].map(line).join("");
}

// From now on a table that disagrees is the later word. Junk has already outranked this page's table.
function markSaved() {
  const entryOf = (image) => typed.labels.of(image);
  const agreed = images.filter((image) => entryOf(image) && !entryOf(image).saved && !ownLabels(image)[1]);
  for (const [entry, part] of byKey(agreed, entryOf)) {
    const baseOf = (image) => (isJunk(image) ? given(image) : entry.given);
    for (const [base, some] of byKey(part, baseOf)) steps.assign(typed.labels, some, { ...entry, given: base, saved: true });
  }
}

function save() {
  finishTyping();
  const text = labelTable();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([/[^\0-\x7f]/.test(text) ? "\ufeff" : "", text], { type: "text/csv" }));
  link.download = "labels.csv";
  link.click();
  steps.makeUnseen(markSaved);
  steps.unsaved = false;
  const without = images.filter((image) => !state.labels[image] && !isJunk(image)).length;
  say(`labels.csv is among your downloads.${without ? ` It leaves out the ${counted(without, "image")} that you have not labelled.` : ""}`);
}
