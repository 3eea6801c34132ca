// The images' pictures. A large collection has most of them in packs beside the page, which are scripts.
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Keeps the `most` that were asked for last, so that memory does not grow with the collection.
function recent(most, make) {
  const kept = new Map();
  return (key) => {
    const value = kept.get(key) ?? make(key);
    kept.delete(key);
    kept.set(key, value);
    if (kept.size > most) kept.delete(kept.keys().next().value);
    return value;
  };
}

const placeInOrder = new Int32Array(images.length);
data.order.forEach((image, place) => (placeInOrder[image] = place));

const pictures = {
  held: new Map(data.pictures),
  arrived: new Map(),
  arePacksMissing: false,

  receive(name, pack) {
    this.arrived.set(name, pack);
  },

  pack: recent(150, (name) => new Promise((resolve) => {
    const script = element("script", { src: `${data.packs.folder}/${name}.js` });
    script.onload = script.onerror = () => {
      const pack = pictures.arrived.get(name);
      if (!pack && !pictures.arePacksMissing) {
        pictures.arePacksMissing = true;
        showStatus();
      }
      pictures.arrived.delete(name);
      script.remove();
      resolve(pack ?? []);
    };
    document.head.append(script);
  })),

  // It is empty if the image had changed or gone when the page was made.
  async url(image) {
    const place = placeInOrder[image];
    const jpeg = this.held.get(image) ?? (await this.pack(data.packs.names[Math.floor(place / data.packs.size)]))[place % data.packs.size];
    return jpeg ? `data:image/jpeg;base64,${jpeg}` : "";
  },
};

function pictureOf(image) {
  const frame = element("span", { className: "picture", title: data.paths[image] });
  pictures.url(image).then((src) => frame.append(src ? element("img", { src, alt: data.paths[image] }) : data.paths[image]));
  return frame;
}
