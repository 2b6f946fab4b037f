// One case as a page of its own, which the accused may see: no other player's name or words are in it.
const SOMEBODY = "[another player]";
// No ordinary word or figure looks like this, so such a name is taken out wherever it stands.
const DISTINCTIVE = /^(?=.*\p{L})(?=.*[\d_]).{4,}$|^\d{7,}$/u;
// A reason may end with a message, which may name anybody. The pictures hold it with the names taken out.
const QUOTED_MESSAGE = /: “.*$/s;

/** The IDs and names, in lower case, of the other accounts that the case's `text` may mention. */
function othersIn(text, listing, row, linked) {
  const others = new Set(linked);
  const groups = listing.keys("group").filter((key) => listing.value(key, row) !== null);
  const keys = listing.keys("account");
  for (let each = 0; each < listing.listed; each++) {
    const related = each === row || groups.some((key) => listing.value(key, each) === listing.value(key, row));
    for (const { id, name } of keys.map((key) => listing.account(key, each))) {
      const whole = related || others.has(id);
      for (const word of [id, name]) if (word && (whole || DISTINCTIVE.test(word))) others.add(word);
    }
  }
  return [...others].map(folded).filter((word) => word && text.includes(word));
}

const folded = (text) => visible(text).toLowerCase();

/** A function that takes `others` out of a text, and leaves `own` even where one of them is part of it. */
function redactor(others, own) {
  const words = [...own, ...others].sort((a, b) => b.length - a.length);
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pattern = new RegExp(
    `(?<![a-z\\d]|\\d[.,](?=\\d))(?:${escaped.join("|")})(?![a-z\\d%]|(?<=\\d)[.,]\\d)`,
    "giu",
  );
  return (text) => text.replace(pattern, (found) => (own.includes(found.toLowerCase()) ? found : SOMEBODY));
}

/** `panel` shows the case in `row`; `subject` is the column of the account that appeals. */
function exportAppeal(panel, question, listing, row, subject) {
  const { id, name } = listing.account(subject, row);
  const [facts, evidence] = [".facts", ".evidence"].map((part) => panel.querySelector(part).cloneNode(true));
  const body = make("div", {}, facts, evidence);
  const each = (selector, action) => body.querySelectorAll(selector).forEach(action);
  const linked = [...body.querySelectorAll(".network[data-names-others] title")].map((node) => node.textContent);
  each("[data-names-others], .facts .internal", (element) => element.remove());
  each("[data-redacted]", (quote) => {
    quote.textContent = quote.dataset.redacted;
    delete quote.dataset.redacted;
  });
  each(".reasons li", (reason) => (reason.textContent = reason.textContent.replace(QUOTED_MESSAGE, ".")));
  each(".replay button", (button) => (button.textContent = "Play"));

  const others = othersIn(body.textContent.toLowerCase(), listing, row, linked);
  const redact = redactor(others, [id, name].filter(Boolean).map(folded));
  const texts = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const text = texts.currentNode;
    const isFigure = text.parentElement.matches(".tick") && /^[\d.,]{1,6}$/.test(text.data);
    if (!isFigure && !text.parentElement.closest(".standing, .signals, .replay")) text.data = redact(text.data);
  }
  each("svg", (svg) => (svg.ariaLabel = redact(svg.ariaLabel)));

  const page = new DOMParser().parseFromString(settings.appeal, "text/html");
  page.querySelectorAll(`[data-question]:not([data-question="${question}"])`).forEach((other) => other.remove());
  const pairedWith = listing.subjects.length > 1 && make("small", {}, "and another account");
  page
    .getElementById("case")
    .append(make("h2", { className: "who" }, accountOf({ id, name }), pairedWith), facts, evidence);
  const file = `appeal-${question}-${id.replace(/[^\w-]/g, "_").slice(0, 60)}.html`;
  download(file, "text/html", `<!doctype html>\n${page.documentElement.outerHTML}`);
}
