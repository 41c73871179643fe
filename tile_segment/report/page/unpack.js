// Reads what packing.py wrote.

const ARRAYS = {
  uint8: Uint8Array,
  int8: Int8Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

async function unpack({ type, width, data, step }) {
  const text = atob(data),
    deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const rowBytes = width * ARRAYS[type].BYTES_PER_ELEMENT,
    rows = planes.length / rowBytes;
  const bytes = new Uint8Array(planes.length);
  for (let plane = 0; plane < rowBytes; plane++) {
    for (let row = 0; row < rows; row++) bytes[row * rowBytes + plane] = planes[plane * rows + row];
  }
  const values = new ARRAYS[type](bytes.buffer);
  return step ? followMoves(values, step) : values;
}

function followMoves(moves, step) {
  const xyz = new Float32Array(moves.length),
    at = [0, 0, 0];
  for (let i = 0; i < moves.length; i++) xyz[i] = (at[i % 3] += (moves[i] >>> 1) ^ -(moves[i] & 1)) * step;
  return xyz;
}

async function unpackAll(packed) {
  const entries = Object.entries(packed).map(async ([name, each]) => [name, await unpack(each)]);
  return Object.fromEntries(await Promise.all(entries));
}
