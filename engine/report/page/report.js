// The page of `shoal report`. A variant is the runs that differ only in their seed and their machine.

const metricOrder = [
  "episode_length",
  "entropy",
  "explained_variance",
  "value_loss",
  "policy_loss",
  "approx_kl",
  "clip_fraction",
  "gradient_norm",
];
const stageOrder = ["gradient", "act", "step", "advantages", "optimizer", "all_reduce", "checkpoints", "other"];

const { variants } = pageData;
const allRuns = variants.flatMap((variant) => variant.runs);
const paths = [...new Set(variants.flatMap((variant) => Object.keys(variant.curves)))];
const returnPaths = paths.filter((path) => path.startsWith("policies.") && path.endsWith(".return_mean"));
const charts = [];
const chartView = { axis: "env steps", smoothing: 0.03, zoom: null };

const policyOf = (path) => path.split(".")[1];
const metricOf = (path) => path.split(".").at(-1);
const inWords = (name) => name.replaceAll("_", " ");
const nameOf = (variant) => [swatch(variant.colour), variant.name];
const rankIn = (order, name) => (order.includes(name) ? order.indexOf(name) : order.length);

/** A sweep is named by its folder, and a variant by no more of its path than tells it from the others. */
function nameVariants() {
  const named = variants.map(({ runs }) => {
    const folders = runs.map((run) => run.folder.split("/").filter((part) => part && part !== "."));
    const parent = folders[0].slice(0, -1);
    const isInSweep = (parts) => parts.at(-1)?.startsWith("seed-") && parts.slice(0, -1).join("/") === parent.join("/");
    if (runs.length > 1 && parent.length > 0 && folders.every(isInSweep)) return { parts: parent, suffix: "" };
    const parts = folders[0].length > 0 ? folders[0] : [runs[0].folder];
    return { parts, suffix: runs.length > 1 ? ` and ${runs.length - 1} more` : "" };
  });
  const shortest = named[0].parts.at(-1).startsWith("seed-") ? 2 : 1;
  const longest = Math.max(...named.map(({ parts }) => parts.length));
  const namesAt = (depth) => named.map(({ parts, suffix }) => parts.slice(-depth).join("/") + suffix);
  let depth = shortest;
  while (depth < longest && new Set(namesAt(depth)).size < variants.length) ++depth;
  namesAt(depth).forEach((name, index) => Object.assign(variants[index], { name, colour: seriesColour(index) }));
}

function formatDuration(seconds) {
  if (seconds < 120) return `${formatNumber(seconds, 3)} s`;
  return seconds < 7200 ? `${formatNumber(seconds / 60, 3)} min` : `${formatNumber(seconds / 3600, 3)} h`;
}

function summary() {
  const cell = (runs, read, format = formatNumber) => {
    const values = runs.map(read).filter(Number.isFinite);
    if (values.length === 0) return "–";
    const [low, high] = extent(values).map((value) => format(value));
    return [format(mean(values)), low !== high && div("muted small", `${low} to ${high}`)];
  };
  const formatRate = (rate) => formatNumber(rate, 3);
  const headings = [
    "Run",
    "Seeds",
    ...returnPaths.map((path) => `Final return, ${policyOf(path)}`),
    "Iterations",
    "Env steps",
    "Agent steps",
    "Time",
    "Env steps/s",
  ];
  const rows = variants.map(({ runs, ...variant }) => [
    nameOf(variant),
    runs.length > 6 ? plural(runs.length, "run") : runs.map((run) => run.seed).join(", "),
    ...returnPaths.map((path) => cell(runs, (run) => run.finalReturns[path])),
    cell(runs, (run) => run.iterations),
    cell(runs, (run) => run.envSteps),
    cell(runs, (run) => run.agentSteps),
    cell(runs, (run) => run.seconds, formatDuration),
    cell(runs, (run) => run.envStepsPerSecond, formatRate),
  ]);
  return [
    div("card", table("figures", headings, rows)),
    allRuns.flatMap((run) => run.notes.map((text) => note(`${run.folder}: ${text}`))),
  ];
}

/** Turns env steps into seconds of training. Past the last timing, the mean pace goes on. */
function clockOf(timings) {
  return (steps) => {
    const after = timings.findIndex(([x]) => x >= steps);
    const [x0, y0] = timings[after - 1] ?? [0, 0];
    const [x1, y1] = timings.at(after);
    return y0 + ((steps - x0) / (x1 - x0 || 1)) * (y1 - y0);
  };
}

const placeOf = ({ curves }) => (chartView.axis === "seconds" ? clockOf(curves.seconds) : (steps) => steps);

