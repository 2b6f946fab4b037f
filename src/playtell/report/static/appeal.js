/**
 * Save the case that a `CasePanel` shows as a page of its own, for the account in the column `subject`. Whatever would
 * give another player away is swapped for what playtell prepared for that reader.
 */
function exportAppeal({ element, question, listing, pictures, row }, subject) {
  const { id, name } = listing.account(subject, row);
  const { reasons, session } = listing.value(`_appeal_of_${subject}`, row) ?? {};
  const [facts, evidence] = [".facts", ".evidence"].map((part) => element.querySelector(part).cloneNode(true));
  facts.querySelectorAll(".internal").forEach((fact) => fact.remove());
  if (session) facts.prepend(make("div", {}, make("dt", {}, "session"), make("dd", {}, make("bdi", {}, session))));
  if (reasons) evidence.querySelector(".reasons").replaceChildren(...reasons.map(reasonItem));
  const figures = evidence.querySelectorAll(".picture");
  for (const [at, markup] of Object.entries(pictures[row]?.appeals[subject] ?? {})) figures[at].outerHTML = markup;
  evidence.querySelectorAll(".replay button").forEach((button) => (button.textContent = "Play"));

  const page = new DOMParser().parseFromString(settings.appeal, "text/html");
  page.querySelectorAll(`[data-question]:not([data-question="${question}"])`).forEach((other) => other.remove());
  const pairedWith = listing.subjects.length > 1 && make("small", {}, "and another account");
  page
    .getElementById("case")
    .append(make("h2", { className: "who" }, accountOf({ id, name }), pairedWith), facts, evidence);
  const file = `appeal-${question}-${id.replace(/[^\w-]/g, "_").slice(0, 60)}.html`;
  download(file, "text/html", `<!doctype html>\n${page.documentElement.outerHTML}`);
}
