// The 3D view. It draws only when something has changed.

const FIELD_OF_VIEW = 40; // degrees
const PICK_REACH = 6; // pixels

class Viewer {
  /** `home` has the points that the first view must show. */
  constructor(canvas, context, home) {
    Object.assign(this, { canvas, home, layers: [], scene: new THREE.Scene() });
    this.renderer = new THREE.WebGLRenderer({ canvas, context });
    this.renderer.autoClear = false;
    this.renderer.setClearAlpha(0);
    const size = new THREE.Box3().setFromPoints(home).getSize(new THREE.Vector3()).length() || 1;
    this.camera = new THREE.PerspectiveCamera(FIELD_OF_VIEW, 1, size * 1e-5, size * 100);
    this.camera.up.set(0, 0, 1);
    this.controls = new THREE.OrbitControls(this.camera, canvas);
    Object.assign(this.controls, { zoomToCursor: true, minDistance: size * 1e-4, maxDistance: size * 50 });
    this.controls.addEventListener("change", () => this.redraw());
    const depthTexture = new THREE.DepthTexture(1, 1, THREE.FloatType);
    this.target = new THREE.WebGLRenderTarget(1, 1, { depthTexture });
    const values = { cut: 1e30, pointSize: 1, pixelRatio: 1, focalLength: 1, pass: COLOUR_PASS };
    Object.assign(values, { screen: new THREE.Vector2(), nearest: this.camera.near });
    Object.assign(values, { colours: this.target.texture, depths: depthTexture });
    this.uniforms = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }]));
    this.eyeDome = new THREE.Mesh(new THREE.PlaneGeometry(2, 2), this.material(EYE_DOME_SHADERS));
    this.eyeDome.frustumCulled = false;
    new ResizeObserver(() => this.resize()).observe(canvas);
    canvas.addEventListener("webglcontextrestored", () => this.redraw());
    this.resize();
    this.reset();
  }

  material(shaders) {
    return new THREE.ShaderMaterial({ ...shaders, uniforms: this.uniforms, side: THREE.DoubleSide });
  }

  /** `attributes` maps names to [array, width]. `columns` has the labels of each point or triangle. */
  addLayer(Kind, shaders, columns, attributes) {
    const geometry = new THREE.BufferGeometry(),
      rgba = new Uint8Array((attributes.position[0].length / 3) * 4);
    for (const [name, [array, width]] of Object.entries({ ...attributes, rgba: [rgba, 4] })) {
      geometry.setAttribute(name, new THREE.BufferAttribute(array, width));
    }
    const drawn = Object.assign(new Kind(geometry, this.material(shaders)), { frustumCulled: false });
    this.scene.add(drawn);
    this.layers.push({ drawn, columns });
    return drawn;
  }

  addPoints(points, spacing) {
    const attributes = { position: [points.xyz, 3], normal: [points.normal, 3], spacing: [spacing, 1] };
    return this.addLayer(THREE.Points, POINT_SHADERS, points, attributes);
  }

  addModel(model) {
    const position = new Float32Array(3 * model.corners.length);
    model.corners.forEach((vertex, i) => position.set(model.xyz.subarray(3 * vertex, 3 * vertex + 3), 3 * i));
    return this.addLayer(THREE.Mesh, MODEL_SHADERS, model, { position: [position, 3] });
  }

  /** `fill(rgba, columns)` colours one layer. */
  repaint(fill, ghosts) {
    for (const { drawn, columns } of this.layers) {
      fill(drawn.geometry.attributes.rgba.array, columns);
      drawn.geometry.attributes.rgba.needsUpdate = true;
    }
    this.ghosts = ghosts;
    this.redraw();
  }

  set(name, value) {
    this.uniforms[name].value = value;
    this.redraw();
  }

  resize() {
    const ratio = Math.min(devicePixelRatio, 2),
      { clientWidth, clientHeight } = this.canvas;
    const [width, height] = [clientWidth, clientHeight].map((side) => Math.max(Math.round(side * ratio), 1));
    this.renderer.setSize(width, height, false);
    this.target.setSize(width, height);
    this.camera.aspect = width / height;
    this.camera.updateProjectionMatrix();
    this.uniforms.screen.value.set(width, height);
    this.set("pixelRatio", ratio);
    this.set("focalLength", (height / 2) * this.camera.projectionMatrix.elements[5]);
  }

  reset() {
    this.camera.position.copy(this.controls.target).add(new THREE.Vector3(0.45, -0.8, 0.8));
    this.frame(this.home, 1.15);
  }

  /** Moves the camera, without turning it, to where these points fill 1 / margin of the view. */
  frame(points, margin) {
    const { camera, controls } = this,
      scales = camera.projectionMatrix.elements;
    camera.lookAt(controls.target);
    const turn = camera.quaternion.clone().invert(),
      seen = points.map((point) => point.clone().applyQuaternion(turn));
    const middle = new THREE.Box3().setFromPoints(seen).getCenter(new THREE.Vector3());
    // Each side of the view is a plane. Pushed in until they touch the points, opposite sides meet at the camera.
    const heights = [
      ["x", scales[0]],
      ["y", scales[5]],
    ].map(([axis, scale]) => {
      const [high, low] = [1, -1].map((side) => Math.max(...seen.map((at) => at.z + side * margin * scale * at[axis])));
      middle[axis] = (high - low) / (2 * margin * scale);
      return (high + low) / 2;
    });
    const distance = Math.max(Math.max(...heights) - middle.z, 100 * controls.minDistance);
    camera.position.sub(controls.target).setLength(distance).add(middle.applyQuaternion(camera.quaternion));
    controls.target.copy(middle);
    controls.update();
    this.redraw();
  }

  turnAbout(point) {
    this.controls.target.copy(point);
    this.controls.update();
  }

  /** Whether the key moved the camera. */
  press({ key, shiftKey }) {
    const { controls } = this,
      zoom = { "+": 0.8, "=": 0.8, "-": 1.25 }[key];
    const arrow = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[key];
    if (key === "Home") this.reset();
    else if (zoom) controls.dollyIn(zoom);
    else if (!arrow) return false;
    else if (shiftKey) controls.pan(30 * arrow[0], 30 * arrow[1]);
    else {
      controls.rotateLeft(0.1 * arrow[0]);
      controls.rotateUp(0.1 * arrow[1]);
    }
    return true;
  }

  /** The point or triangle nearest to a place on the canvas, as { columns, index, position }, if there is one. */
  pick(x, y) {
    const ratio = this.uniforms.pixelRatio.value,
      reach = Math.round(PICK_REACH * ratio),
      side = 2 * reach + 1;
    const { width, height } = this.target,
      pixels = new Uint8Array(4 * side * side);
    const [atX, atY] = [Math.floor(x * ratio), height - 1 - Math.floor(y * ratio)];
    const left = Math.max(Math.min(atX - reach, width - side), 0),
      bottom = Math.max(Math.min(atY - reach, height - side), 0);
    this.drawScene(PICK_PASS, this.target);
    this.renderer.readRenderTargetPixels(this.target, left, bottom, side, side, pixels);
    const away = (i) => Math.hypot(left + (i % side) - atX, bottom + Math.floor(i / side) - atY);
    const [best] = [...Array(side * side).keys()].filter((i) => pixels[4 * i + 3]).sort((a, b) => away(a) - away(b));
    if (best === undefined) return null;
    const [low, middle, high, layer] = pixels.subarray(4 * best),
      index = low | (middle << 8) | (high << 16);
    const { drawn, columns } = this.layers[layer - 1];
    const position = new THREE.Vector3().fromBufferAttribute(
      drawn.geometry.attributes.position,
      drawn.isMesh ? 3 * index : index,
    );
    return { columns, index, position };
  }

  redraw() {
    this.pending ||= requestAnimationFrame(() => {
      this.pending = 0;
      this.drawScene(COLOUR_PASS, this.target);
      this.renderer.setRenderTarget(null);
      this.renderer.clear();
      this.renderer.render(this.eyeDome, this.camera);
      if (this.ghosts) this.drawScene(GHOST_PASS, null);
    });
  }

  drawScene(pass, target) {
    this.uniforms.pass.value = pass;
    this.renderer.setRenderTarget(target);
    this.renderer.clear(pass !== GHOST_PASS);
    this.renderer.render(this.scene, this.camera);
  }
}
