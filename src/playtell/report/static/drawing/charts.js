// Pictures with axes.
const OWN = "this account";
const [BOTTOM, SCATTER_BOTTOM, ROW_HEIGHT, LANE_HEIGHT] = [140, 190, 32, 30];
const [SHORT_LABEL, LONGEST_LABEL, MOST_ROWS, LONGEST_ROW_LABEL] = [8, 24, 16, 54];
const GROUP_COLOURS = 5;

function framed(bottom, axis) {
  const canvas = new Canvas(bottom + LINE_HEIGHT * (axis ? 2.8 : 1.6));
  canvas.label((LEFT + RIGHT) / 2, bottom + LINE_HEIGHT * 2.2, axis, "middle", "axis");
  return canvas;
}

/** As many of the labels as fit side by side. */
function labelSlots(canvas, slot, labels) {
  const texts = labels.map((label) => abridged(label, LONGEST_LABEL));
  const room = (span(texts.map((text) => text.length))[1] + 3) * LETTER_WIDTH;
  const every = Math.max(1, Math.ceil((room * texts.length) / (RIGHT - LEFT)));
  for (let at = 0; at < texts.length; at += every) {
    const half = (texts[at].length * LETTER_WIDTH) / 2;
    canvas.label(Math.min(Math.max(slot(at + 0.5), half), WIDTH - half), BOTTOM + LINE_HEIGHT, texts[at]);
  }
}

/** The role, name and content of what a picture sets side by side. */
const seriesOf = (picture, words) => [
  ["own", words.text(picture.own_name ?? OWN), picture.own],
  ...(picture.other.length ? [["other", words.text(picture.other_name), picture.other]] : []),
];

/** Upright bars, or rows where the labels are words. */
DRAWERS.Bars = (picture, words) => {
  const [labels, series] = [picture.labels.map((label) => label.text ?? label), seriesOf(picture, words)];
  const [count, longest] = [labels.length, span(labels.map((label) => label.length))[1]];
  const [low, high] = span([0, ...picture.own, ...picture.other]);
  const asRows = count <= MOST_ROWS && longest > SHORT_LABEL && longest * LETTER_WIDTH * count > RIGHT - LEFT;
  const shares = series.every(([, , values]) => Math.abs(values.reduce((a, b) => a + b, 0) - 1) <= 0.02);
  const spell = shares ? (value) => `${number(100 * value)}%` : number;
  const bottom = asRows ? TOP + count * ROW_HEIGHT : BOTTOM;
  const canvas = framed(bottom, words.text(picture.axis));
  const slot = ruler(0, count, ...(asRows ? [TOP, bottom] : [LEFT, RIGHT]));
  const size = ruler(low, high > low ? high : low + 1, ...(asRows ? [MARGIN, RIGHT - LETTER_WIDTH] : [bottom, TOP]));
  for (const tick of size.ticks) {
    if (!asRows) canvas.rule(LEFT, RIGHT, size(tick), spell(tick));
    else {
      canvas.lines("grid", [
        [
          [size(tick), TOP],
          [size(tick), bottom],
        ],
      ]);
      canvas.label(size(tick), bottom + LINE_HEIGHT, spell(tick));
    }
  }
  if (!asRows) labelSlots(canvas, slot, labels);
  else
    labels.forEach((text, at) =>
      canvas.label(MARGIN + 3, slot(at) + 4, abridged(text, LONGEST_ROW_LABEL), "start", "row"),
    );
  const [first, last] = asRows ? [0.38, 0.8] : [0.1, 0.9]; // Within a label's slot.
  const thickness = (last - first) / series.length;
  series.forEach(([role, name, values], order) =>
    values.forEach((value, at) => {
      if (!value) return;
      const start = at + first + order * thickness;
      const corners = [
        [slot(start), size(0)],
        [slot(start + thickness), size(value)],
      ];
      canvas.box(
        role,
        ...corners.map((corner) => (asRows ? corner.reverse() : corner)),
        `${labels[at]}: ${spell(value)} (${name})`,
      );
    }),
  );
  if (series.length > 1) canvas.legend = series;
  return canvas.chart();
};

