// The header, the facts of the run, and the parameters of what is selected.

const sum = (values) => values.reduce((total, value) => total + value, 0);

function showHeader({ facts, types }) {
  const title = facts.inputs[0] + (facts.files > 1 ? ` and ${count(facts.files - 1)} more` : "");
  byId("title").textContent = title;
  document.title = `${title} - tile-segment`;
  const figures = {
    Points: count(facts.considered),
    Instances: count(sum(types.map((type) => type.instances))),
    Coverage: percent(sum(types.map((type) => type.points)), facts.considered),
    Time: duration(sum(Object.values(facts.seconds))),
  };
  for (const [name, value] of Object.entries(figures)) {
    byId("headline").append(element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  }
}

/** Each row is [name, cells, share, colour], and ends in a bar. */
function showShares(id, headings, rows) {
  const head = element("tr", {}, ...headings.map((name) => element("th", { scope: "col" }, name)), element("td", {}));
  const body = rows.map(([name, cells, share, colour]) => {
    const bar = element("div", { className: "share" });
    Object.assign(bar.style, { width: `${100 * share || 0}%`, background: colour ? cssColour(colour) : "" });
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, name),
      ...[...cells, bar].map((cell) => element("td", {}, cell)),
    );
  });
  byId(id).append(element("thead", {}, head), element("tbody", {}, ...body));
}

function showCoverage({ facts: { considered }, types, colours }) {
  const row = (name, instances, points, colour) => {
    return [name, [instances, count(points), percent(points, considered)], points / considered, colour];
  };
  const rows = types.flatMap(({ name, instances, points }, i) => {
    return instances ? [row(name, count(instances), points, colours.types[i])] : [];
  });
  rows.push(row("no instance", "", considered - sum(types.map((type) => type.points)), colours.grey));
  showShares("coverage", ["Type", "Instances", "Points", "Share"], rows);
}

function showTimings({ seconds, kept, machine }) {
  const longest = Math.max(...Object.values(seconds)),
    resumed = Object.values(kept).some(Boolean);
  const rows = Object.entries(seconds).map(([name, taken]) => {
    return [name, [duration(taken), ...(resumed ? [percent(kept[name], 1)] : [])], taken / longest];
  });
  showShares("timings", ["Stage", "Time", ...(resumed ? ["From an earlier run"] : [])], rows);
  byId("machine").textContent = machine;
}

function showRun(data, sampled, model, units) {
  const { facts } = data,
    unnamed = facts.files - facts.inputs.length,
    left = facts.points - facts.considered;
  const triangles = model?.columns.instance.length;
  showCoverage(data);
  showTimings(facts);
  showPairs(byId("scene"), {
    Input: [...facts.inputs, ...(unnamed ? [`and ${count(unnamed)} more`] : [])].join("\n"),
    CRS: facts.crs || "not stated",
    Units: facts.units,
    "Left out": left && `${count(left)} points: withheld, noise, or outside the chosen classes and bounds`,
    "In the view": `${count(sampled)} points, ${percent(sampled, facts.considered)}`,
    Model:
      model && `${count(triangles)}${triangles < model.triangles ? ` of ${count(model.triangles)}` : ""} triangles`,
    Spacing: units.fromMetres(facts.spacing),
    Noise: units.fromMetres(facts.noise),
    Cells: `${count(facts.cells)} of ${units.fromMetres(facts.voxel)}`,
    Jobs: count(facts.jobs),
    Version: `tile-segment ${facts.version}`,
  });
  const settings = Object.entries(facts.settings).map(([name, value]) => [name, String(value ?? "default")]);
  showPairs(byId("settings"), Object.fromEntries(settings));
}

function parametersOf(row, type, units) {
  const triple = (prefix) => ["x", "y", "z"].map((axis) => row[prefix + axis]);
  const direction = !Number.isNaN(row.dx) && triple("d").map((value) => (Math.round(value * 1e4) / 1e4).toFixed(4));
  const degrees = (value) => !Number.isNaN(value) && `${value.toFixed(1)}\u00b0`;
  const known = (value, write) => !Number.isNaN(value) && write(value);
  return {
    Points: count(row.points),
    Confidence: known(row.confidence, (value) => value.toFixed(2)),
    "RMS error": units.error(row.rms),
    Noise: units.error(row.noise),
    Area: units.area(row.area),
    Radius: units.length(row.radius),
    "Radius error": units.error(row.radius_error),
    "Arc seen": known(row.arc, (value) => `${value.toFixed(0)}\u00b0`),
    "Minor radius": units.length(row.minor_radius),
    Length: units.length(row.length),
    "Half angle": degrees(row.half_angle),
    Slope: type === "plane" && degrees((Math.acos(Math.min(Math.abs(row.dz), 1)) * 180) / Math.PI),
    [type === "plane" ? "Normal" : "Axis"]: direction && direction.join(", "),
    "Direction error": known(row.direction_error, (value) => `${rounded(Number(value.toFixed(6)))}\u00b0`),
    Centre: units.position(triple("")),
    Bounds: `${units.position(triple("min_"))}\n${units.position(triple("max_"))}`,
  };
}

/** `labels` are those of a point, or null. `row` is its instance's, if the page has it. */
function showSelection(labels, row, { types, colours, facts }, units) {
  byId("prompt").hidden = Boolean(labels);
  byId("selected").hidden = !labels;
  if (!labels) return;
  const { instance, primitive, object, object_class: kind } = labels,
    type = types[primitive].name;
  const name = instance ? `${capital(type)} ${instance}` : "No instance";
  byId("selected-name").replaceChildren(swatch(idColour(colours, instance)), name);
  byId("isolate").hidden = !instance;
  showPairs(byId("parameters"), {
    Object: object !== undefined && String(object || "none"),
    Class: kind !== undefined && (facts.class_names[kind] ?? String(kind)),
    ...(row ? parametersOf(row, type, units) : { Parameters: instance && "Only in the Parquet table, as it is small" }),
  });
}
