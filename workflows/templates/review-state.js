// What follows from the page's data and the user's work: each image's label, group and guess. An image's label is its
// own if it has one, and otherwise its group's name. Junk has none.
const rivals = new Map(data.rivals);
const skippedInTable = new Set(data.skipped);
const foundGroups = data.groups[data.order.at(-1)] + 1;

const withCommas = new Intl.NumberFormat("en").format;
const counted = (count, noun, plural = noun + "s") => `${withCommas(count)} ${count === 1 ? noun : plural}`;
const given = (image) => data.classes[data.labels[image]] ?? "";

function remembering(compute) {
  const known = new Map();
  return (key) => known.get(key) ?? known.set(key, compute(key)).get(key);
}

// The engine refuses labels that differ only in this way, so they take the first spelling. The dotless
// i of Turkish is a letter of its own, though its capital is I. The engine reads 1.0 as 1.
const folded = remembering((name) =>
  name.normalize("NFKC").replace(/\s/g, "").replace(/[^ı]/gu, (c) => c.toUpperCase().toLowerCase()).replace(/^(-?\d+)[.,]0+$/, "$1"));

// An image's own label, and any other that disagrees with it. A table's label is the later of the two
// if what was done here had been saved.
function ownLabels(image) {
  const entry = typed.labels.of(image);
  if (!entry) return [given(image), rivals.get(image)];
  if (!given(image) || entry.given === given(image)) return [entry.name];
  if (entry.skipped && entry.bulk && !entry.saved) return [""];
  const name = entry.name || (entry.moved && !entry.saved && typed.groups.of(image)?.name) || "";
  if (!name.trim() || folded(name) === folded(given(image))) return [given(image), rivals.get(image)];
  return entry.saved ? [given(image), name] : [name, given(image)];
}

function isJunk(image) {
  const entry = typed.labels.of(image);
  return (entry ? Boolean(entry.skipped) : skippedInTable.has(image)) && !ownLabels(image)[0].trim();
}

// A function that gives a name its first spelling.
function speller(except = null) {
  const entries = [...new Set(typed.labels.entries), ...new Set(typed.groups.entries)].filter((entry) => entry && entry !== except);
  const names = new Map();
  for (const name of [...data.classes, ...entries.sort((a, b) => a.time - b.time).map((entry) => entry.name.trim())]) {
    if (!names.has(folded(name))) names.set(folded(name), name);
  }
  return remembering((name) => (data.classes.includes(name) ? name : (names.get(folded(name)) ?? name.trim())));
}

// The commonest of those that are not empty, and how often it comes.
function commonest(names) {
  const counts = new Map();
  for (const name of names) if (name) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].reduce((best, one) => (one[1] > best[1] ? one : best), ["", 0]);
}

// The user's groups, and what is left of those that were found. `all` has the junk too, which `members` has not.
function currentGroups(spelt) {
  const byEntry = new Map();
  for (const image of data.order) {
    const entry = typed.groups.of(image);
    const found = data.groups[image];
    let group = byEntry.get(entry ?? found);
    if (!group) byEntry.set(entry ?? found, (group = { number: found, place: found, ...entry, entry, name: spelt(entry?.name ?? ""), all: [] }));
    group.all.push(image);
  }
  // A group from an earlier page may have the number of one that was found since.
  const groups = [...byEntry.values()].sort((a, b) => (a.entry?.time ?? -1) - (b.entry?.time ?? -1));
  const taken = new Set();
  state.nextNumber = groups.reduce((next, group) => Math.max(next, group.number + 1), foundGroups);
  for (const group of groups) {
    if (taken.has(group.number)) group.number = state.nextNumber++;
    taken.add(group.number);
  }
  return groups.sort((a, b) => a.place - b.place || a.number - b.number);
}

const state = {
  groups: [], // those that have members, and then the junk
  nextNumber: 0,
  groupOf: images.map(() => null),
  labels: images.map(() => ""),
  guesses: images.map(() => ""),

  update() {
    const spelt = speller();
    const junk = { number: "junk", isJunk: true, name: "", members: [], differing: [], guessed: [] };
    const groups = currentGroups(spelt);
    for (const group of groups) {
      group.members = [];
      for (const image of group.all) {
        const home = isJunk(image) ? junk : group;
        home.members.push(image);
        this.groupOf[image] = home;
        this.labels[image] = spelt(ownLabels(image)[0]) || home.name;
        this.guesses[image] = "";
      }
      group.differing = group.name ? group.members.filter((image) => this.labels[image] !== group.name) : [];
      const [usual, count] = group.name ? [] : commonest(group.members.map((image) => this.labels[image]));
      group.usual = group.name || (2 * count > group.members.length ? usual : "");
      this.guess(group);
    }
    this.groups = [...groups, junk].filter((group) => group.members.length);
  },

  // A move says that an image's own guess was wrong, so it takes that of its new group.
  guess(group) {
    const open = data.guesses.length ? group.members.filter((image) => !this.labels[image]) : [];
    const own = (image) => (typed.labels.of(image)?.moved ? null : (data.classes[data.guesses[image][0]] ?? ""));
    [group.guess] = commonest(open.map(own));
    for (const image of open) this.guesses[image] = own(image) ?? group.guess;
    group.guessed = open.filter((image) => this.guesses[image]);
  },
};

const titleOf = (group) => (group.isJunk ? "the junk" : group.name ? `“${group.name}”` : `group ${group.number}`);

function guessText(image) {
  const confidence = typed.labels.of(image)?.moved ? "" : ` ${(data.guesses[image][1] / 100).toFixed(2)}`;
  return `${state.guesses[image]}?${confidence}`;
}
