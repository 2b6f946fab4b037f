// Pictures of motion.
const [PANEL_HEIGHT, TRACK_HEIGHT] = [180, 250];

/** Side by side at one scale, so that neither hides the other. */
DRAWERS.Paths = (picture, words) => {
  const panels = seriesOf(picture, words);
  const everything = finite([...picture.own, ...picture.other].flat());
  const canvas = new Canvas(PANEL_HEIGHT + LINE_HEIGHT * 1.5);
  const width = (WIDTH + MARGIN) / panels.length;
  panels.forEach(([role, name, lines], at) => {
    const [left, right] = [at * width, (at + 1) * width - MARGIN];
    const [x, y] = plane(everything, [left + MARGIN, MARGIN], [right - MARGIN, PANEL_HEIGHT - MARGIN], picture.y_down);
    canvas.box("ground", [left, 0], [right, PANEL_HEIGHT]);
    canvas.lines(
      `${role} thin`,
      lines.map((line) => finite(line).map(([across, up]) => [x(across), y(up)])),
    );
    canvas.label((left + right) / 2, PANEL_HEIGHT + LINE_HEIGHT, abridged(name, 28), "middle", "axis");
  });
  return canvas.chart();
};

DRAWERS.Track = (track) => {
  const known = [...track.times.keys()].filter((at) => [track.times[at], ...track.points[at]].every(Number.isFinite));
  if (!known.length) return null;
  const [times, points, speeds] = [track.times, track.points, track.speeds].map((all) => known.map((at) => all[at]));
  const inside = [...times.keys()].filter((at) => track.stretch[0] <= times[at] && times[at] <= track.stretch[1]);

  const route = new Canvas(TRACK_HEIGHT, [
    ["plain", "route"],
    ["suspect", "stretch in question"],
  ]);
  const [x, y] = plane(points, [MARGIN, MARGIN], [WIDTH - MARGIN, TRACK_HEIGHT - MARGIN]);
  const places = points.map(([across, up]) => [x(across), y(up)]);
  route.box("ground", [0, 0], [WIDTH, TRACK_HEIGHT]);
  route.lines("plain", [places]);
  route.lines("suspect thick", [inside.map((at) => places[at])]);

  const speed = new Canvas(TRACK_HEIGHT, [
    ["plain", "speed"],
    ["other wash", "usual range of all players"],
  ]);
  const bottom = TRACK_HEIGHT - LINE_HEIGHT * 2;
  const [slow, fast] = span(track.usual_speeds);
  const fastest = span([fast, ...speeds])[1];
  // Linear within the usual range and logarithmic above it, or a teleport would flatten everything else.
  const knee = fast || fastest || 1;
  const squeezed = ruler(0, Math.asinh(fastest / knee), bottom, TOP);
  const level = (value) => squeezed(Math.asinh(value / knee));
  const when = ruler(...span(times), LEFT, RIGHT);
  const readings = times.map((time, at) => [when(time), level(speeds[at])]);
  speed.box("other wash", [LEFT, level(fast)], [RIGHT, level(slow)]);
  if (inside.length)
    speed.box("suspect wash", [readings[inside[0]][0] - 1, TOP], [readings[inside.at(-1)][0] + 1, bottom]);
  for (const tick of [0, fast, ...(level(fast) - level(fastest) > LINE_HEIGHT ? [fastest] : [])])
    speed.rule(LEFT, RIGHT, level(tick), number(tick));
  speed.lines("plain", [readings.filter((_, at) => speeds[at] !== null)]);
  speed.label(LEFT, bottom + LINE_HEIGHT, clock(when.low), "start");
  speed.label(RIGHT, bottom + LINE_HEIGHT, clock(when.high), "end");

  const [onRoute, onSpeed] = [route.cursor(), speed.cursor()];
  return replay([route.chart("The route"), speed.chart("Speed over time")], times, inside[0] ?? 0, (at) => {
    onRoute(places[at]);
    onSpeed(readings[at]);
    return `${clock(times[at])}, speed ${number(speeds[at])}`;
  });
};
