// Shapes and labels at pixel positions, as SVG. A shape's role is its CSS class.
const [WIDTH, LETTER_WIDTH, LINE_HEIGHT, MARGIN] = [360, 6.2, 14, 10];
const [LEFT, RIGHT, TOP] = [44, WIDTH - 12, 10];
const TICKS = 4;
const LONGEST_PAUSE = 1; // Seconds: a replay does not wait out a gap in the log.

const finite = (points) => points.filter((point) => point.every(Number.isFinite));

function span(values) {
  const known = values.filter(Number.isFinite);
  return known.length ? [known.reduce((a, b) => Math.min(a, b)), known.reduce((a, b) => Math.max(a, b))] : [0, 0];
}

/** A function from values between `low` and `high` to pixels between `start` and `end`, with a few round `ticks`. */
function ruler(low, high, start, end) {
  const at = (value) =>
    Math.round(10 * (start + (high > low ? (value - low) / (high - low) : 0.5) * (end - start))) / 10;
  const rough = (high - low) / TICKS;
  const misfit = (step) => Math.abs(Math.log(step / rough));
  const steps = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough)));
  const [step] = steps.sort((a, b) => misfit(a) - misfit(b));
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step + 1e-9)];
  const ticks = high > low ? Array.from({ length: last - first + 1 }, (_, n) => step * (first + n)) : [low];
  return Object.assign(at, { low, high, start, end, ticks });
}

/** Two rulers that fit the points into a box without stretching them. */
function plane(points, [left, top], [right, bottom], yDown = false) {
  const [[xLow, xHigh], [yLow, yHigh]] = [0, 1].map((axis) => span(points.map((point) => point[axis])));
  const unit = Math.max((xHigh - xLow) / (right - left), (yHigh - yLow) / (bottom - top));
  const around = (low, high, size) => [(low + high - unit * size) / 2, (low + high + unit * size) / 2];
  return [
    ruler(...around(xLow, xHigh, right - left), left, right),
    ruler(...around(yLow, yHigh, bottom - top), ...(yDown ? [top, bottom] : [bottom, top])),
  ];
}

class Canvas {
  /** `legend` holds each role with its meaning. */
  constructor(height, legend = [], width = WIDTH) {
    Object.assign(this, { height, width, legend, shapes: [], labels: [] });
  }

  #shape(role, d, tip) {
    const shape = make(`path.${role}`, { d }, tip && make("title", {}, tip));
    this.shapes.push(shape);
    return shape;
  }

  /** A line of one point is drawn as a dot. */
  lines(role, lines, tip) {
    const path = lines.map((line) => (line.length ? `M${line.join(" ")}h0` : "")).join("");
    return this.#shape(`line ${role}`, path, tip);
  }

  dots(role, points, tip) {
    return this.lines(
      `dot ${role}`,
      points.map((point) => [point]),
      tip,
    );
  }

  box(role, [left, top], [right, bottom], tip) {
    return this.#shape(`box ${role}`, `M${left} ${top}H${right}V${bottom}H${left}z`, tip);
  }

  label(x, y, text, anchor = "middle", role = "tick", href = null) {
    const label = make(`text.${role}`, { x, y, "text-anchor": anchor }, text);
    const link = href && filled(document.createElementNS(label.namespaceURI, "a"), [label]);
    link?.setAttribute("href", href);
    if (text) this.labels.push(link ?? label);
  }

  /** A horizontal grid line with its value. */
  rule(left, right, y, text) {
    this.lines("grid", [
      [
        [left, y],
        [right, y],
      ],
    ]);
    this.label(left - 6, y, text, "end");
  }

  /** A mark that a replay moves, by calling what this returns with a point. */
  cursor(role = "") {
    const mark = make(`circle.cursor.${role}`, { r: 5 });
    this.labels.push(mark);
    return ([x, y]) => Object.entries({ cx: x, cy: y }).forEach((place) => mark.setAttribute(...place));
  }

  chart(title = null) {
    const role = this.labels.some((label) => label.localName === "a") ? "group" : "img";
    const viewBox = `0 0 ${this.width} ${Math.round(this.height)}`;
    const keys = this.legend.map(([role, meaning]) => make("li", {}, make(`i.${role}`), make("bdi", {}, meaning)));
    return make(
      "div.chart",
      {},
      make("svg", { viewBox, role, "aria-label": title }, this.shapes, this.labels),
      keys.length > 0 && make("ul.legend", {}, keys),
    );
  }
}

/** Charts with a slider and a button. `show(at)` moves them to that one of the `times`, and returns its reading. */
function replay(charts, times, first, show) {
  let timer = null;
  const reading = make("span.reading");
  const slider = make("input", { type: "range", max: times.length - 1, "aria-label": "Moment of the replay" });
  const button = make("button", { type: "button" });
  const go = (at, playing) => {
    clearTimeout(timer);
    slider.value = at;
    slider.ariaValueText = reading.textContent = show(at);
    const goesOn = playing && at + 1 < times.length && slider.isConnected;
    timer = goesOn ? setTimeout(go, 1000 * Math.min(times[at + 1] - times[at], LONGEST_PAUSE), at + 1, true) : null;
    button.textContent = goesOn ? "Pause" : "Play";
  };
  slider.oninput = () => go(slider.valueAsNumber, false);
  button.onclick = () => go(timer || slider.valueAsNumber + 1 < times.length ? slider.valueAsNumber : 0, !timer);
  go(first, false);
  return make("div.replay", {}, charts, make("p.controls", {}, button, slider, reading));
}
