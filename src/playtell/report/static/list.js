const PAGE_ROWS = 100;
const NOTABLE_SCORE = 0.5; // One innocent in a hundred.
const FARTHEST_JUMP = 1000; // Rows. A case further down opens without unrolling the list to it.

/** A searchable, sortable list, and for a question the chosen case beside it. */
class ListView {
  static async open(section) {
    const listing = new Listing(await unpack(section.id));
    const element = section.querySelector(".case");
    const panel = element && new CasePanel(element, section.id, listing, await unpack(`${section.id}-pictures`));
    return new ListView(section, listing, panel);
  }

  constructor(section, listing, panel) {
    Object.assign(this, { section, listing, panel });
    this.body = section.querySelector("tbody");
    this.search = section.querySelector("input[type=search]");
    this.columns = panel ? this.#briefColumns() : listing.columns.filter(({ kind }) => kind !== "reasons");
    section.querySelector("thead").append(make("tr", {}, ...this.columns.map((column) => this.#heading(column))));
    this.search.addEventListener("input", () => {
      this.choose({ query: this.search.value.trim(), standing: "", narrowed: null, sort: null });
      this.#remember();
    });
    section.addEventListener("click", (event) => this.#clicked(event));
    document.addEventListener("marks", () => this.#showMarks());
    this.choice = {
      standing: listing.value("_standing", 0) === "new" ? "new" : "",
      query: "",
      narrowed: null,
      sort: null,
    };
    this.choose({});
  }

  /** Follow an address: to the rows of one account or group, or to one case. */
  visit(row, narrowed) {
    if (narrowed) this.choose({ narrowed, standing: "", query: "" });
    const wanted = this.panel && row !== null && row < this.listing.listed;
    if (wanted) {
      if (!this.rows.includes(row))
        this.choose({ narrowed: null, query: "", standing: this.listing.value("_standing", row) });
      this.#pick(row);
    }
    this.section.classList.toggle("reading", Boolean(wanted));
    this.#remember();
  }

  /** Come back to what an entry of the browser's history showed. */
  restore({ choice, row, reading }) {
    this.choose(choice);
    if (this.panel) this.#pick(row);
    this.section.classList.toggle("reading", reading);
  }

  /** Keep what is shown in the browser's history, for Back and for a reload. */
  #remember(inNewEntry = false) {
    const { choice, section } = this;
    const [row, reading] = [this.panel?.row ?? null, section.classList.contains("reading")];
    const query = choice.narrowed ? `?${new URLSearchParams([choice.narrowed])}` : "";
    const address = `#${section.id}${reading && row !== null ? `/${row}` : ""}${query}`;
    history[inNewEntry ? "pushState" : "replaceState"]({ report: settings.identity, choice, row, reading }, "", address);
  }

  choose(change) {
    const { standing, query, narrowed, sort } = Object.assign(this.choice, change);
    this.rows = this.listing.select(this.choice);
    if (this.search.value.trim() !== query) this.search.value = query;
    for (const chip of this.section.querySelectorAll("[data-standing]"))
      chip.ariaPressed = chip.dataset.standing === standing;
    const only = this.section.querySelector(".narrowed");
    Object.assign(only, { hidden: !narrowed, textContent: narrowed ? visible(`Only ${narrowed.join(" ")} ×`) : "" });
    const direction = sort?.descending ? "descending" : "ascending";
    for (const heading of this.section.querySelectorAll(".list th"))
      heading.ariaSort = heading.column.key === sort?.column.key ? direction : null;
    this.body.replaceChildren();
    this.section.querySelector(".scrolls").scrollTop = 0;
    this.#showRows(0);
    if (this.panel) this.#pick(this.rows[0] ?? null);
  }

  /** Move to the next or the previous case. */
  step(by) {
    const row = this.rows[this.rows.indexOf(this.panel?.row) + by];
    if (!this.panel || row === undefined) return;
    const inList = this.body.contains(document.activeElement);
    this.#read(row);
    (inList ? this.body.querySelector("[aria-current=true] a") : this.panel.element).focus({ preventScroll: true });
  }

  /** What fits beside a case; the case shows the rest. */
  #briefColumns() {
    const { columns, subjects } = this.listing;
    const named = (...keys) => keys.flatMap((wanted) => columns.filter(({ key }) => key === wanted));
    const signals = this.listing.keys("signal");
    return named(
      ...subjects,
      "session",
      "verdict",
      "score",
      ...(signals.length > 1 ? signals : []),
      "label",
      "kind",
      ...this.listing.keys("group"),
    );
  }

  #heading(column) {
    const onclick = () => {
      const { sort } = this.choice;
      const descending =
        sort?.column.key === column.key ? !sort.descending : ["score", "signal", "number"].includes(column.kind);
      this.choose({ sort: { column, descending } });
      this.#remember();
    };
    return make(
      "th",
      { scope: "col", className: `of-${column.kind}`, column },
      make("button", { type: "button", onclick }, column.title),
    );
  }

  #line(row) {
    const { listing, section } = this;
    const cells = this.columns.map((column, at) => {
      let content = spelled(listing, column, row);
      if (column.kind === "signal" && listing.value(column.key, row) >= NOTABLE_SCORE) content = make("b", {}, content);
      if (at === 0) {
        const href = this.panel
          ? `#${section.id}/${row}`
          : narrowedTo(section.dataset.question, "account", listing.value("account", row));
        // Beside a case the list is one stop for the Tab key, and the arrow keys move within it.
        content = make("a", { href, tabIndex: this.panel ? -1 : 0 }, content);
      }
      return make("td", { className: `of-${column.kind}` }, content);
    });
    return make("tr", { className: listing.value("_standing", row) ?? "", row }, ...cells);
  }

  /** Extend the list to the page that holds position `at`. */
  #showRows(at) {
    const shown = Math.min(this.rows.length, (Math.floor(at / PAGE_ROWS) + 1) * PAGE_ROWS);
    for (const row of this.rows.slice(this.body.rows.length, shown)) this.body.append(this.#line(row));
    const { listed, total } = this.listing;
    const count = this.rows.length
      ? `Showing ${grouped(this.body.rows.length)} of ${grouped(this.rows.length)}.`
      : "Nothing matches.";
    const leftOut = ` To stay small, the report lists the first ${grouped(listed)} of ${grouped(total)} rows; ${this.section.id}.csv has all.`;
    this.section.querySelector("[role=status]").textContent = count + (listed < total ? leftOut : "");
    this.section.querySelector(".more").hidden = this.body.rows.length === this.rows.length;
    this.#showMarks();
  }

  #showMarks() {
    this.body.querySelectorAll(".mark").forEach((tag) => tag.remove());
    for (const line of this.body.rows) {
      const mark = marks.get(this.listing.value("account", line.row));
      if (!mark) continue;
      const [account, text] = [line.querySelector(".account"), mark.label ? `✓ ${mark.label}` : "note"];
      account.insertBefore(make("span", { className: "tag mark" }, text), account.querySelector(".tag"));
    }
  }

