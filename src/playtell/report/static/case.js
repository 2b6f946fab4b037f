const reasonItem = (reason) => make("li", {}, `${reason}.`);

/** The panel that shows one case. `pictures` holds, by row, the `markup` that playtell drew and what `appeals` change. */
class CasePanel {
  constructor(element, question, listing, pictures) {
    Object.assign(this, { element, question, listing, pictures, row: null });
    element.addEventListener("click", ({ target, detail: clicks }) => {
      if (clicks < 2) this.mark(target.closest("[data-label]")?.dataset.label);
    });
    element.addEventListener("input", ({ target }) => {
      if (target.matches(".marking input")) changeMark(this.account, { note: target.value });
    });
    document.addEventListener("marks", () => this.#showMark());
  }

  /** Null for a pair, which has no one account to mark. */
  get account() {
    return this.listing.value("account", this.row);
  }

  mark(label) {
    if (label && this.account !== null) toggleMark(this.account, label);
  }

  show(row) {
    const { element, listing } = this;
    this.row = row;
    if (row === null) return element.replaceChildren();
    element.replaceChildren(document.getElementById("blank-case").content.cloneNode(true));
    element.scrollTop = 0;
    const [first, second] = listing.subjects.map((key) => accountOf(listing.account(key, row)));
    this.#part(".who").append(first, ...(second ? [make("small", {}, "and"), second] : []));
    this.#part(".facts").append(...listing.columns.flatMap((column) => this.#fact(column)));
    this.#part(".appeals").append(...listing.subjects.map((key) => this.#appealButton(key)));
    this.#showEvidence();
    if (this.account === null) this.#part(".marking").remove();
    else this.#showOtherQuestions();
    this.#showMark();
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  #fact(column) {
    const { key, kind, title } = column;
    const value = this.listing.value(key, this.row);
    if (value === null || !["text", "number", "group", "account"].includes(kind) || this.listing.subjects.includes(key))
      return [];
    let shown = spelled(this.listing, column, this.row);
    if (kind === "group") {
      const size = this.listing.groupSize(key, value);
      shown = make("a", { href: narrowedTo(this.question, key, value) }, `${grouped(size)} accounts`);
    }
    const forAppeal = ["kind", "start", "end"].includes(key);
    return [make("div", { className: forAppeal ? "" : "internal" }, make("dt", {}, title), make("dd", {}, shown))];
  }

  #appealButton(subject) {
    const { listing, row } = this;
    const { id, name } = listing.account(subject, row);
    const properties = {
      type: "button",
      title: "Save this case as a page without other players' names and words",
      onclick: () => exportAppeal(this, subject),
    };
    return make(
      "button",
      properties,
      ...(listing.subjects.length > 1 ? ["Appeal of ", make("bdi", {}, name ?? id)] : ["Export for an appeal"]),
    );
  }

  #showEvidence() {
    const { listing, row } = this;
    const score = listing.value("score", row);
    this.#part(".standing .verdict").replaceWith(badge(listing.value("verdict", row)));
    const reasons = listing.value("reasons", row) ?? [];
    if (score !== null) this.#part(".score").textContent = `score ${score.toFixed(3)}`;
    else if (reasons.length) this.#part(".score").remove();
    this.#part(".reasons").append(...reasons.map(reasonItem));
    const blank = this.#part(".signals div");
    const signals = listing.columns
      .filter(({ kind }) => kind === "signal")
      .map(({ key, title }) => {
        const signal = blank.cloneNode(true);
        const value = listing.value(key, row);
        signal.querySelector("dt").textContent = title;
        signal.querySelector("meter").value = value ?? 0;
        if (value !== null) signal.querySelector("span").textContent = value.toFixed(2);
        return signal;
      });
    blank.replaceWith(...signals);
    if (row in this.pictures) this.#part(".gallery").outerHTML = this.pictures[row].markup;
    else this.#part(".unpictured").hidden = !["flagged", "review"].includes(listing.value("verdict", row));
  }

  #showOtherQuestions() {
    const questions = [...document.querySelectorAll(".cases")].map(({ id }) => id).filter((id) => id !== this.question);
    const links = questions.map((id) => make("a", { href: narrowedTo(id, "account", this.account) }, id));
    if (links.length) this.#part(".elsewhere").append("See this account in:", ...links);
  }

  #showMark() {
    const note = this.#part(".marking input");
    if (!note) return;
    const mark = marks.get(this.account);
    for (const button of this.element.querySelectorAll("[data-label]"))
      button.ariaPressed = button.dataset.label === mark?.label;
    note.value = noteOn(this.account);
  }
}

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
