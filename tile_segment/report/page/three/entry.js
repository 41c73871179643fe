// The parts of three.js that the page uses. README.md has the command that bundles them.
export {
  Box3, BufferAttribute, BufferGeometry, DepthTexture, DoubleSide, FloatType, Mesh, PerspectiveCamera,
  PlaneGeometry, Points, Scene, ShaderMaterial, Vector2, Vector3, WebGLRenderer, WebGLRenderTarget,
} from "three";
export { OrbitControls } from "three/addons/controls/OrbitControls.js";