  #pick(row) {
    const at = this.rows.indexOf(row);
    if (at >= this.body.rows.length && at < this.body.rows.length + FARTHEST_JUMP) this.#showRows(at);
    for (const line of this.body.rows) {
      line.ariaCurrent = line.row === row ? "true" : null;
      line.querySelector("a").tabIndex = line.row === row ? 0 : -1;
    }
    this.panel.show(row);
    for (const button of this.section.querySelectorAll("[data-step]"))
      button.disabled = this.rows[at + Number(button.dataset.step)] === undefined;
    if (at > 0) this.body.rows[at]?.scrollIntoView({ block: "nearest" });
  }

  /** Open a case. Where it takes the place of the list, Back leads to the list. */
  #read(row) {
    const coversList = !this.panel.element.checkVisibility();
    this.#pick(row);
    this.section.classList.add("reading");
    this.#remember(coversList);
    scrollTo(0, 0);
  }

  #clicked(event) {
    const line = this.body.contains(event.target) && event.target.closest("tr");
    const button = event.target.closest("button");
    if (line && this.panel) {
      event.preventDefault();
      this.#read(line.row);
      (line.checkVisibility() ? line.querySelector("a") : this.panel.element).focus({ preventScroll: true });
    } else if (line) {
      location.hash = line.querySelector("a").hash;
    } else if (button?.matches("[data-standing], .narrowed")) {
      this.choose({ standing: button.dataset.standing ?? "", narrowed: null });
      this.#remember();
    } else if (button?.matches(".more")) {
      this.#showRows(this.body.rows.length);
    } else if (button?.matches("[data-step]")) {
      this.step(Number(button.dataset.step));
    } else if (button?.matches(".back")) {
      this.section.classList.remove("reading");
      this.#remember();
      this.body.querySelector("[aria-current=true] a")?.focus();
    }
  }
}
