// Every change is a step that can be undone. A step holds the entries that it replaced, and undoing swaps them back.
const steps = {
  done: [],
  undone: [],
  swaps: [],
  unsaved: false,

  assign(layer, which, entry) {
    const places = [...new Set(which.map((image) => slotOfImage[image]))];
    if (places.length) this.swaps.push({ layer, places, entries: places.map((slot) => layer.swap(slot, entry)) });
  },

  // What is typed into one field is one step, until `seal`.
  make(what, change, field = null) {
    change();
    const swaps = this.swaps.splice(0);
    if (!swaps.length) return;
    const last = this.done.at(-1);
    if (field && last?.field === field) Object.assign(last, { what, swaps: [...last.swaps, ...swaps] });
    else this.done = [...this.done.slice(-199), { what, swaps, field }];
    this.undone = [];
    this.keep();
  },

  seal() {
    if (this.done.length) this.done.at(-1).field = null;
  },

  // For a change that is no work of the user's.
  makeUnseen(change) {
    change();
    this.swaps = [];
    typed.write();
  },

  // Moves a step from one list to the other, and returns what it was.
  turn(from, to) {
    const step = from.pop();
    if (!step) return null;
    for (const swap of step.swaps.reverse()) swap.entries = swap.places.map((slot, i) => swap.layer.swap(slot, swap.entries[i]));
    to.push({ ...step, field: null });
    this.keep();
    return step.what;
  },

  keep() {
    this.unsaved = true;
    typed.write();
  },
};
