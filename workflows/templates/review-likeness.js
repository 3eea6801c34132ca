// Splits images in two by their features: across the direction in which they spread most, and then by k-means.
let featureBytes = null;

function centredFeatures(which) {
  featureBytes ??= atob(data.features);
  const width = featureBytes.length / images.length;
  const values = new Float32Array(which.length * width);
  const mean = new Float64Array(width);
  which.forEach((image, i) => {
    for (let d = 0; d < width; ++d) mean[d] += values[i * width + d] = (featureBytes.charCodeAt(image * width + d) << 24) >> 24;
  });
  for (let i = 0; i < values.length; ++i) values[i] -= mean[i % width] / which.length;
  return which.map((_, i) => values.subarray(i * width, (i + 1) * width));
}

function dot(a, b) {
  let sum = 0;
  for (let d = 0; d < a.length; ++d) sum += a[d] * b[d];
  return sum;
}

function weightedSum(rows, weightOf) {
  const sum = new Float32Array(rows[0].length);
  for (const row of rows) {
    const weight = weightOf(row);
    for (let d = 0; d < sum.length; ++d) sum[d] += weight * row[d];
  }
  return sum;
}

// The larger half is first. The second is empty if the images are all alike.
function halves(which) {
  const rows = centredFeatures(which);
  let axis = rows.reduce((a, b) => (dot(b, b) > dot(a, a) ? b : a));
  for (let round = 0; round < 8; ++round) {
    const length = Math.sqrt(dot(axis, axis)) || 1;
    axis = weightedSum(rows, (row) => dot(row, axis) / length);
  }
  let sides = rows.map((row) => dot(row, axis) > 0);
  for (let round = 0; round < 10; ++round) {
    const parts = [true, false].map((side) => rows.filter((_, i) => sides[i] === side));
    if (parts.some((part) => !part.length)) break;
    const [a, b] = parts.map((part) => weightedSum(part, () => 1 / part.length));
    const [across, border] = [a.map((value, d) => value - b[d]), (dot(a, a) - dot(b, b)) / 2];
    const before = sides;
    sides = rows.map((row) => dot(row, across) > border);
    if (sides.every((side, i) => side === before[i])) break;
  }
  return [true, false].map((side) => which.filter((_, i) => sides[i] === side)).sort((a, b) => b.length - a.length);
}
