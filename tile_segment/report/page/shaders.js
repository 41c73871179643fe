// Points are discs in their surface's plane. Depth is logarithmic, and a last pass darkens what lies behind an edge.

const COLOUR_PASS = 0,
  PICK_PASS = 1,
  GHOST_PASS = 2; // ghosts show the selection through whatever hides it

const SHARED = `
  uniform float cut, pointSize, pixelRatio, focalLength, nearest;
  uniform int pass;
  uniform vec2 screen;
  const float OCTAVES = 40.0;
  varying vec3 centre;
  flat varying vec4 tint, identity;`;

const VERTEX = `${SHARED}
  attribute vec4 rgba;
  int place(int index, int layer) {
    int state = int(rgba.a);
    vec4 seen = modelViewMatrix * vec4(position, 1.0);
    centre = seen.xyz;
    gl_Position = projectionMatrix * seen;
    tint = vec4(rgba.rgb / 255.0, rgba.a);
    if (state == ${DIMMED}) tint.rgb = mix(tint.rgb, vec3(0.3), 0.72);
    identity = vec4(index & 255, index >> 8 & 255, index >> 16 & 255, layer) / 255.0;
    return state;
  }`;

const FRAGMENT = `${SHARED}
  void finish(float depth, vec3 normal) {
    float light = 0.55 + 0.42 * abs(dot(normal, normalize(vec3(-0.35, 0.6, 0.7)))) + 0.1 * abs(normal.z);
    gl_FragColor = pass == ${PICK_PASS} ? identity : vec4(tint.rgb * light, 1.0);
    gl_FragDepth = log2(max(depth / nearest, 1.0)) / OCTAVES;
  }`;

const POINT_SHADERS = {
  vertexShader: `${VERTEX}
    attribute float spacing;
    flat varying vec4 disc;
    void main() {
      int state = place(gl_VertexID, 1);
      bool fitted = dot(normal, normal) > 0.0;
      float pixel = -centre.z / focalLength, radius = (fitted ? 0.85 : 0.4) * pointSize * spacing;
      float across = clamp(2.0 * radius / pixel, 1.5 * pixelRatio, (fitted ? 48.0 : 12.0) * pixelRatio);
      gl_PointSize = pass == ${GHOST_PASS} ? pixelRatio : across;
      disc = vec4(fitted ? normalize(normalMatrix * normal) : vec3(0.0), 0.5 * across * pixel);
      bool shown = state == ${SELECTED} || (pass != ${GHOST_PASS} && state != ${HIDDEN} && position.z <= cut);
      if (!shown) gl_Position = vec4(2.0, 2.0, 2.0, 1.0);
    }`,
  fragmentShader: `${FRAGMENT}
    flat varying vec4 disc;
    void main() {
      vec3 ray = vec3((gl_FragCoord.xy - 0.5 * screen) / focalLength, -1.0), toEye = normalize(-centre);
      vec3 facing = abs(dot(disc.xyz, toEye)) > 0.15 ? disc.xyz : vec3(0.0, 0.0, 1.0);
      float depth = dot(centre, facing) / dot(ray, facing);
      bool tiny = disc.w * focalLength < -1.2 * centre.z;
      if (!tiny && distance(depth * ray, centre) > disc.w) discard;
      finish(depth, dot(disc.xyz, disc.xyz) > 0.0 ? disc.xyz : toEye);
    }`,
};

const MODEL_SHADERS = {
  vertexShader: `${VERTEX}
    varying vec3 weights;
    varying float height;
    void main() {
      place(gl_VertexID / 3, 2);
      weights = vec3(equal(ivec3(gl_VertexID % 3), ivec3(0, 1, 2)));
      height = position.z;
    }`,
  fragmentShader: `${FRAGMENT}
    varying vec3 weights;
    varying float height;
    void main() {
      vec3 normal = normalize(cross(dFdx(centre), dFdy(centre))), fromEdge = weights / fwidth(weights);
      int state = int(tint.a);
      if (state != ${SELECTED} && (pass == ${GHOST_PASS} || state == ${HIDDEN} || height > cut)) discard;
      float inside = smoothstep(0.0, pixelRatio, min(fromEdge.x, min(fromEdge.y, fromEdge.z)));
      if (pass == ${GHOST_PASS} && inside > 0.5) discard;
      finish(-centre.z, normal);
      if (pass == ${COLOUR_PASS}) gl_FragColor.rgb *= 0.75 + 0.25 * inside;
    }`,
};

const EYE_DOME_SHADERS = {
  vertexShader: "void main() { gl_Position = vec4(position.xy, 0.0, 1.0); }",
  fragmentShader: `${SHARED.replace(/.*varying.*/g, "")}
    uniform sampler2D colours, depths;
    void main() {
      vec2 at = gl_FragCoord.xy / screen;
      float depth = texture2D(depths, at).r, behind = 0.0;
      for (int i = 0; i < 8; i++) {
        vec2 offset = 1.4 * pixelRatio * vec2(cos(float(i) * 0.7854), sin(float(i) * 0.7854)) / screen;
        behind += clamp((depth - texture2D(depths, at + offset).r) * OCTAVES, 0.0, 0.04);
      }
      vec3 back = mix(vec3(0.063, 0.072, 0.09), vec3(0.13, 0.15, 0.185), at.y);
      gl_FragColor = vec4(depth < 1.0 ? texture2D(colours, at).rgb * exp(-5.0 * behind) : back, 1.0);
      gl_FragDepth = depth;
    }`,
};
