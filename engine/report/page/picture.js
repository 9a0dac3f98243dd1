// Paints an episode's drawings. A shape is [kind, 0xRRGGBBAA, size, x, y, x, y...], and then any text.

const [circleKind, lineKind, polygonKind, textKind] = [0, 1, 2, 3];
const characterWidth = 0.6; // of a text's height

/** Puts back each shape that was written as 0, for being as it was a step earlier. */
function restoreShapes({ drawings }) {
  for (let time = 1; time < drawings.length; ++time) {
    drawings[time] = drawings[time].map((shape, index) => shape || drawings[time - 1][index]);
  }
}

/** Part of the way to the next step, unless that is another shape or a leap. */
function glide(from, to, share, longestMove) {
  if (from === to || from[0] !== to[0] || from[1] !== to[1] || from.length !== to.length) return from;
  const moves = (value, index) => index >= 2 && typeof value === "number";
  if (from.some((value, index) => moves(value, index) && Math.abs(to[index] - value) > longestMove)) return from;
  return from.map((value, index) => (moves(value, index) ? value + share * (to[index] - value) : value));
}

function paintShape(context, [kind, colour, size, ...rest], pixel) {
  context.fillStyle = context.strokeStyle = "#" + colour.toString(16).padStart(8, "0");
  context.beginPath();
  if (kind === textKind) {
    const [x, y, text] = rest;
    context.font = `${size}px ui-monospace, monospace`;
    context.fillText(text, x, y + 0.06 * size, characterWidth * size * text.length);
  } else if (kind === circleKind) {
    context.arc(rest[0], rest[1], Math.max(size, pixel), 0, 2 * Math.PI);
    context.fill();
  } else {
    for (let index = 0; index < rest.length; index += 2) context.lineTo(rest[index], rest[index + 1]);
    context.lineWidth = Math.max(size, pixel);
    if (kind === lineKind) context.stroke();
    if (kind === polygonKind) context.fill("evenodd");
  }
}

/** `time` may lie between two steps. */
function paintEpisode(canvas, { drawings, width, height }, time) {
  const [across, down] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const scale = Math.min(across / width, down / height);
  const context = canvas.getContext("2d");
  context.clearRect(0, 0, across, down);
  context.save();
  context.setTransform(scale, 0, 0, scale, (across - scale * width) / 2, (down - scale * height) / 2);
  context.beginPath();
  context.rect(0, 0, width, height);
  context.clip();
  Object.assign(context, { lineCap: "round", textAlign: "center", textBaseline: "middle" });

  const [now, next] = [drawings[Math.floor(time)], drawings[Math.ceil(time)]];
  const longestMove = Math.max(width, height) / 6;
  now.forEach((shape, index) => {
    const shown = next.length === now.length ? glide(shape, next[index], time % 1, longestMove) : shape;
    paintShape(context, shown, devicePixelRatio / scale);
  });
  context.restore();
}
