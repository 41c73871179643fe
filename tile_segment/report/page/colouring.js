// The ways to colour the scene. Each names a column, gives each of its values a colour, and explains them.

const VIRIDIS = [
  [72, 36, 117],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const NO_ERROR = 255;
const HIDDEN = 0,
  DIMMED = 1,
  PLAIN = 2,
  SELECTED = 3; // a vertex's state, in the alpha of its colour

function errorColour(level) {
  const at = (level / (NO_ERROR - 1)) * (VIRIDIS.length - 1),
    i = Math.min(Math.floor(at), VIRIDIS.length - 2);
  return VIRIDIS[i].map((low, channel) => low + (at - i) * (VIRIDIS[i + 1][channel] - low));
}

const idColour = ({ ids, grey }, id) => (id ? ids[id % ids.length] : grey);

/** `keys` are the values that the legend names, and that can be hidden from it. */
function colourings({ colours, types, facts, error_limit: limit }, points, units) {
  const byIds = (column) => ({
    column,
    colour: (id) => idColour(colours, id),
    note: () => [`A colour for each ${column}`],
    keys: [[0, `no ${column}`]],
  });
  const byNames = (column, names, table) => {
    const present = new Set(points[column]);
    const keys = [...names.entries()].filter(([value]) => present.has(value));
    return { column, colour: (value) => table[value] ?? colours.grey, keys };
  };
  const ramp = [...Array.from({ length: NO_ERROR }, (_, level) => errorColour(level)), colours.grey];
  const modes = {
    Instance: byIds("instance"),
    Type: byNames(
      "primitive",
      types.map(({ name }) => name),
      colours.types,
    ),
    "Fit error": {
      column: "error",
      colour: (level) => ramp[level],
      note: () => ["0", swatch(...VIRIDIS), `${units.fromMetres(limit)} or more`],
      keys: [[NO_ERROR, "no fitted surface"]],
    },
    ...(points.object && { Object: byIds("object") }),
    ...(points.object_class && { Class: byNames("object_class", facts.class_names, colours.classes) }),
  };
  for (const mode of Object.values(modes)) mode.hidden = new Set();
  return modes;
}

function showLegend(mode, changed) {
  const toggles = mode.keys.map(([value, name]) => {
    const button = element("button", { type: "button", title: "Show or hide" }, swatch(mode.colour(value)), name);
    button.ariaPressed = !mode.hidden.has(value);
    button.onclick = () => {
      if (!mode.hidden.delete(value)) mode.hidden.add(value);
      button.ariaPressed = !mode.hidden.has(value);
      changed();
    };
    return button;
  });
  byId("legend").replaceChildren(...(mode.note ? [element("span", {}, ...mode.note())] : []), ...toggles);
}

/** Fills `rgba` for points or triangles. Those that lack the mode's column are grey. */
function paint(rgba, columns, mode, grey, { instance: selected, isolated }) {
  const values = columns[mode.column],
    { instance } = columns,
    words = new Uint32Array(rgba.buffer);
  const others = !selected ? PLAIN : isolated ? HIDDEN : DIMMED,
    corners = words.length / instance.length;
  for (let i = 0; i < instance.length; i++) {
    const rgb = values ? mode.colour(values[i]) : grey;
    const state = selected && instance[i] === selected ? SELECTED : mode.hidden.has(values?.[i]) ? HIDDEN : others;
    const word = rgb[0] | (rgb[1] << 8) | (rgb[2] << 16) | (state << 24);
    for (let corner = 0; corner < corners; corner++) words[i * corners + corner] = word;
  }
}
