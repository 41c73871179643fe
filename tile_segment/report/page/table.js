// The sortable table of the largest instances. It is one stop for the Tab key, and arrows move within it.

const PAGE_ROWS = 200;

class InstanceTable {
  /** `choose(row)` is called when the user picks a row. */
  constructor(instances, { types, colours }, units, choose) {
    const names = Object.keys(instances);
    this.rows = Array.from(instances.instance, (_, i) =>
      Object.fromEntries(names.map((name) => [name, instances[name][i]])),
    );
    this.byInstance = new Map(this.rows.map((row) => [row.instance, row]));
    this.columns = [
      ["instance", "Id", (id) => element("span", {}, swatch(idColour(colours, id)), String(id))],
      ["primitive", "Type", (value) => types[value].name],
      ["points", "Points", count],
      ["area", "Area", (value) => units.area(value)],
      ["radius", "Radius", (value) => units.length(value)],
      ["rms", "RMS", (value) => units.error(value)],
    ];
    Object.assign(this, { choose, body: document.querySelector("#rows tbody"), key: "points", sign: -1 });
    this.headings = this.columns.map(([key, name]) => {
      return element(
        "th",
        { scope: "col" },
        element("button", { type: "button", onclick: () => this.sortBy(key) }, name),
      );
    });
    document.querySelector("#rows thead tr").append(...this.headings);
    const total = sum(types.map((type) => type.instances)),
      listed = this.rows.length;
    byId("table-name").textContent =
      listed < total ? `The ${count(listed)} largest` : total ? "Largest instances" : "No instances";
    const options = types.flatMap(({ name, instances: any }, value) => (any ? [new Option(name, value)] : []));
    byId("filter").append(new Option("all types", ""), ...options);
    byId("filter").onchange = () => this.list();
    byId("more").onclick = () => this.extend(PAGE_ROWS)?.focus();
    this.body.onkeydown = (event) => this.press(event);
    this.list();
  }

  sortBy(key) {
    this.sign = key === this.key ? -this.sign : ["instance", "primitive"].includes(key) ? 1 : -1;
    this.key = key;
    this.list();
  }

  list() {
    const { key, sign } = this,
      type = byId("filter").value;
    const order = (a, b) => Number.isNaN(a[key]) - Number.isNaN(b[key]) || sign * (a[key] - b[key]) || 0;
    this.listed = this.rows.filter((row) => !type || row.primitive === Number(type)).sort(order);
    this.headings.forEach((heading, i) => {
      heading.ariaSort = this.columns[i][0] !== key ? null : sign > 0 ? "ascending" : "descending";
    });
    this.body.replaceChildren();
    this.extend(PAGE_ROWS);
    byId("rows").scrollTop = 0;
  }

  /** Adds lines to the table, and returns the first. */
  extend(more) {
    const start = this.body.rows.length;
    const lines = this.listed.slice(start, start + more).map((row) => {
      const cells = this.columns.map(([key, , write]) => element("td", {}, write(row[key])));
      return element("tr", { onclick: () => this.choose(row) }, ...cells);
    });
    this.body.append(...lines);
    byId("more").hidden = this.body.rows.length === this.listed.length;
    this.mark(this.selected);
    return lines[0];
  }

  /** Highlights a row, and returns its line if the table has come that far. */
  mark(row) {
    this.selected = row;
    const lines = [...this.body.rows],
      current = lines[this.listed.indexOf(row)];
    for (const line of lines) {
      line.ariaCurrent = line === current;
      line.tabIndex = line === (current ?? lines[0]) ? 0 : -1;
    }
    return current;
  }

  /** Highlights a row and scrolls the table to it, but not the page. */
  reveal(row) {
    const line = this.mark(row),
      box = byId("rows");
    const offset = line ? line.offsetTop - box.scrollTop : box.clientHeight / 2;
    if (offset < 30 || offset > box.clientHeight - 30) box.scrollTop += offset - box.clientHeight / 2;
  }

  press(event) {
    const line = event.target,
      next = { ArrowDown: line.nextSibling, ArrowUp: line.previousSibling }[event.key];
    if (!next && event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    (next ?? line).focus();
    (next ?? line).click();
  }
}
