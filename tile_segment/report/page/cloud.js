// What the view must know of the points: where most are, how far apart, and whether a ceiling hides the rest.

const PLANE = 1;

const quantile = (sorted, share) => sorted[Math.round(share * (sorted.length - 1))] ?? 0;

/** Up to 30,000 evenly spread values of one column, in order. */
function sortedColumn(values, column, width) {
  const rows = values.length / width,
    stride = Math.ceil(rows / 30000) || 1;
  return Float32Array.from({ length: Math.ceil(rows / stride) }, (_, i) => values[i * stride * width + column]).sort();
}

/** The box of the points, without those that lie far beyond the bulk. */
function bulkBox(xyz) {
  const axes = [0, 1, 2].map((axis) => sortedColumn(xyz, axis, 3));
  const margin = 0.25 * Math.max(...axes.map((sorted) => quantile(sorted, 0.95) - quantile(sorted, 0.05)));
  const low = axes.map((sorted) => Math.max(quantile(sorted, 0.001), quantile(sorted, 0.05) - margin));
  const high = axes.map((sorted) => Math.min(quantile(sorted, 0.999), quantile(sorted, 0.95) + margin));
  return new THREE.Box3(new THREE.Vector3(...low), new THREE.Vector3(...high));
}

/** A few thousand of the points in a box. */
function pointsIn(box, xyz) {
  const stride = Math.ceil(xyz.length / 15000),
    length = Math.ceil(xyz.length / 3 / stride);
  const some = Array.from({ length }, (_, i) => new THREE.Vector3().fromArray(xyz, 3 * stride * i));
  return [box.getCenter(new THREE.Vector3()), ...some.filter((point) => box.containsPoint(point))];
}

/** Each point's distance to its neighbours, from the smallest grid cell that holds several. Cells are hashed. */
function localSpacing(xyz, least) {
  const spacing = new Float32Array(xyz.length / 3),
    slots = new Uint32Array(spacing.length);
  const counts = new Uint16Array(1 << 22);
  let open = new Uint32Array(spacing.length).map((_, i) => i);
  for (let cell = least, level = 0; open.length; cell *= 2, level++) {
    counts.fill(0);
    for (let k = 0; k < open.length; k++) {
      const at = 3 * open[k];
      let hash = 0;
      for (let axis = 0; axis < 3; axis++)
        hash = Math.imul(hash ^ (hash >>> 15) ^ Math.floor(xyz[at + axis] / cell), 0x9e3779b1);
      counts[(slots[open[k]] = hash >>> 10)]++;
    }
    open = open.filter((i) => {
      spacing[i] = cell / Math.sqrt(counts[slots[i]]);
      return counts[slots[i]] < 6 && level < 8;
    });
  }
  return spacing;
}

/** Spacings for drawing. Strays and the rims of thin parts must stay small, but a plane may fill wide gaps. */
function discSizes({ primitive }, spacing, box) {
  const most = 1.5 * quantile(sortedColumn(spacing, 0, 1), 0.7);
  const mostOnPlane = Math.max(most, box.min.distanceTo(box.max) / 200);
  return spacing.map((value, i) => {
    let density = 0;
    for (let j = i - 9; j <= i + 9; j += 3) density += 1 / (spacing[j] ?? value);
    return Math.min(value, (1.2 * 7) / density, primitive[i] === PLANE ? mostOnPlane : most);
  });
}

/** Gives each point of a free-form surface the normal of its neighbours in the list, which are near it in space. */
function estimateNormals({ xyz, normal, instance }) {
  for (let i = 0, at = 0; i < instance.length; i++, at += 3) {
    if (!instance[i] || normal[at] || normal[at + 1] || normal[at + 2]) continue;
    let xx = 0,
      xy = 0,
      xz = 0,
      yy = 0,
      yz = 0,
      zz = 0;
    for (let j = Math.max(i - 40, 0); j < Math.min(i + 41, instance.length); j += 3) {
      if (instance[j] !== instance[i]) continue;
      const x = xyz[3 * j] - xyz[at],
        y = xyz[3 * j + 1] - xyz[at + 1],
        z = xyz[3 * j + 2] - xyz[at + 2];
      const weight = 1 / (x * x + y * y + z * z || 1);
      ((xx += weight * x * x), (xy += weight * x * y), (xz += weight * x * z));
      ((yy += weight * y * y), (yz += weight * y * z), (zz += weight * z * z));
    }
    // Each row of the adjugate is close to a multiple of the normal. The one with the largest diagonal is the surest.
    const a = yy * zz - yz * yz,
      b = xx * zz - xz * xz,
      c = xx * yy - xy * xy;
    const d = xz * yz - xy * zz,
      e = xy * yz - xz * yy,
      f = xy * xz - xx * yz,
      most = Math.max(a, b, c);
    const row = most === a ? [a, d, e] : most === b ? [d, b, f] : [e, f, c];
    for (let axis = 0; axis < 3; axis++) normal[at + axis] = (100 * row[axis]) / most;
  }
}

/** A height below the ceiling if much of the plan has a level surface above another, and otherwise Infinity. */
function heightBelowCeiling({ xyz, normal }, box) {
  const side = 48,
    cell = Math.max(box.max.x - box.min.x, box.max.y - box.min.y) / side;
  const floors = new Float32Array(side * side).fill(Infinity),
    tops = new Float32Array(side * side).fill(-Infinity);
  for (let at = 0; at < xyz.length; at += 3) {
    const x = Math.floor((xyz[at] - box.min.x) / cell),
      y = Math.floor((xyz[at + 1] - box.min.y) / cell);
    const level = Math.abs(normal[at + 2]) > 5 * Math.hypot(normal[at], normal[at + 1]);
    if (!level || !(x >= 0 && x < side && y >= 0 && y < side)) continue;
    floors[x * side + y] = Math.min(floors[x * side + y], xyz[at + 2]);
    tops[x * side + y] = Math.max(tops[x * side + y], xyz[at + 2]);
  }
  const height = box.max.z - box.min.z;
  const ceilings = tops.filter((top, i) => top - floors[i] > Math.max(0.5 * height, 1.8)).sort();
  const covered = ceilings.length > 0.3 * tops.filter(Number.isFinite).length;
  return covered ? quantile(ceilings, 0.25) - 0.15 * height : Infinity;
}
