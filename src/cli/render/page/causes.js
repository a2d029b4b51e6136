// The list of causes, the most important first.
/* global el, plural, verdictTag, factList, commandLine, oneTabStop, reveal */
/* exported CauseList */

/**
 * A cause's rows, with its `explain` line made for this page's folder.
 * @param {Cause} cause
 * @returns {Cause["rows"]}
 */
function causeRows({ id, rows }) {
  const isExplainLine = (/** @type {string} */ label, /** @type {string} */ text) => label === "more" && text.startsWith("faultsweep explain");
  return rows.map(([label, text]) => [label, isExplainLine(label, text) ? commandLine("explain", id) : text]);
}

/** @param {Cause} cause */
function causeText({ id, title, rows }) {
  const texts = rows.filter(([label]) => label !== "more").map(([, text]) => text);
  return [id, title, ...texts].join("\n").toLowerCase();
}

class CauseList {
  /**
   * @param {RankedCause[]} causes
   * @param {Filters} filters
   * @param {(cause: Cause, trial: string) => void} choose `trial` is "" for the cause's example.
   */
  constructor(causes, filters, choose) {
    this.causes = causes;
    this.filters = filters;
    this.choose = choose;
    /** @type {Map<Cause, HTMLElement>} */
    this.items = new Map();
    this.element = el("section", { id: "findings", class: "scroll" });
    this.setTabStop = oneTabStop(this.element, ".finding");
  }

  /** The causes that the filters leave, each with only the trials that they leave. */
  filtered() {
    return this.causes.flatMap((ranked) => {
      const text = causeText(ranked.cause);
      const trials = ranked.trials.filter((trial) => this.filters.keepsTrial(trial, text));
      return trials.length > 0 ? [{ ...ranked, trials }] : [];
    });
  }

  /** The name of the list's tab, which counts what the filters leave. */
  title() {
    const [left, all] = [this.filtered().length, this.causes.length];
    return `Causes (${left === all ? all : `${left} of ${all}`})`;
  }

  draw() {
    this.items = new Map(this.filtered().map((ranked) => [ranked.cause, this.item(ranked)]));
    const nothing = () => (this.causes.length > 0 ? this.filters.nothingLeft("cause") : [el("p", { class: "empty" }, "There is no new finding.")]);
    this.element.replaceChildren(...(this.items.size > 0 ? this.items.values() : nothing()));
  }

  /** @param {RankedCause} ranked */
  item({ cause, rank, trials }) {
    const all = plural(cause.trials.length, "trial");
    const heading = el(
      "button",
      { type: "button" },
      el("span", { class: "muted" }, `${rank}.`),
      verdictTag(cause.verdict),
      el("b", {}, cause.title),
      el("small", {}, trials.length < cause.trials.length ? `${trials.length} of ${all}` : all),
    );
    const keepsExample = trials.some((trial) => trial.id === cause.example);
    heading.addEventListener("click", () => this.choose(cause, keepsExample ? "" : trials[0].id));
    return el("div", { class: "finding", "data-verdict": cause.verdict }, heading, factList(causeRows(cause)));
  }

  /** @param {Cause | undefined} cause The one to outline and scroll to. */
  point(cause) {
    this.items.forEach((item, its) => item.classList.toggle("chosen", its === cause));
    const item = cause && this.items.get(cause);
    this.setTabStop(item?.querySelector("button"));
    if (item) reveal(item, this.element);
  }
}
