// Loads the data, and ties the view, the table and the controls together.

class Report {
  constructor(data, points, instances, model) {
    Object.assign(this, { data, points, model, units: new Units(data), selection: { instance: 0, isolated: false } });
    showHeader(data);
    showRun(data, points.instance.length, model, this.units);
    this.table = new InstanceTable(instances, data, this.units, (row) => {
      this.select(row);
      this.viewer?.frame(this.cornersOf(row), 1.6);
    });
    offerChoice("tabs", ["Instances", "Run"], (name) => {
      byId("instances").hidden = name !== "Instances";
      byId("run").hidden = name !== "Run";
    });
    byId("clear").onclick = () => this.select(null);
    byId("isolate").onclick = () => {
      byId("isolate").ariaPressed = this.selection.isolated = !this.selection.isolated;
      this.repaint();
    };
    document.addEventListener("keydown", ({ key }) => key === "Escape" && this.select(null));
    const context = points.instance.length && byId("view").getContext("webgl2", { alpha: false, antialias: false });
    if (context) this.openView(context);
    for (const id of ["tools", "view", "reset", "help"]) byId(id).hidden = !context;
    byId("notice").hidden = Boolean(context);
    byId("notice").textContent = points.instance.length ? "The 3D view needs WebGL 2." : "The scene has no points.";
  }

  openView(context) {
    const { points, data, model } = this,
      home = bulkBox(points.xyz);
    const viewer = (this.viewer = new Viewer(byId("view"), context, pointsIn(home, points.xyz)));
    estimateNormals(points);
    const typical = data.facts.spacing * Math.sqrt(data.facts.considered / points.instance.length);
    const cloud = viewer.addPoints(points, discSizes(points, localSpacing(points.xyz, typical), home));
    if (model) {
      const mesh = viewer.addModel(model.columns);
      offerChoice("layers", ["Model", "Points", "Both"], (name) => {
        [mesh.visible, cloud.visible] = [name !== "Points", name !== "Model"];
        viewer.redraw();
      });
    }
    const modes = colourings(data, points, this.units);
    offerChoice("colouring", Object.keys(modes), (name) => {
      showLegend((this.mode = modes[name]), () => this.repaint());
      this.repaint();
    });
    byId("size").oninput = ({ target }) => viewer.set("pointSize", target.valueAsNumber);
    byId("reset").onclick = () => viewer.reset();
    this.offerCut(home, heightBelowCeiling(points, home));
    this.listen(byId("view"));
  }

  offerCut({ min, max }, first) {
    const slider = byId("cut"),
      step = (max.z - min.z) / slider.max,
      { origin, facts } = this.data;
    slider.oninput = () => {
      const height = min.z + slider.value * step,
        whole = slider.value === slider.max;
      const text = whole
        ? "off"
        : `z ${(origin[2] + height / facts.metres_per_unit[2]).toFixed(this.units.decimals[2] - 1)}`;
      byId("cut-text").value = slider.ariaValueText = text;
      this.viewer.set("cut", whole ? 1e30 : height);
    };
    slider.value = Number.isFinite(first) ? (first - min.z) / step : slider.max;
    slider.oninput();
  }

  listen(canvas) {
    let pressed;
    canvas.addEventListener("pointerdown", (event) => (pressed = event));
    canvas.onclick = ({ offsetX, offsetY }) => {
      if (Math.hypot(offsetX - pressed.offsetX, offsetY - pressed.offsetY) < 5) this.selectAt(offsetX, offsetY);
    };
    canvas.ondblclick = ({ offsetX, offsetY }) => {
      const hit = this.viewer.pick(offsetX, offsetY);
      if (hit) this.viewer.turnAbout(hit.position);
    };
    canvas.onkeydown = (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key === "Enter") this.selectAt(canvas.clientWidth / 2, canvas.clientHeight / 2);
      else if (this.viewer.press(event)) event.preventDefault();
    };
  }

  selectAt(x, y) {
    const hit = this.viewer.pick(x, y),
      names = ["instance", "primitive", "object", "object_class"];
    if (hit) byId("tabs").querySelector("input").click();
    this.select(hit && Object.fromEntries(names.map((name) => [name, hit.columns[name]?.[hit.index]])));
  }

  select(labels) {
    const row = this.table.byInstance.get(labels?.instance);
    this.selection.instance = labels?.instance;
    showSelection(labels, row, this.data, this.units);
    this.table.reveal(row);
    this.repaint();
  }

  repaint() {
    const fill = (rgba, columns) => paint(rgba, columns, this.mode, this.data.colours.grey, this.selection);
    this.viewer?.repaint(fill, Boolean(this.selection.instance));
  }

  cornersOf(row) {
    const { origin, facts } = this.data;
    const [xs, ys, zs] = ["x", "y", "z"].map((axis, i) => {
      return ["min_", "max_"].map((end) => (row[end + axis] - origin[i]) * facts.metres_per_unit[i]);
    });
    return xs.flatMap((x) => ys.flatMap((y) => zs.map((z) => new THREE.Vector3(x, y, z))));
  }
}

async function openReport() {
  byId("notice").textContent = "Loading\u2026";
  const [data, packed] = ["data", "model"].map((id) => JSON.parse(byId(id).textContent));
  const [points, instances] = await Promise.all([data.points, data.instances].map(unpackAll));
  const model = packed && { triangles: packed.triangles, columns: await unpackAll(packed.arrays) };
  window.report = new Report(data, points, instances, model);
}

openReport();
