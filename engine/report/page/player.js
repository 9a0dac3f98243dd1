// Plays recorded episodes, with their returns and values beside them.

const speeds = [0.1, 0.25, 0.5, 1, 2, 4, 8];
const restAtEnd = 0.8; // seconds
const icons = {
  play: "M3 1l12 7-12 7z",
  pause: "M3 2h4v12H3zM9 2h4v12H9z",
  back: "M3 3h2v10H3zM13 3v10L5 8z",
  forward: "M11 3h2v10h-2zM3 3v10l8-5z",
};
const endings = { terminated: "ended by the rules", truncated: "ended by the time limit", cut: "cut short" };
const keyHelp = [
  ["Space", "play or pause"],
  ["← →", "a step; with Shift, ten"],
  ["Home End", "first or last step"],
  ["[ ]", "episode"],
  ["− +", "speed"],
];

const icon = (name) => svg("svg", { viewBox: "0 0 16 16" }, svg("path", { d: icons[name] }));

function menu(label, options, change) {
  const items = options.map((option) => html("option", {}, option));
  return html("select", { "aria-label": label, change }, items);
}

/** One policy's return over an episode, with a mark at the step shown. */
class Score {
  constructor({ name, source }, returns) {
    this.returns = returns;
    const [low, high] = extent(returns);
    const points = returns.map((value, time) => [time, high > low ? (100 * (high - value)) / (high - low) : 50]);
    this.value = html("output", { "aria-live": "off" });
    this.mark = svg("path", { stroke: "var(--muted)" });
    const heading = div("score", span("key", name), this.value);
    const frame = { class: "spark", viewBox: `0 -8 ${returns.length - 1} 116`, preserveAspectRatio: "none" };
    const line = svg("path", { d: pathThrough(points), stroke: "var(--accent)", "stroke-width": 2 });
    const outcome = div("muted small key", `${formatNumber(returns.at(-1))} in the end · ${source}`);
    this.element = html("div", {}, heading, svg("svg", frame, line, this.mark), outcome);
  }

  show(step) {
    this.value.textContent = formatNumber(this.returns[step]);
    this.mark.setAttribute("d", `M${step} -8V108`);
  }
}

/** A track at one step, with a line for each agent or entity. */
function describeTrack(track, values, step) {
  if (step < track.firstTime) return "–";
  const format = (value) => (Number.isInteger(value) ? String(value) : formatNumber(value ?? NaN)).padStart(10);
  const lines = Array.from({ length: track.rows }, (_, row) => {
    const first = ((step - track.firstTime) * track.rows + row) * track.columns;
    const cells = values.slice(first, first + track.columns).map(format);
    return String(row).padStart(3) + cells.join("") + (track.allColumns > track.columns ? " …" : "");
  });
  if (track.allRows > track.rows) lines.push(`and ${track.allRows - track.rows} more`);
  return lines.join("\n");
}

class Player {
  constructor(replay) {
    this.replay = replay;
    replay.episodes.forEach(restoreShapes);
    this.element = html("div", { class: "player", tabindex: -1 }, this.buildStage(), this.buildPanel());
    this.chooseSpeed(speeds.indexOf(1));
    this.chooseEpisode(0);
    this.setPlaying(!matchMedia("(prefers-reduced-motion: reduce)").matches);
    new ResizeObserver(() => this.show()).observe(this.canvas);
    new IntersectionObserver((changes) => (this.isInSight = changes.at(-1).isIntersecting)).observe(this.canvas);
  }

  get episode() {
    return this.replay.episodes[this.episodeMenu.selectedIndex];
  }

  get step() {
    return Math.min(Math.floor(this.time), this.episode.steps);
  }

  buildStage() {
    const button = (label, name, click) => html("button", { "aria-label": label, title: label, click }, icon(name));
    this.canvas = html("canvas", {
      role: "img",
      "aria-label": `An episode of ${this.replay.environment}`,
      style: `background: ${this.replay.background}`,
      click: () => this.toggle(),
    });
    this.playButton = html("button", { class: "play", click: () => this.toggle() });
    this.scrubber = html("input", {
      class: "scrubber",
      type: "range",
      "aria-label": "Step",
      input: () => this.seek(this.scrubber.valueAsNumber),
    });
    this.clock = span("clock");
    const speedNames = speeds.map((speed) => `${speed}×`);
    this.speedMenu = menu("Speed", speedNames, () => this.show());
    this.repeat = html("input", { type: "checkbox", checked: "" });
    const back = button("Step back", "back", () => this.seek(this.step - 1));
    const forward = button("Step forward", "forward", () => this.seek(this.step + 1));
    const loop = html("label", {}, this.repeat, "Loop");
    const controls = div("row", this.playButton, back, forward, this.scrubber, this.clock, this.speedMenu, loop);
    return div("stack", this.canvas, controls, this.replay.notes.map(note));
  }

