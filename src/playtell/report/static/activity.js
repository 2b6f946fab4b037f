// What a player did, from cases/activity.py.
const PARTNER_TITLES = { chat: ["Contacts", "Messages to", "Messages from"], trades: ["Trades", "Gave", "Got"] };

const section = (title, caption, content, kind) =>
  make(
    `figure.picture.${kind}`,
    {},
    make("figcaption", {}, make("strong", {}, title), make("span", {}, caption)),
    content,
  );

function timelineOf({ sessions, played }, findings, people) {
  const suspect = new Set(
    findings
      .filter(isSuspect)
      .flatMap((each) => each.sessions ?? [])
      .map(({ session }) => session),
  );
  const dated = sessions.every(({ start }) => isDate(start));
  const spans = sessions.map(({ start, end }, at) => (dated ? [start, end] : [at + 0.1, at + 0.9]));
  const marked = [...sessions.keys()].filter((at) => suspect.has(sessions[at].session));
  const order = sessions.some(({ start }) => start === null)
    ? "By name: the logs do not say when they were played."
    : "";
  const caption = [sessions.length < played && `The latest ${grouped(sessions.length)}.`, order]
    .filter(Boolean)
    .join(" ");
  const lanes = [{ name: counted(played, "session"), spans, marked }];
  return figure({ type: "Strip", title: "Sessions", caption, accounts: [], lanes, axis: "session" }, people);
}

function messagesOf({ lines, events }, account, people) {
  const own = lines.filter(({ by }) => by === null).length;
  const all = events?.find(({ table }) => table === "chat")?.rows ?? own;
  const line = ({ opens, time, by, text }) =>
    make(
      `li.${by === null ? "own-line" : "context"}${opens ? ".opens" : ""}`,
      {},
      opens && time !== null && make("time", {}, moment(time, 0, 16)),
      make("b", {}, by === null ? make("bdi", {}, people.name(account)) : people.brief(by)),
      make("q", { dir: "auto" }, text),
    );
  const caption = `${own < all ? `The latest ${grouped(own)} of ${grouped(all)}` : "All of them"}, with the lines just before and after.`;
  const log = make(
    "div.transcript",
    { tabindex: 0, role: "group", "aria-label": "Messages" },
    make("ol", {}, lines.map(line)),
  );
  return section("Messages", caption, log, "wide");
}

function partnersOf({ partners }, people) {
  return [...Map.groupBy(partners, ({ table }) => table)].map(([table, some]) => {
    const [title, ...header] = PARTNER_TITLES[table] ?? [capitalised(table), "To", "From"];
    const amount = (total, rows) => (!rows ? "–" : total ? `${number(total)} in ${grouped(rows)}` : grouped(rows));
    const rows = some.map((each) => [
      people.link(each.other),
      amount(each.amount_to, each.rows_to),
      amount(each.amount_from, each.rows_from),
    ]);
    return section(title, "The main ones.", cells(["Account", ...header], rows, title), "partners");
  });
}

function reportsOf({ reports }, people) {
  const record = ({ upheld, accused, brigade }) =>
    (accused ? `${grouped(upheld)} of ${grouped(accused)} upheld` : "No other reports") +
    (brigade ? `; in brigade ${brigade}` : "");
  const columns = reports[0].accused === null ? 3 : 4;
  const when = ({ time }) => (time === null ? "" : moment(time, 0, 16));
  const rows = reports.map((each) =>
    [people.link(each.reporter), when(each), each.reason ?? "", record(each)].slice(0, columns),
  );
  const caption = "Players who report together count as one, and reports alone flag nobody.";
  return section(
    "Reports by players",
    caption,
    cells(["By", "When", "Reason", "The reporter's record"].slice(0, columns), rows, "Reports"),
    "wide",
  );
}

function activityView(activity, { account, findings }, { people, activityNote = "" }) {
  if (!Object.values(activity).some(Boolean))
    return make("p.muted.small", {}, "There are no events to show. Those of an exempt account are not read.");
  const counts = (activity.events ?? []).map(({ table, rows }) => `${counted(rows, "row")} of ${table}`);
  return [
    counts.length > 0 && make("p.muted.small", {}, `${counts.join(", ")}. ${activityNote}`),
    make(
      "div.gallery",
      {},
      activity.reports && reportsOf(activity, people),
      activity.lines && messagesOf(activity, account, people),
      activity.sessions && timelineOf(activity, findings, people),
      activity.partners && partnersOf(activity, people),
    ),
  ];
}
