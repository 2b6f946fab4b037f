const VERDICTS = ["flagged", "review", "clear", "unknown"];
const TITLES = new Map([["basis", "false-alarm rate"]]);

/** The rows of one list, held by column. A row is its position, and positions run from most suspicious to least. */
class Listing {
  constructor({ columns, values, listed, total }) {
    Object.assign(this, { columns, values, listed, total });
    for (const column of columns)
      column.title = TITLES.get(column.key) ?? column.key.replace(/_score$/, "").replaceAll("_", " ");
    /** The columns of the accounts that a case is about. */
    this.subjects = this.keys("account").filter((key) => key.startsWith("account"));
  }

  keys(...kinds) {
    return this.columns.filter(({ kind }) => kinds.includes(kind)).map(({ key }) => key);
  }

  value(key, row) {
    return this.values[key]?.[row] ?? null;
  }

  account(key, row) {
    return {
      id: this.value(key, row),
      name: this.value(`_name_of_${key}`, row),
      banned: this.value(`_banned_${key}`, row),
    };
  }

  groupSize(key, group) {
    const rows = this.select({ narrowed: [key, String(group)] });
    return new Set(rows.flatMap((row) => this.subjects.map((subject) => this.value(subject, row)))).size;
  }

  /** `narrowed` is a column and the exact value wanted there; "account" stands for either account of a pair. */
  select({ standing = "", query = "", narrowed = null, sort = null }) {
    let rows = Array.from({ length: this.listed }, (_, row) => row);
    if (standing) rows = rows.filter((row) => this.values._standing[row] === standing);
    if (narrowed) {
      const [column, wanted] = narrowed;
      const keys = column === "account" ? this.subjects : [column];
      rows = rows.filter((row) =>
        keys.some((key) => this.value(key, row) !== null && String(this.value(key, row)) === wanted),
      );
    }
    if (query) rows = this.#search(rows, query.toLowerCase());
    return sort ? this.#sorted(rows, sort) : rows;
  }

  /** An account whose ID or name is exactly the query comes first: "7" must not be lost among "17" and "70". */
  #search(rows, query) {
    const keys = [...this.keys("account").flatMap((key) => [key, `_name_of_${key}`]), ...this.keys("text", "reasons")];
    this.texts ??= Array.from({ length: this.listed }, (_, row) =>
      `\n${keys.map((key) => this.value(key, row)).join("\n")}\n`.toLowerCase(),
    );
    const found = rows.filter((row) => this.texts[row].includes(query));
    const exact = (row) => this.texts[row].includes(`\n${query}\n`);
    return [...found.filter(exact), ...found.filter((row) => !exact(row))];
  }

  #sorted(rows, { column: { key, kind }, descending }) {
    const values = this.values[key].map((value, row) => {
      if (kind === "verdict") return VERDICTS.indexOf(value);
      return typeof value === "string" ? (this.value(`_name_of_${key}`, row) ?? value).toLowerCase() : value;
    });
    const sign = descending ? -1 : 1;
    const filled = rows.filter((row) => values[row] !== null);
    filled.sort((a, b) => sign * ((values[a] > values[b]) - (values[a] < values[b])));
    return filled.concat(rows.filter((row) => values[row] === null));
  }
}

const badge = (verdict) => make("span", { className: `verdict ${verdict}` }, verdict);

/** The display name, with the exact ID beside it. */
function accountOf({ id, name, banned }) {
  const tag = banned && make("span", { className: "tag" }, "banned");
  return make(
    "span",
    { className: "account" },
    make("bdi", {}, name ?? id),
    " ",
    name && make("code", {}, id),
    " ",
    tag,
  );
}

/** A value as it reads in a list or among a case's facts. */
function spelled(listing, { key, kind }, row) {
  const value = listing.value(key, row);
  if (value === null) return "";
  if (kind === "account") return accountOf(listing.account(key, row));
  if (kind === "verdict") return badge(value);
  if (kind === "score") return value.toFixed(3);
  if (kind === "signal") return value.toFixed(2);
  if (kind === "number") return value && Math.abs(value) < 0.01 ? value.toPrecision(1) : grouped(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return make("bdi", {}, String(value).replace(/^(\d{4}-\d\d-\d\d)T([\d:]{8}(?:\.\d)?)\d*Z$/, "$1 $2 UTC"));
}
