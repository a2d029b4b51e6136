// The map of sites by fault.
/* global DATA, MARKS, el, plural, isFinding, oneTabStop, reveal */
/* exported SiteMap */

/** More rows than this are drawn only when asked for, so that a filter answers at once. */
const ROWS_AT_FIRST = 200;

const RANKS = new Map(DATA.verdicts.map(([name], rank) => [name, rank]));

/**
 * New findings come before known ones, and those before passes.
 * @param {Trial} trial
 */
function urgency(trial) {
  return (RANKS.get(trial.verdict) ?? 0) + (isFinding(trial.verdict) && trial.known === null ? 0 : RANKS.size);
}

/**
 * @param {Trial[]} trials
 * @param {(trial: Trial) => string} keyOf
 */
function groupTrials(trials, keyOf) {
  /** @type {Map<string, Trial[]>} */
  const groups = new Map();
  for (const trial of trials) {
    const key = keyOf(trial);
    if (!groups.get(key)?.push(trial)) groups.set(key, [trial]);
  }
  return groups;
}

class SiteMap {
  /**
   * @param {SweepPage} page
   * @param {Filters} filters
   * @param {(trial: Trial) => void} choose
   * @param {() => void} askForAllRows
   */
  constructor(page, filters, choose, askForAllRows) {
    const bySite = groupTrials(page.trials, (trial) => trial.site);
    const byFault = groupTrials(page.trials, (trial) => trial.fault);
    this.page = page;
    this.filters = filters;
    this.choose = choose;
    this.askForAllRows = askForAllRows;
    /** @type {Row[]} */
    this.rows = page.sites.map((site) => ({ site, trials: bySite.get(site.id) ?? [] }));
    this.faults = [...byFault].sort(([, a], [, b]) => b.length - a.length).map(([fault]) => fault);
    /** @type {Row[]} The rows that the filters leave, drawn or not. */
    this.matching = [];
    /** @type {Map<Trial, HTMLElement>} */
    this.buttons = new Map();
    this.table = el("div", { class: "scroll" });
    this.setTabStop = oneTabStop(this.table, "tr");
    this.element = el("section", { id: "map" }, this.table);
  }

  /** The rows that the filters leave, each with only the trials that they leave. */
  filtered() {
    const rows = this.rows.flatMap(({ site, trials: all }) => {
      const trials = all.filter((trial) => this.filters.keepsTrial(trial));
      const worst = trials.reduce((least, trial) => Math.min(least, urgency(trial)), 2 * RANKS.size);
      return trials.length > 0 || this.filters.keepsSite(site) ? [{ site, trials, worst }] : [];
    });
    return this.filters.order.value ? rows : rows.sort((a, b) => a.worst - b.worst);
  }

  /** @param {boolean} allRows */
  draw(allRows) {
    this.matching = this.filtered();
    this.drawRows(allRows ? Infinity : ROWS_AT_FIRST);
  }

  /** @param {number} most */
  drawRows(most) {
    const rows = this.matching;
    const faults = this.filters.fault.value ? [this.filters.fault.value] : this.faults;
    const trials = rows.reduce((sum, row) => sum + row.trials.length, 0);
    const counts = el("th", { id: "matching", "aria-live": "polite" }, `${plural(rows.length, "site")}, ${plural(trials, "trial")}`);
    const head = el("tr", {}, counts, faults.map((fault) => el("th", { scope: "col" }, fault)));
    this.buttons.clear();
    const body = el("tbody", {}, rows.slice(0, most).map((row) => this.row(row, faults)));
    this.table.replaceChildren(el("table", {}, el("thead", {}, head), body));
    if (rows.length > most) {
      const more = el("button", { type: "button", id: "more" }, `Show the other ${plural(rows.length - most, "site")}`);
      more.addEventListener("click", () => {
        this.askForAllRows();
        // This button is gone, so the focus goes to the first of the new rows.
        const first = this.buttons.get(rows[most].trials[0]);
        this.setTabStop(first);
        first?.focus();
      });
      this.table.append(more);
    } else if (rows.length === 0) {
      this.table.append(...(this.rows.length > 0 ? this.filters.nothingLeft("trial") : [el("p", { class: "empty" }, "There is no site.")]));
    }
  }

  /**
   * @param {Row} row
   * @param {string[]} faults
   */
  row({ site, trials }, faults) {
    const source = site.location && `${site.location[0].split("/").pop()}:${site.location[1]}`;
    const afterFault = trials.some((trial) => (trial.faults?.length ?? 0) > 1);
    const name = el(
      "th",
      { scope: "row", title: site.callers },
      el("div", {}, el("b", {}, site.target), source && el("span", { class: "muted" }, ` ${source}`)),
      el("small", {}, afterFault && "On an error path: ", site.callers),
    );
    if (trials.length === 0) {
      return el("tr", {}, name, el("td", { colspan: faults.length || 1, class: "muted" }, this.page.complete ? "no trial" : "not run"));
    }
    const byFault = groupTrials([...trials].sort((a, b) => urgency(a) - urgency(b)), (trial) => trial.fault);
    const cell = (/** @type {string} */ fault) => {
      const alike = groupTrials(byFault.get(fault) ?? [], (trial) => `${urgency(trial)} ${trial.flaky} ${trial.marks ?? ""}`);
      return el("td", {}, [...alike.values()].map((group) => this.button(group)));
    };
    return el("tr", {}, name, faults.map(cell));
  }

  /** @param {Trial[]} trials Those of one cell that ended alike. */
  button(trials) {
    const [first] = trials;
    const button = el(
      "button",
      {
        type: "button",
        class: first.known === null ? "tag" : "tag known",
        "data-verdict": first.verdict,
        title: [...new Set(trials.map((trial) => trial.mode))].join(", "),
      },
      first.verdict,
      el("small", {}, trials.length > 1 ? ` ×${trials.length}` : ` ${first.mode}`),
      first.known !== null && el("em", {}, " known"),
      first.flaky && el("em", {}, " flaky"),
      (first.marks ?? []).map((mark) => el("em", { class: "mark" }, ` ${MARKS.get(mark)?.name ?? mark}`)),
    );
    button.addEventListener("click", () => this.choose(first));
    trials.forEach((trial) => this.buttons.set(trial, button));
    return button;
  }

  /**
   * @param {Trial | undefined} trial The one to outline.
   * @param {boolean} scroll Whether to bring it into view, drawing more rows if it is in one of those.
   */
  point(trial, scroll) {
    if (trial && scroll && !this.buttons.has(trial)) {
      const at = this.matching.findIndex((row) => row.trials.includes(trial));
      if (at >= 0) this.drawRows(at + ROWS_AT_FIRST);
    }
    const button = trial && this.buttons.get(trial);
    this.table.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button?.setAttribute("aria-current", "true");
    this.setTabStop(button);
    if (button && scroll) reveal(button, this.table);
  }
}