function seriesOf(path) {
  return variants
    .filter((variant) => !variant.isHidden && variant.curves[path])
    .map((variant) => {
      const place = placeOf(variant);
      const point = ([x, y, low = y, high = y, runs = 1]) => ({ x: place(x), y, low, high, runs });
      return { name: variant.name, colour: variant.colour, points: variant.curves[path].map(point) };
    });
}

/** Where the stages begin, once for variants that agree. */
function stageMarks() {
  const marks = variants
    .filter((variant) => !variant.isHidden)
    .flatMap((variant) => variant.stages.map(({ name, envSteps }) => ({ name, x: placeOf(variant)(envSteps) })));
  return marks.filter((mark, index) => marks.findIndex(({ x }) => x === mark.x) === index);
}

const resetZoom = html("button", { hidden: "", click: () => changeView({ zoom: null }) }, "Reset zoom");

function changeView(change) {
  Object.assign(chartView, change);
  resetZoom.hidden = !chartView.zoom;
  for (const chart of charts) chart.draw();
}

function addChart(title, subtitle, series) {
  const view = () => ({ ...chartView, series: series(), marks: stageMarks() });
  charts.push(new Chart(title, subtitle, view, (zoom) => changeView({ zoom })));
  return charts.at(-1).element;
}

const chartOf = (path, title, subtitle = "") => addChart(title, subtitle, () => seriesOf(path));

/** A chart for each of the environment's metrics below `prefix`. The entries of a vector share one, for each variant. */
function metricCharts(prefix) {
  const own = paths.filter((path) => path.startsWith(prefix));
  const nameIn = (path) => path.slice(prefix.length).split(".")[0];
  return [...new Set(own.map(nameIn))].map((name) => {
    if (own.includes(prefix + name)) return chartOf(prefix + name, name, "in an episode");
    const entries = own.filter((path) => nameIn(path) === name);
    entries.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
    return variants.map((variant) => {
      const lineOf = (path, index) =>
        seriesOf(path)
          .filter((series) => series.name === variant.name)
          .map((series) => ({ ...series, name: metricOf(path), colour: seriesColour(index) }));
      const chart = addChart(name, variants.length > 1 ? variant.name : "in an episode", () => entries.flatMap(lineOf));
      const keys = entries.map((path, index) => html("span", {}, swatch(seriesColour(index)), metricOf(path)));
      chart.append(div("row small", keys));
      return chart;
    });
  });
}

function toolbar() {
  const toggle = (variant) => (event) => {
    variant.isHidden = !variant.isHidden;
    event.currentTarget.setAttribute("aria-pressed", !variant.isHidden);
    changeView({});
  };
  const legend = variants.map((variant) =>
    html("button", { class: "key", "aria-pressed": true, click: toggle(variant) }, nameOf(variant)),
  );
  const smoothing = html("input", {
    type: "range",
    max: 0.2,
    step: 0.005,
    value: chartView.smoothing,
    input: () => changeView({ smoothing: smoothing.valueAsNumber }),
  });
  const axis = menu("Horizontal axis", ["env steps", "seconds"], () => changeView({ axis: axis.value, zoom: null }));
  return div(
    "toolbar row",
    variants.length > 1 && div("row", legend),
    html("label", {}, "Smoothing", smoothing),
    variants.every((variant) => variant.curves.seconds) && html("label", {}, "Against", axis),
    resetZoom,
    span("muted small", "Drag across a chart to zoom."),
  );
}

function learning() {
  const returns = returnPaths.map((path) => chartOf(path, "Return", policyOf(path)));
  const own = metricCharts("environment.");
  const rating = paths.find((path) => path.startsWith("policies.") && path.endsWith(".rating"));
  const meaning =
    "A return is one agent's sum of rewards over an episode, and a final one is the mean over the last tenth of training.";
  const band = " A line is the mean over seeds, and its band runs from the lowest to the highest.";
  return section(
    "Learning",
    html("p", { class: "muted small" }, allRuns.length > variants.length ? meaning + band : meaning),
    returns.length === 0 && note("No episode has ended yet, so there are no returns."),
    div("charts large", rating && chartOf(rating, "Rating", "Elo, against its own snapshots"), returns, own),
  );
}

function evaluation() {
  const returns = paths.filter((path) => path.startsWith("eval.policies.")).sort().reverse();
  const own = [...returns.map((path) => chartOf(path, "Return", path.split(".")[2])), ...metricCharts("eval.environment.")];
  return own.length > 0 && section("Evaluation", div("charts large", own));
}

