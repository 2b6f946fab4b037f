// Pictures of accounts and their links.
const [LONGEST_NODE, WIDEST_RADIUS, LEAST_HEIGHT] = [20, 90, 120];
const STRENGTHS = ["thin faint", "thin", ""];

/** Accounts around an oval, each on a line of its own so that no names overlap. A hub stands in the middle. */
DRAWERS.Network = ({ nodes, edges, focus }, { people }) => {
  const hub = focus.length === 1 && nodes.length > 3 ? focus[0] : null;
  const around = [...nodes.keys()].filter((node) => node !== hub);
  const half = Math.ceil(around.length / 2);
  const labels = nodes.map((node) => [people.name(node), people.id(node)].map((text) => abridged(text, LONGEST_NODE)));
  const canvas = new Canvas(Math.max(LEAST_HEIGHT, half * 2 * LINE_HEIGHT) + 2 * MARGIN);
  const longest = span(labels.flat().map((text) => text.length))[1];
  const radius = Math.min(WIDEST_RADIUS, WIDTH / 2 - longest * LETTER_WIDTH - MARGIN);
  const middle = canvas.height / 2;
  const places = new Map(hub === null ? [] : [[hub, [WIDTH / 2, middle]]]);
  for (const [side, some] of [
    [1, around.slice(0, half)],
    [-1, around.slice(half)],
  ])
    some.forEach((node, at) => {
      const height = side * ((2 * at + 1) / some.length - 1);
      const [x, y] = [WIDTH / 2 + side * radius * Math.sqrt(1 - height ** 2), middle + height * (middle - MARGIN)];
      places.set(node, [x, y]);
      const [[name, id], anchor] = [labels[node], side > 0 ? "start" : "end"];
      canvas.label(x + side * 9, y, name, anchor, focus.includes(node) ? "name" : "row", people.href(nodes[node]));
      canvas.label(x + side * 9, y + LINE_HEIGHT * 0.8, id, anchor, "id");
    });
  for (const [a, b, strength] of edges)
    canvas.lines(`other ${STRENGTHS[(strength > 1 / 3) + (strength > 2 / 3)]}`, [[places.get(a), places.get(b)]]);
  for (const [node, place] of places)
    canvas.dots(focus.includes(node) ? "own large" : "other large", [place], nodes[node]);
  if (hub !== null) canvas.legend = [["own", labels[hub][0]]];
  return canvas.chart();
};

DRAWERS.Dendrogram = ({ leaves, merges }, { people }) => {
  const [bottom, left] = [MARGIN + leaves.length * LINE_HEIGHT, LONGEST_NODE * LETTER_WIDTH];
  const canvas = new Canvas(bottom + LINE_HEIGHT * 1.5);
  const distance = ruler(...span([0, ...merges.map(([, , height]) => height)]), left, WIDTH - MARGIN);
  const clusters = leaves.map((_, leaf) => [leaf]);
  for (const [a, b] of merges) clusters.push([...clusters[a].splice(0), ...clusters[b].splice(0)]);
  const places = Array(leaves.length);
  clusters.flat().forEach((leaf, row) => {
    places[leaf] = [left, MARGIN + row * LINE_HEIGHT];
    const name = abridged(people.name(leaves[leaf]), LONGEST_NODE);
    canvas.label(left - 6, places[leaf][1], name, "end", "row", people.href(leaves[leaf]));
  });
  for (const [a, b, height] of merges) {
    const x = distance(height ?? distance.high);
    canvas.lines("plain", [[places[a], [x, places[a][1]], [x, places[b][1]], places[b]]]);
    places.push([x, (places[a][1] + places[b][1]) / 2]);
  }
  for (const tick of distance.ticks) canvas.label(distance(tick), bottom + LINE_HEIGHT / 2, number(tick));
  return canvas.chart();
};
