// Pictures of where a player looks.
const seekTo = ({ ticks, times }, at) => (ticks.length ? `tick ${ticks[at]}` : clock(times[at]));

/** Side by side at one scale. A dot is a row of the log, so a snap shows as a gap between two. */
DRAWERS.Aim = (picture, words) => {
  const [panels, height] = [seriesOf(picture, words), 190];
  const everything = finite([...picture.own, ...picture.other].flat());
  const canvas = new Canvas(height + LINE_HEIGHT * 2.6);
  const farthest = Math.max(span(everything.map(([, angle]) => angle))[1], 1);
  // Linear within a degree and logarithmic beyond, so that small snaps show beside large flicks.
  const squeezed = ruler(0, Math.asinh(farthest), height, TOP + LINE_HEIGHT);
  const level = (angle) => squeezed(Math.asinh(angle));
  const width = (RIGHT - LEFT + MARGIN) / panels.length;
  canvas.label(0, TOP / 2, "degrees from where the view points at the moment", "start", "axis");
  for (const tick of [0, 1, 3, 10, 30, 90].filter((each) => each <= farthest)) canvas.rule(LEFT, RIGHT, level(tick), `${tick}°`);
  panels.forEach(([role, name, lines], at) => {
    const [left, right] = [LEFT + at * width, LEFT + (at + 1) * width - MARGIN];
    const when = ruler(...span(everything.map(([lag]) => lag)), left, right);
    const paths = lines.map((line) => finite(line).map(([lag, angle]) => [when(lag), level(angle)]));
    canvas.lines("grid", [[[when(0), squeezed.end], [when(0), height]]]);
    canvas.lines(`${role} thin`, paths);
    canvas.lines(`${role} thick faint`, paths.flat().map((point) => [point]));
    canvas.label(left, height + LINE_HEIGHT * 0.8, `${number(when.low)} s`, "start");
    if (when.high > 0) canvas.label(when(0), height + LINE_HEIGHT * 0.8, "0");
    canvas.label(right, height + LINE_HEIGHT * 0.8, `${number(when.high)} s`, "end");
    canvas.label((left + right) / 2, height + LINE_HEIGHT * 2, abridged(name, 24), "middle", "axis");
  });
  return [canvas.chart(), make("p.legend", {}, `Seek to ${picture.times.map((_, at) => seekTo(picture, at)).join(", ")}.`)];
};

DRAWERS.Moment = (picture) => {
  const { times, points, facing, values, opponent, stretch } = picture;
  if (!times.length) return null;
  const [height, inside] = [250, [...times.keys()].filter((at) => stretch[0] <= times[at] && times[at] <= stretch[1])];

  const keys = [["suspect", "this player, and the line of sight"], ...(opponent.length ? [["second", "opponent"]] : [])];
  const map = new Canvas(height, keys);
  const [corner, opposite] = [[3 * MARGIN, 3 * MARGIN], [WIDTH - 3 * MARGIN, height - 3 * MARGIN]];
  const [x, y] = plane(finite([...points, ...opponent]), corner, opposite);
  const place = ([across, up]) => (across === null ? [-WIDTH, -WIDTH] : [x(across), y(up)]);
  map.box("ground", [0, 0], [WIDTH, height]);
  map.lines("suspect faint", [finite(points).map(place)]);
  map.lines("second", [finite(opponent).map(place)]);
  const sight = map.lines("suspect thin", []);

  const chart = new Canvas(height, [["plain", picture.axis], ["suspect wash", "moment in question"]]);
  const [when, level] = [ruler(...span(times), LEFT, RIGHT), ruler(...span(values), height - 2 * LINE_HEIGHT, TOP)];
  const readings = times.map((time, at) => [when(time), level(values[at] ?? level.low)]);
  if (inside.length) chart.box("suspect wash", [readings[inside[0]][0] - 1, TOP], [readings[inside.at(-1)][0] + 1, level.start]);
  for (const tick of level.ticks) chart.rule(LEFT, RIGHT, level(tick), number(tick));
  chart.lines("plain", [readings.filter((_, at) => values[at] !== null)]);
  chart.label(LEFT, level.start + LINE_HEIGHT, seekTo(picture, 0), "start");
  chart.label(RIGHT, level.start + LINE_HEIGHT, seekTo(picture, times.length - 1), "end");

  const [onMap, onOpponent, onChart] = [map.cursor(), opponent.length > 0 && map.cursor("second"), chart.cursor()];
  const middle = inside[inside.length >> 1] ?? 0;
  return replay([map.chart("From above"), chart.chart(picture.axis)], times, middle, (at) => {
    const [from, angle] = [place(points[at]), (facing[at] * Math.PI) / 180];
    const way = [Math.cos(angle), -Math.sin(angle)];
    const reach = Math.min(...way.map((part, axis) => Math.abs(((part > 0) * [WIDTH, height][axis] - from[axis]) / part)));
    sight.setAttribute("d", facing[at] === null ? "" : `M${from}l${way.map((part) => (part * reach).toFixed(1))}`);
    onMap(from);
    if (onOpponent) onOpponent(place(opponent[at]));
    onChart(readings[at]);
    return `${seekTo(picture, at)}: ${number(values[at])}`;
  });
};
