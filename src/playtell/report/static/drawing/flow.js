// Who gives to whom: a column of accounts for each stage, and an arrow with its amount for each gift.
const [FLOW_NAME, FLOW_SLOPE, FLOW_ROW, THICKEST] = [14, 42, 30, 5];

DRAWERS.Flow = ({ nodes, stages, notes, edges, focus }, { people }) => {
  const names = nodes.map((node) => abridged(people.name(node), FLOW_NAME));
  const columns = Array.from({ length: span(stages)[1] + 1 }, (_, at) => [...nodes.keys()].filter((node) => stages[node] === at));
  const height = FLOW_ROW * span(columns.map((column) => column.length))[1];
  const level = LETTER_WIDTH * (1 + span(edges.map(([, , amount]) => amount.length))[1]);
  const [places, gap] = [[], level + FLOW_SLOPE];
  let left = 0;
  for (const column of columns) {
    const width = LETTER_WIDTH * span(column.map((node) => Math.max(1.3 * names[node].length, 0.8 * notes[node].length)))[1];
    column.forEach((node, at) => (places[node] = { left, right: left + width + MARGIN, y: (height * (at + 0.5)) / column.length }));
    left += width + MARGIN + gap;
  }
  const canvas = new Canvas(height, [], Math.max(WIDTH, left - gap));
  const count = (end, node) => edges.filter((edge) => edge[end] === node).length;
  for (const [from, to, amount, size] of edges) {
    const [start, end] = [[places[from].right, places[from].y], [places[to].left - 3, places[to].y]];
    // The amount stands on a level piece at the end where fewer arrows meet.
    const atStart = count(0, from) <= count(1, to);
    const bend = atStart ? [start[0] + level, start[1]] : [end[0] - level - 6, end[1]];
    const line = [start, ...(atStart ? [bend, [end[0] - 9, end[1]]] : [bend]), end];
    const head = [[end[0] - 4, end[1] - 4], end, [end[0] - 4, end[1] + 4]];
    const role = from === focus || to === focus ? "own" : "other";
    canvas.lines(role, [line], `${names[from]} to ${names[to]}: ${amount}`).style.strokeWidth = 1 + (THICKEST - 1) * (size ?? 0);
    canvas.lines(role, [head]);
    // Among many arrows at both ends, amounts would cover each other. They are still in the tips.
    if (Math.min(count(0, from), count(1, to)) > 1) continue;
    if (atStart) canvas.label(start[0], start[1] - 9, amount, "start");
    else canvas.label(end[0] - 6, end[1] - 9, amount, "end");
  }
  places.forEach(({ left, right, y }, node) => {
    const middle = (left + right) / 2;
    canvas.label(middle, y, names[node], "middle", node === focus ? "name" : "row", people.href(nodes[node]));
    canvas.label(middle, y + LINE_HEIGHT * 0.8, notes[node], "middle", "id");
  });
  const chart = canvas.chart();
  Object.assign(chart.firstChild.style, { maxWidth: `${1.15 * canvas.width}px`, minWidth: `${0.8 * canvas.width}px` });
  return make("div.cells", { tabindex: 0, role: "group" }, chart);
};