  buildPanel() {
    const titles = this.replay.episodes.map(({ steps }, index) => `Episode ${index + 1} · ${plural(steps, "step")}`);
    this.episodeMenu = menu("Episode", titles, () => this.chooseEpisode(this.episodeMenu.selectedIndex));
    this.outcome = div("muted small");
    this.scoreList = div("stack");
    this.trackTexts = this.replay.tracks.map(() => html("pre"));
    const tracks = this.replay.tracks.map(({ kind, name }, index) => [
      html("h3", {}, `${kind}: ${name}`),
      this.trackTexts[index],
    ]);
    this.values = html(
      "details",
      { class: "card", toggle: () => this.show() },
      html("summary", {}, "State, actions and rewards"),
      div("values", tracks),
    );
    const keycaps = (names) => names.split(" ").map((name) => [html("kbd", {}, name), " "]);
    const keys = keyHelp.map(([names, effect]) => html("div", {}, keycaps(names), effect));
    const card = div("card stack", this.episodeMenu, this.outcome, html("h3", {}, "Return so far"), this.scoreList);
    return div("stack", card, this.values, div("muted small", keys));
  }

  chooseEpisode(index) {
    const { episodes, policies, greedy } = this.replay;
    this.episodeMenu.selectedIndex = (index + episodes.length) % episodes.length;
    const { steps, ending, returns, width, height } = this.episode;
    this.scrubber.max = steps;
    this.canvas.style.aspectRatio = width / height;
    this.outcome.textContent = `${greedy ? "Greedy" : "Sampled"} actions, ${endings[ending]}`;
    this.scores = policies.map((policy, place) => new Score(policy, returns[place]));
    this.scoreList.replaceChildren(...this.scores.map((score) => score.element));
    this.time = 0;
    this.show();
  }

  chooseSpeed(index) {
    this.speedMenu.selectedIndex = clamp(index, 0, speeds.length - 1);
  }

  seek(step) {
    this.time = clamp(step, 0, this.episode.steps);
    this.setPlaying(false);
  }

  toggle() {
    if (!this.isPlaying && this.step === this.episode.steps) this.time = 0;
    this.setPlaying(!this.isPlaying);
  }

  /** A paused picture is always a recorded step, never one between two. */
  setPlaying(isPlaying) {
    this.isPlaying = isPlaying;
    this.time = this.step;
    this.playButton.setAttribute("aria-label", isPlaying ? "Pause" : "Play");
    refill(this.playButton, icon(isPlaying ? "pause" : "play"));
    cancelAnimationFrame(this.request);
    if (isPlaying) this.request = requestAnimationFrame((now) => this.tick(now, now));
    this.show();
  }

  tick(before, now) {
    this.request = requestAnimationFrame((next) => this.tick(now, next));
    if (!this.isInSight) return;
    const pace = this.replay.stepsPerSecond * speeds[this.speedMenu.selectedIndex];
    this.time += Math.min((now - before) / 1000, 0.25) * pace; // a hidden tab gets no ticks, and must not leap
    if (this.time >= this.episode.steps && !this.repeat.checked) this.setPlaying(false);
    else if (this.time > this.episode.steps + restAtEnd * pace) this.chooseEpisode(this.episodeMenu.selectedIndex + 1);
    else this.show();
  }

  show() {
    const { episode, step } = this;
    paintEpisode(this.canvas, episode, Math.min(this.time, episode.steps));
    this.scrubber.value = step;
    this.clock.textContent = `${step} / ${episode.steps}`;
    for (const score of this.scores) score.show(step);
    if (!this.values.open) return;
    this.replay.tracks.forEach((track, index) => {
      this.trackTexts[index].textContent = describeTrack(track, episode.values[index], step);
    });
  }

  /** Leaves to the browser its shortcuts, and the space bar on a control that uses it. */
  handleKey(event) {
    const stride = event.shiftKey ? 10 : 1;
    const faster = () => this.chooseSpeed(this.speedMenu.selectedIndex + 1);
    const action = {
      " ": () => this.toggle(),
      ArrowLeft: () => this.seek(this.step - stride),
      ArrowRight: () => this.seek(this.step + stride),
      Home: () => this.seek(0),
      End: () => this.seek(Infinity),
      "[": () => this.chooseEpisode(this.episodeMenu.selectedIndex - 1),
      "]": () => this.chooseEpisode(this.episodeMenu.selectedIndex + 1),
      "-": () => this.chooseSpeed(this.speedMenu.selectedIndex - 1),
      "+": faster,
      "=": faster,
    }[event.key];
    const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    const isForControl = event.key === " " && event.target.matches("button, summary, select, [type=checkbox]");
    if (!action || isShortcut || isForControl) return;
    event.preventDefault();
    action();
  }
}
