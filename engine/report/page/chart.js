// A line chart. A series is {name, colour, points}, and a point {x, y, low, high, runs}, in order of x.

const margins = { left: 52, right: 14, top: 8, bottom: 36 };

const seriesColours = ["#2b8fdd", "#ee7b30", "#2fae74", "#d9508a", "#8f6fe0", "#c9a400", "#20b2c0", "#8a94a6"];

function seriesColour(index) {
  return seriesColours[index] ?? `hsl(${(index * 137.5) % 360} 55% 55%)`;
}

const swatch = (colour) => html("span", { class: "swatch", style: `background: ${colour}` });

/** Round numbers within a range, about `count` of them. */
function ticks([low, high], count) {
  const rough = (high - low) / Math.max(count, 1);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= 0.75 * rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

/** With a margin, and never of no length. */
function padded([low, high]) {
  const margin = high - low > 1e-9 * Math.abs(high) ? 0.06 * (high - low) : 0.1 * Math.abs(high) || 1;
  return [low - margin, high + margin];
}

/** A mean over a window that is centred, so that the curve does not lag, and narrows to keep its ends. */
function smoothed(points, share) {
  const widest = Math.round((share * points.length) / 2);
  return points.map((point, index) => {
    const reach = Math.min(widest, index, Math.max(points.length - 1 - index, widest >> 1));
    const near = points.slice(index - reach, index + reach + 1);
    const average = (key) => mean(near.map((each) => each[key]));
    return { ...point, y: average("y"), low: average("low"), high: average("high") };
  });
}

function nearestPoint(points, x) {
  return points.reduce((best, point) => (Math.abs(point.x - x) < Math.abs(best.x - x) ? point : best));
}

class Chart {
  /** `view()` gives {series, marks, axis, smoothing, zoom}, and `onZoom` takes a range of x, or null for all. */
  constructor(title, subtitle, view, onZoom) {
    this.view = view;
    this.cursor = svg("rect", { class: "cursor", y: margins.top });
    this.tooltip = html("div", { class: "tooltip card small", hidden: "" });
    this.plot = svg("svg", {
      role: "img",
      "aria-label": `${title} ${subtitle}`,
      pointerdown: (event) => (this.dragStart = this.pixelOf(event)),
      pointermove: (event) => this.point(this.pixelOf(event)),
      pointerup: (event) => {
        const ends = extent([this.dragStart ?? NaN, this.pixelOf(event)]);
        this.dragStart = undefined;
        if (ends[1] - ends[0] > 8) onZoom(ends.map((pixel) => this.xAt(pixel)));
      },
      pointerleave: () => this.leave(),
      dblclick: () => onZoom(null),
    });
    const heading = html("h3", {}, title, " ", span("muted", subtitle));
    this.element = html("figure", { class: "chart card" }, heading, this.plot, this.tooltip);
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  pixelOf(event) {
    return clamp(event.clientX - this.plot.getBoundingClientRect().left, margins.left, margins.left + this.width);
  }

  xAt(pixel) {
    return this.range[0] + ((pixel - margins.left) / this.width) * (this.range[1] - this.range[0]);
  }

  draw() {
    const box = this.plot.getBoundingClientRect();
    if (box.width === 0) return;
    const { series, marks, axis, smoothing, zoom } = this.view();
    this.axis = axis;
    this.width = box.width - margins.left - margins.right;
    const height = box.height - margins.top - margins.bottom;
    this.range = zoom ?? [0, Math.max(0, ...series.map(({ points }) => points.at(-1).x)) || 1];
    const inRange = (points) => points.filter(({ x }) => x >= this.range[0] && x <= this.range[1]);
    this.series = series
      .map((each) => ({ ...each, raw: inRange(each.points), points: inRange(smoothed(each.points, smoothing)) }))
      .filter(({ points }) => points.length > 0);

    // One run shows its raw curve behind the smoothed one, and several show their band.
    const backdrop = ({ raw, points }) => (points.some(({ runs }) => runs > 1) ? points : raw);
    const values = this.series.flatMap(backdrop).flatMap(({ low, high }) => [low, high]);
    const [low, high] = values.length > 0 ? padded(extent(values)) : [0, 1];
    const across = (x) => margins.left + ((x - this.range[0]) / (this.range[1] - this.range[0])) * this.width;
    const down = (y) => margins.top + ((high - y) / (high - low)) * height;
    const trace = (points, key) => points.map((point) => [across(point.x), down(point[key])]);
    const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);

    this.cursor.setAttribute("height", height);
    refill(
      this.plot,
      ticks([low, high], height / 42).map((y) => [
        svg("path", { class: "rule", d: `M${margins.left} ${down(y)}h${this.width}` }),
        label(margins.left - 7, down(y) + 4, "end", formatNumber(y, 6)),
      ]),
      ticks(this.range, this.width / 80).map((x) => label(across(x), box.height - 20, "middle", formatNumber(x, 6))),
      label(margins.left + this.width / 2, box.height - 3, "middle", axis),
      inRange(marks).map(({ name, x }) => [
        svg("path", { class: "rule stage", d: `M${across(x)} ${margins.top}v${height}` }),
        label(across(x) + 5, margins.top + 11, "start", name),
      ]),
      this.series.map((each) =>
        backdrop(each) === each.raw
          ? svg("path", { class: "raw", stroke: each.colour, d: pathThrough(trace(each.raw, "y")) })
          : svg("path", {
              class: "band",
              fill: each.colour,
              d: pathThrough([...trace(each.points, "low"), ...trace(each.points, "high").reverse()]),
            }),
      ),
      this.series.map(({ colour, points }) => {
        const line = trace(points, "y");
        const [cx, cy] = line.at(-1);
        return [
          svg("path", { class: "line", stroke: colour, d: pathThrough(line) }),
          svg("circle", { cx, cy, r: 3, fill: colour }),
        ];
      }),
      this.cursor,
    );
  }

  /** Shows the values under the pointer, and any stretch that is being dragged over. */
  point(pixel) {
    if (this.series.length === 0) return;
    const [left, right] = extent([pixel, this.dragStart ?? pixel]);
    furnish(this.cursor, { x: left, width: Math.max(right - left, 1) }, []);
    const lines = this.series.map(({ name, colour, points }) => {
      const { x, y, low, high, runs } = nearestPoint(points, this.xAt(pixel));
      const spread = runs > 1 ? ` (${formatNumber(low)} to ${formatNumber(high)}, ${runs} runs)` : "";
      const place = ` at ${formatNumber(x)} ${this.axis}${this.series.length > 1 ? `, ${name}` : ""}`;
      return div("key", swatch(colour), html("b", {}, formatNumber(y)), spread, span("muted", place));
    });
    refill(this.tooltip, lines);
    this.tooltip.style.cssText = pixel > margins.left + this.width / 2 ? "left: 12px" : "right: 12px";
    this.tooltip.hidden = false;
  }

  leave() {
    this.dragStart = undefined;
    this.cursor.setAttribute("width", 0);
    this.tooltip.hidden = true;
  }
}
