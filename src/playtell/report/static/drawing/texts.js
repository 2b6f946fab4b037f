// Pictures that are made of words.
const [LONGEST_TEXT, SHORT_CELL] = [600, 12];
const LONG_WORD = /\S{21}/; // Longer than any count or Steam ID.
const WORD_SIGN = "[\\p{L}\\p{N}']";

/** The text, with these words or signs marked wherever they stand whole. */
function withMarks(text, marks) {
  if (!marks.length) return text;
  const whole = (mark) => {
    const isWord = new RegExp(WORD_SIGN, "u").test(mark);
    const inWord = isWord ? WORD_SIGN : "[^\\p{L}\\p{N}\\s']";
    const escaped = mark.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
    return `${mark.startsWith(" ") ? "" : `(?<!${inWord}${isWord ? "" : "| "})`}${escaped}(?!${inWord})`;
  };
  const pattern = new RegExp(`(${marks.map(whole).join("|")})`, "u");
  return text.split(pattern).map((part, at) => (at % 2 ? make("mark", {}, part) : part));
}

function quotesOf(quotes, words, marks = []) {
  const line = ({ text, when, times }) => [
    make("q", { dir: "auto" }, withMarks(abridged(text, LONGEST_TEXT), marks)),
    make("small", {}, times > 1 && make("b", {}, counted(times, "time"), " "), words.linked(when)),
  ];
  return make(
    "ul.lines",
    {},
    quotes.map((quote) => make("li", {}, line(quote))),
  );
}

/** A table that scrolls where it is too wide. Cells are nodes or text. */
function cells(header, rows, label = null) {
  const cell = (tag, content) => {
    const element = make(tag, { scope: tag === "th" && "col" }, make("bdi", {}, content));
    element.classList.toggle("unbroken", LONG_WORD.test(element.textContent));
    element.classList.toggle("short", tag === "td" && element.textContent.length <= SHORT_CELL);
    return element;
  };
  const head =
    header.length > 0 &&
    make(
      "thead",
      {},
      make(
        "tr",
        {},
        header.map((each) => cell(String(each) ? "th" : "td", each)),
      ),
    );
  const body = make(
    "tbody",
    {},
    rows.map((row) =>
      make(
        "tr",
        {},
        row.map((each) => cell("td", each)),
      ),
    ),
  );
  return make("div.cells", { tabindex: 0, role: "group", "aria-label": label }, make("table", {}, head, body));
}

DRAWERS.Quotes = ({ quotes }, words) => quotesOf(quotes, words);

DRAWERS.Card = ({ header, rows, marked = [] }, words) => {
  const content = (cell) => (typeof cell === "string" ? words.linked(cell) : abridged(cell.text, LONGEST_TEXT));
  const line = (row, at) =>
    row.map((cell, column) => (marked.includes(at) && !column ? make("mark", {}, content(cell)) : content(cell)));
  return cells(header.map(content), rows.map(line));
};

DRAWERS.SideBySide = ({ sides, habits, peers }, words) => {
  const marks = habits.map(({ text }) => text);
  const side = ({ name, quotes }, at) =>
    make(
      `div.side.${at ? (peers ? "second" : "suspect") : peers ? "plain" : "other"}`,
      {},
      make("b", {}, words.linked(name)),
      quotesOf(quotes, words, marks),
    );
  const header = ["Habit", ...sides.map(({ name }) => words.text(name)), "Other accounts that have it"];
  const rows = habits.map(({ text, uses }) => [make("mark", {}, text.replace(/^ /, "␣")), ...uses]);
  return [make("div.sides", {}, sides.map(side)), rows.length > 0 && cells(header, rows)];
};