function statistics() {
  const { metric, evaluated, normalized, groups, methods, improvements } = pageData.statistics;
  const range = ([low, high]) => `${formatNumber(low)} to ${formatNumber(high)}`;
  const row = ([name, runs, average, iqm, interval]) => [
    name,
    String(runs),
    formatNumber(average),
    formatNumber(iqm),
    runs > 1 ? range(interval) : "–",
  ];
  const card = (headings, rows) => rows.length > 0 && div("card", table("figures", headings, rows));
  const summaries = (title, rows) => card([title, "Runs", "Mean", "Interquartile mean", "95% interval"], rows.map(row));
  const odds = improvements.map(([method, over, chance, interval]) => [method, over, formatNumber(chance), range(interval)]);
  const when = evaluated ? "in a run's last evaluation" : "over the last tenth of a run's training";
  return (
    allRuns.length > 1 &&
    section(
      "Statistics",
      html("p", { class: "muted small" }, `A score is ${metric}, ${when}.`),
      div(
        "stack",
        summaries("Group", groups),
        summaries(normalized ? "All tasks, each scaled to [0, 1]" : "All tasks", methods),
        card(["A run of", "beats a run of", "with probability", "95% interval"], odds),
      ),
    )
  );
}

function timeShares(variant) {
  const timed = variant.runs.map((run) => run.timeShares).filter((shares) => Object.keys(shares).length > 0);
  if (timed.length === 0) return null;
  const stages = [...new Set(timed.flatMap(Object.keys))].map((name) => ({
    name: inWords(name),
    colour: seriesColour(rankIn(stageOrder, name)),
    percent: 100 * mean(timed.map((shares) => shares[name] ?? 0)),
  }));
  stages.sort((a, b) => b.percent - a.percent);
  const bar = ({ name, colour, percent }) =>
    html("span", { title: name, style: `width: ${percent}%; background: ${colour}` });
  const label = ({ name, colour, percent }) => html("span", {}, swatch(colour), `${name} ${percent.toFixed(1)}%`);
  const title = variants.length > 1 && div("key", variant.name);
  return html("div", {}, title, div("shares", stages.map(bar)), div("row small", stages.map(label)));
}

function speed() {
  if (!paths.includes("env_steps_per_second")) return section("Speed", note("No timing has been logged."));
  const shares = variants.map(timeShares).filter(Boolean);
  const throughput = chartOf("env_steps_per_second", "Throughput", "env steps per second");
  const stages = shares.length > 0 ? shares : html("p", { class: "muted" }, "The stages have not been timed.");
  const card = div("card stack", html("h3", {}, "Where the time went"), stages);
  return section("Speed", div("charts large", throughput, card));
}

function otherMetrics() {
  const others = paths.filter((path) => path.startsWith("policies.") && !/\.(return_mean|rating)$/.test(path));
  others.sort((a, b) => rankIn(metricOrder, metricOf(a)) - rankIn(metricOrder, metricOf(b)));
  const chart = (path) => chartOf(path, inWords(metricOf(path)));
  const policies = [...new Set(others.map(policyOf))].map((policy, index) => {
    const own = div("charts", others.filter((path) => policyOf(path) === policy).map(chart));
    return html("details", { class: "policy", ...(index === 0 && { open: "" }) }, html("summary", {}, policy), own);
  });
  return policies.length > 0 && section("Each policy's metrics", policies);
}

function replays() {
  const attempted = variants.filter((variant) => variant.replay || variant.whyNoReplay);
  const panes = attempted.map(({ replay, whyNoReplay }) => {
    if (!replay) return note(`There is no replay: ${whyNoReplay}`);
    const player = new Player(replay);
    player.element.addEventListener("keydown", (event) => player.handleKey(event));
    return player.element;
  });
  const showChosen = () => panes.forEach((pane, index) => (pane.hidden = index !== choice.selectedIndex));
  const folders = attempted.map(({ runs }) => runs[0].folder);
  const choice = menu("Run to replay", folders, showChosen);
  showChosen();
  return section("Replay", allRuns.length > 1 && html("p", {}, choice), panes);
}

function settings(rows) {
  const cells = ({ key, values }) => [key, ...values.map((distinct) => distinct.join(", ") || "–")];
  return table("settings", ["Key", ...variants.map(nameOf)], rows.map(cells));
}

function differences() {
  const rows = pageData.config.filter((row) => row.differs);
  return rows.length > 0 && section("Keys that differ", div("card", settings(rows)));
}

function config() {
  const attributes = { class: "card", ...(variants.length === 1 && { open: "" }) };
  return section("Config", html("details", attributes, html("summary", {}, "Every key"), settings(pageData.config)));
}

nameVariants();
const environments = [...new Set(variants.map((variant) => variant.environment))].filter(Boolean);
showPage(
  variants.length > 3 ? `${variants.length} configs` : variants.map((variant) => variant.name).join(" against "),
  [...environments, plural(allRuns.length, "run"), `shoal ${pageData.version}`].join(" · "),
  summary(),
  differences(),
  toolbar(),
  learning(),
  evaluation(),
  statistics(),
  replays(),
  speed(),
  otherMetrics(),
  config(),
);
