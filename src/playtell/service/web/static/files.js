// Hands the data that a page of the console carries to the templates that it shares with the report.
function consolePage({ names, questions }, more = {}) {
  const known = new Map(names);
  const href = (account) => (known.has(account) ? `/account?${new URLSearchParams({ id: account })}` : null);
  return { people: new People(known, href), questions, level: 1, scope: "console", labelOf: () => null, ...more };
}

const caseLink = (finding, words) => make("p.small", {}, make("a", { href: `/cases/${finding.case}` }, words));

const SHOWING = {
  queue(shown) {
    const page = consolePage(shown);
    const row = ({ entry, href, by, grew }) => queueRow(entry, href, page, tag(by), tag(grew && `Back from watch. ${grew}`, "mark.long"));
    return make("ol.queue", {}, shown.rows.map(row));
  },

  player(shown) {
    const page = consolePage(shown, {
      decisions: (finding) =>
        finding.case !== shown.case &&
        caseLink(finding, `Go to case ${finding.case}, ${finding.settled ?? "to decide it"}`),
      memberships: () =>
        shown.group &&
        make("p.small", {}, make("a", { href: shown.group }, "It is one of a group: decide them together")),
      activityNote: "What others said and gave is read only from its main partners and its group.",
      async activity(account) {
        const reply = await fetch(`/account/activity?${new URLSearchParams({ id: account })}`).catch(() => null);
        if (!reply?.ok)
          return "playtell did not answer, so the account's events are not shown. Reload the page to try again.";
        const { activity, names } = await reply.json();
        for (const named of names) page.people.names.set(...named);
        page.people.bearers = null;
        return activity ?? "None of its events has been filed yet, or they have expired.";
      },
    });
    const file = playerFile(shown.file, page);
    file.querySelector(".verdicts").after(...document.querySelectorAll("#status"));
    return file;
  },

  group(shown) {
    const file = groupFile(
      shown.entry,
      consolePage(shown, {
        decisions: (finding) => caseLink(finding, `Case ${finding.case} alone, with its pictures`),
      }),
    );
    const choose = () => {
      const cases = unique(file.chosen().map((finding) => finding.case)).map((id) => ({ id, seen: shown.seen[id] }));
      for (const button of document.querySelectorAll('[data-url^="/v1/groups"]'))
        button.dataset.fields = JSON.stringify({ cases });
      const words = `${counted(cases.length, "case")} on ${counted(membersOf(file.chosen()).length, "account")}`;
      for (const place of document.querySelectorAll("[data-chosen]")) place.textContent = words;
    };
    file.addEventListener("change", choose);
    choose();
    return file;
  },
};

const REPLIES = {
  trial({ tables }, { text }, { seen }) {
    function cell(column, { [column]: value, name }) {
      if (column === "account") return make("a", { href: `/account?${new URLSearchParams({ id: value })}` }, name ?? value);
      if (value === null) return "–";
      return column.startsWith("share") ? `${(100 * value).toFixed(1)}%` : value.toLocaleString("en");
    }
    function section({ title, rows, notes }) {
      const columns = Object.keys(rows[0] ?? {}).filter((column) => column !== "name");
      const head = make(
        "tr",
        {},
        columns.map((column) => make("th", {}, column.replaceAll("_", " "))),
      );
      const body = rows.map((row) =>
        make(
          "tr",
          {},
          columns.map((column) => make("td", {}, make("bdi", {}, cell(column, row)))),
        ),
      );
      const table = rows.length
        ? make("table.list", {}, make("thead", {}, head), make("tbody", {}, body))
        : make("p", {}, "Nothing.");
      return make(
        "section.panel.scrolls",
        { tabindex: 0, "aria-label": title },
        make("h2", {}, title),
        table,
        notes.map((note) => make("p.small", {}, note)),
      );
    }
    const fields = JSON.stringify({ text, seen: Number(seen) });
    return [
      ...tables.map(section),
      make("p", {}, make("button.grave", { "data-url": "/v1/rules", "data-fields": fields }, "Make these rules live")),
    ];
  },
};

for (const [kind, show] of Object.entries(SHOWING))
  for (const place of document.querySelectorAll(`[data-${kind}]`))
    place.replaceWith(show(JSON.parse(place.dataset[kind])));
