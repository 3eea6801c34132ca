// The changes that a user can make. Each is one step, and says what it did.
function byKey(which, keyOf) {
  const parts = new Map();
  for (const image of which) (parts.get(keyOf(image)) ?? parts.set(keyOf(image), []).get(keyOf(image))).push(image);
  return parts;
}

function setLabels(which, entry) {
  for (const [label, part] of byKey(which, given)) steps.assign(typed.labels, part, { bulk: true, ...entry, given: label, time: Date.now() });
}

// A group that has neither a name nor members of the user's choosing goes back to how it was found.
function setGroup(group, changes, members = group.all) {
  const { name, number, place, arranged } = { ...group, ...changes };
  steps.assign(typed.groups, members, name.trim() || arranged ? { name, number, place, arranged, time: Date.now() } : null);
}

const emptyGroup = (place, name = "") => ({ name, usual: name, number: state.nextNumber, place, all: [] });
const ownLabel = (image) => ownLabels(image)[0].trim();
const largest = (groups) => groups.reduce((a, b) => (b.members.length > a.members.length ? b : a), groups[0]);
const groupsOf = (which) => [...new Set(which.map((image) => state.groupOf[image]))].filter((group) => !group.isJunk);

function edit(what, change) {
  steps.make(what, change);
  refresh();
  say(what);
}

// The images take the group's name, or the label that most of its members have. Failing both they keep their own.
function move(which, group) {
  if (group.isJunk) return markJunk(which);
  const coming = which.filter((image) => state.groupOf[image] !== group || (group.usual && state.labels[image] !== group.usual));
  if (!coming.length) return say(`They are in ${titleOf(group)} already.`);
  const changing = coming.filter((image) => !ownLabel(image) || (group.usual && state.labels[image] !== group.usual));
  const relabelled = changing.filter((image) => state.labels[image] && state.labels[image] !== group.usual).length;
  const effect = relabelled ? ` That ${group.usual ? "replaced" : "took off"} ${counted(relabelled, "label")}.` : "";
  edit(`Moved ${counted(coming.length, "image")} to ${titleOf(group)}.${effect}`, () => {
    setLabels(changing, { name: group.name ? "" : group.usual, moved: true });
    setGroup(group, { arranged: true }, [...group.all, ...coming]);
  });
}

// Returns the new group's number.
function splitOff(which, name = "") {
  const group = emptyGroup(state.groupOf[which[0]].place ?? foundGroups, name);
  move(which, group);
  return group.number;
}

// To the group with that name or #number. A new name makes a new group. Returns whether it could.
function moveTo(which, text) {
  const name = speller()(text);
  const number = /^(?:#|group)\s*(\d+)$/i.exec(name)?.[1];
  const group = largest(state.groups.filter((one) => one.usual === name)) ?? state.groups.find((one) => one.number === Number(number));
  if (!group && number) {
    say(`There is no group ${number}.`);
    return false;
  }
  group ? move(which, group) : splitOff(which, name);
  return true;
}

// Into the largest that has a name. Members keep their own labels.
function merge(groups) {
  if (groups.length < 2) return say("Select an image in each of the groups that you want to merge.");
  const into = largest(groups.filter((group) => group.name)) ?? largest(groups);
  const others = groups.filter((group) => group !== into);
  const merged = others.length > 3 ? counted(others.length, "group") : others.map(titleOf).join(" and ");
  edit(`Merged ${merged} into ${titleOf(into)}.`, () => {
    setLabels(others.flatMap((group) => group.members).filter((image) => !ownLabel(image)), { name: "", moved: true });
    setGroup(into, { arranged: true }, groups.flatMap((group) => group.all));
  });
}

// Both halves keep the name, so no label changes.
function splitInTwo(group) {
  const [first, second] = halves(group.members);
  if (!second.length) return say(`The images of ${titleOf(group)} are too much alike to split.`);
  const other = emptyGroup(group.place, group.name);
  edit(`Split ${titleOf(group)} into ${first.length} and ${second.length}. The smaller half is group ${other.number}.`, () => {
    setGroup(group, { arranged: true });
    setGroup(other, { arranged: true }, second);
  });
}

function markJunk(which) {
  edit(`Marked ${counted(which.length, "image")} as junk.`, () => {
    for (const [before, part] of byKey(which.filter((image) => !isJunk(image)), ownLabel)) setLabels(part, { name: "", skipped: true, before });
  });
}

function takeBack(which) {
  edit(`Took ${counted(which.length, "image")} back from the junk.`, () => {
    for (const [name, part] of byKey(which, (image) => typed.labels.of(image)?.before || given(image))) setLabels(part, { name });
  });
}

function labelAsGuessed(which) {
  for (const [name, part] of byKey(which, (image) => state.guesses[image])) setLabels(part, { name });
}

function accept(which) {
  const guessed = which.filter((image) => state.guesses[image]);
  if (!guessed.length) return say("There is no guess to accept here.");
  edit(`Accepted ${counted(guessed.length, "guess", "guesses")}.`, () => labelAsGuessed(guessed));
}

// Each image takes the guess that it shows. The group is named too, unless that would label an image that has no guess.
function acceptGroup(group) {
  if (!group.guessed.length || group.members.some((image) => !state.labels[image] && !state.guesses[image])) return accept(group.guessed);
  edit(`Accepted ${counted(group.guessed.length, "guess", "guesses")}.`, () => {
    labelAsGuessed(group.guessed.filter((image) => state.guesses[image] !== group.guess));
    setGroup(group, { name: group.guess });
  });
}

function overrule(group) {
  edit(`Relabelled ${counted(group.differing.length, "image")} as ${titleOf(group)}.`, () => setLabels(group.differing, { name: "" }));
}

const needsName = (group) => !group.isJunk && group.members.some((image) => !state.labels[image]);

function nameByNumbers() {
  const groups = state.groups.filter((group) => needsName(group) && (group.arranged || !group.guessed.length));
  edit(`Named ${counted(groups.length, "group")} by number.`, () => groups.forEach((group) => setGroup(group, { name: `group ${group.number}` })));
}
