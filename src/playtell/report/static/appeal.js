// One finding as a page of its own, which the accused may see. Only what is listed here goes into it.
const SOMEBODY = "[another player]";

function exportAppeal(finding, { pictures, redactions }, reader) {
  const redacted = new Map(redactions[finding.accounts.indexOf(reader)]);
  const anonymous = (some) => some.map((account) => (account === reader ? account : SOMEBODY));
  const cleaned = (value) => {
    if (Array.isArray(value)) return value.map(cleaned);
    if (typeof value !== "object" || value === null) return redacted.get(value) ?? value;
    const field = ([name, item]) => [
      name,
      name === "accounts" ? anonymous(item) : name === "type" ? item : cleaned(item),
    ];
    return Object.fromEntries(Object.entries(value).map(field));
  };
  // A quotation after the sentence is left out: the pictures hold the messages.
  const reasons = (some) =>
    some.map((said) => ({
      ...said,
      accounts: anonymous(said.accounts),
      quote: said.template.includes(QUOTE) ? cleaned(said.quote) : null,
    }));
  const { question, verdict, score, signals, sessions = [], facts = {} } = finding;
  const shown = {
    ...{ question, verdict, score, signals },
    accounts: anonymous(finding.accounts),
    reasons: reasons(finding.reasons),
    sessions: sessions.map((each) => ({ ...each, session: cleaned(each.session), reasons: reasons(each.reasons) })),
    facts: cleaned(
      Object.fromEntries(Object.entries(facts).filter(([name]) => !questions[question].references.includes(name))),
    ),
    pictures: cleaned(pictures.filter((picture) => !picture.names_others && !picture.nodes && !picture.leaves)),
  };
  const page = new DOMParser().parseFromString(settings.appeal, "text/html");
  page.querySelectorAll(`[data-question]:not([data-question="${question}"])`).forEach((other) => other.remove());
  const appeal = { finding: shown, reader, name: names.get(reader), questions: { [question]: questions[question] } };
  page.getElementById("case").dataset.appeal = JSON.stringify(appeal);
  drawAppeal(page); // For a viewer that runs no scripts.
  download(
    `appeal-${question}-${reader.replace(/[^\w-]/g, "_").slice(0, 60)}.html`,
    "text/html",
    `<!doctype html>\n${page.documentElement.outerHTML}`,
  );
}