DRAWERS.Timeline = ({ labels, values, marked, axis }) => {
  const [canvas, top] = [framed(BOTTOM, ""), TOP + 20];
  canvas.label(0, TOP, axis, "start", "axis");
  const [slot, level] = [ruler(0, values.length, LEFT, RIGHT), ruler(...span([0, ...values]), BOTTOM, top)];
  for (const at of marked) canvas.box("suspect wash", [slot(at), top - 8], [slot(at + 1), BOTTOM]);
  for (const tick of level.ticks) canvas.rule(LEFT, RIGHT, level(tick), number(tick));
  labelSlots(
    canvas,
    slot,
    labels.map((label) => label.replace(/^(\d{4}-\d\d-\d\d)T[\d:]+Z$/, "$1")),
  );
  const known = [...values.keys()].filter((at) => values[at] !== null);
  const place = (at) => [slot(at + 0.5), level(values[at])];
  canvas.lines("other", [known.map(place)]);
  for (const at of known)
    canvas.dots(marked.includes(at) ? "suspect large" : "plain", [place(at)], `${labels[at]}: ${number(values[at])}`);
  if (marked.length)
    canvas.legend = [
      ["plain", "usual"],
      ["suspect", "suspect"],
    ];
  return canvas.chart();
};

DRAWERS.Scatter = (picture, words) => {
  const groups = Object.entries(picture.groups).map(([name, points]) => [words.text(name), finite(points)]);
  const everything = groups.flatMap(([, points]) => points);
  const canvas = framed(SCATTER_BOTTOM, picture.axes[0]);
  canvas.label(0, TOP, picture.axes[1], "start", "axis");
  const x = ruler(...span(everything.map(([across]) => across)), LEFT + 6, RIGHT - 6);
  const y = ruler(...span(everything.map(([, up]) => up)), SCATTER_BOTTOM, TOP + 20);
  for (const tick of y.ticks) canvas.rule(LEFT, RIGHT, y(tick), number(tick));
  for (const tick of x.ticks) canvas.label(x(tick), SCATTER_BOTTOM + LINE_HEIGHT, number(tick));
  // The account keeps its colour from the other pictures. The largest other group is grey and lies beneath.
  const own = words.text(picture.own_name ?? OWN);
  groups.sort(([a, some], [b, others]) => (a === own) - (b === own) || others.length - some.length);
  groups.forEach(([name, points], order) => {
    const role = name === own ? "own" : order ? `group-${1 + ((order - 1) % GROUP_COLOURS)}` : "other";
    canvas.dots(
      `${role} faint`,
      points.map(([across, up]) => [x(across), y(up)]),
      name,
    );
    canvas.legend.unshift([role, name]);
  });
  return canvas.chart();
};

/** Lanes on one clock. */
DRAWERS.Strip = ({ lanes, axis }, words) => {
  const height = lanes.length * LANE_HEIGHT;
  const time = ruler(...span(lanes.flatMap(({ spans }) => spans.flat())), 2, WIDTH - 2);
  const canvas = new Canvas(height + LINE_HEIGHT * 1.4);
  const spell = (at, to) => (isDate(at) ? moment(at, 0, to) : `${axis} ${number(Math.ceil(at))}`);
  lanes.forEach(({ name, spans, marked }, lane) => {
    const [top, bottom] = [lane * LANE_HEIGHT + LINE_HEIGHT, (lane + 1) * LANE_HEIGHT - 2];
    canvas.label(0, top - 7, words.text(name), "start", "row");
    canvas.box("ground", [0, top], [WIDTH, bottom]);
    const draw = (role, [start, end], grown) =>
      canvas.box(
        role,
        [time(start) - 0.6 - grown, top - grown],
        [time(end) + 0.6 + grown, bottom + grown],
        spell(start, 16),
      );
    for (const each of finite(spans)) draw(lane % 2 ? "second" : "plain", each, 0);
    for (const at of marked) draw("suspect", spans[at], 1);
  });
  if (lanes.some(({ marked }) => marked.length))
    canvas.legend = [
      ["plain", "played"],
      ["suspect", "suspect"],
    ];
  const digits = time.high - time.low > 3 * 86400 ? 10 : 16;
  canvas.label(0, height + 9, spell(time.low, digits), "start");
  if (isDate(time.low)) canvas.label(WIDTH / 2, height + 9, spell((time.low + time.high) / 2, digits));
  canvas.label(WIDTH, height + 9, spell(time.high, digits), "end");
  return canvas.chart();
};
