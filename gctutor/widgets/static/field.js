// Paints shaded contours on a canvas, from a grid of band numbers sent by Python.

/** Copies a binary buffer from the kernel, whose bytes need not be aligned, into a typed array. */
function unpack(view, Type) {
  return new Type(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
}

function paintField(canvas, field, width, height) {
  const [nx, ny] = field.shape;
  const [tx, ty] = field.tintShape;
  const bands = unpack(field.bands, Float32Array);
  const tints = unpack(field.tints, Uint8Array);
  const palette = field.palette.map((hex) => [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16)));
  const shades = Array.from({ length: field.count + 1 }, (_, i) => 0.06 + 0.6 * (1 - i / field.count) ** 1.5);
  const image = new ImageData(width, height);
  const [du, dv] = [(nx - 1) / width, (ny - 1) / height];

  for (let row = 0, at = 0; row < height; row++) {
    const v = (height - row - 0.5) * dv;
    const j = Math.floor(v);
    const tintRow = Math.round((v / (ny - 1)) * (ty - 1));
    for (let column = 0; column < width; column++, at += 4) {
      const u = (column + 0.5) * du;
      const i = Math.floor(u);
      const k = i * ny + j;
      const leftRise = bands[k + 1] - bands[k];
      const rightRise = bands[k + ny + 1] - bands[k + ny];
      const left = bands[k] + (v - j) * leftRise;
      const right = bands[k + ny] + (v - j) * rightRise;
      const value = left + (u - i) * (right - left);

      // The distance in pixels to the nearest contour gives a smooth line of even width.
      const across = (right - left) * du;
      const up = (leftRise + (u - i) * (rightRise - leftRise)) * dv;
      const distance = Math.abs(value - Math.round(value)) / (Math.sqrt(across * across + up * up) + 1e-9);
      const line = distance < 1 ? 0.5 * (1 - distance) : 0;
      const shade = shades[Math.max(0, Math.min(field.count, Math.floor(value)))] * (1 - line);
      const color = palette[tints[Math.round((u / (nx - 1)) * (tx - 1)) * ty + tintRow]];
      for (let c = 0; c < 3; c++) image.data[at + c] = (color[c] * shade + 115 * line) / (shade + line);
      image.data[at + 3] = 255 * (shade + line);
    }
  }
  Object.assign(canvas, { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
}
