// Elements and numbers. Text enters the page only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const cssColour = (rgb) => `rgb(${rgb.join(" ")})`;
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function swatch(...colours) {
  const node = element("span", { className: colours.length > 1 ? "swatch ramp" : "swatch" });
  const stops = colours.map(cssColour).join();
  node.style.background = colours.length > 1 ? `linear-gradient(90deg, ${stops})` : stops;
  return node;
}

/** Fills a definition list, without the names that have no value. */
function showPairs(list, pairs) {
  const known = Object.entries(pairs).filter(([, value]) => value);
  list.replaceChildren(...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));
}

/** Fills a fieldset with radio buttons, and chooses the first. */
function offerChoice(id, names, choose) {
  names.forEach((name, i) => {
    const input = element("input", { type: "radio", name: id, checked: !i, onchange: () => choose(name) });
    byId(id).append(element("label", {}, input, name));
  });
  byId(id).hidden = false;
  choose(names[0]);
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const count = WHOLE.format;
const rounded = (value) => (Math.abs(value) >= 1000 ? WHOLE : ROUNDED).format(value);
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;

function duration(seconds) {
  if (seconds < 100) return `${seconds.toFixed(seconds < 1 ? 2 : 1)} s`;
  return seconds < 6000 ? `${(seconds / 60).toFixed(1)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Writes measures in the unit of the instance table. What does not apply, NaN, gives no text. */
class Units {
  constructor({ metres_per_length_unit: metres, facts }) {
    this.metres = metres;
    this.name = metres === 1 ? "m" : Math.abs(metres - 0.3048) < 1e-5 ? "ft" : "units";
    this.decimals = facts.metres_per_unit.map((size) =>
      Math.min(Math.max(Math.ceil(Math.log10(size / facts.voxel) + 1), 2), 12),
    );
  }

  length(value) {
    return Number.isNaN(value) ? "" : `${rounded(Number(value.toFixed(6)))} ${this.name}`;
  }

  /** A length that is usually small. */
  error(value) {
    return this.name === "m" && value < 1 ? `${rounded(Number((value * 1000).toFixed(3)))} mm` : this.length(value);
  }

  fromMetres(value) {
    return this.error(value / this.metres);
  }

  area(value) {
    return Number.isNaN(value) ? "" : `${rounded(value)} ${this.name}\u00b2`;
  }

  position(xyz) {
    return xyz.some(Number.isNaN) ? "" : xyz.map((value, axis) => value.toFixed(this.decimals[axis])).join(", ");
  }
}
