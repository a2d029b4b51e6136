// The controls that narrow the map and the list of causes, and which trials they leave.
/* global DATA, MEANINGS, MARKS, el, isFinding, oneTabStop */
/* exported Filters */

/** @type {Map<string, (trial: Trial) => boolean>} */
const KINDS = new Map([
  ["new findings", (/** @type {Trial} */ trial) => isFinding(trial.verdict) && trial.known === null],
  ["known findings", (trial) => trial.known !== null],
  ["flaky trials", (trial) => trial.flaky],
]);

/**
 * A menu whose first choice, with the value "", filters nothing.
 * @param {string} id
 * @param {string} any
 * @param {Iterable<string>} choices
 */
function menu(id, any, choices) {
  const options = [...choices].map((choice) => Object.assign(el("option", {}, choice), { value: choice }));
  // With autocomplete, Back would put old values into the controls without applying them.
  return el("select", { id, "aria-label": id, autocomplete: "off" }, el("option", { value: "" }, any), options);
}

/** @param {Frame[] | undefined} frames */
function frameWords(frames = []) {
  return frames.flatMap((frame) => [frame.symbol, frame.module, frame.file && `${frame.file}:${frame.line ?? ""}`]);
}

/** @param {Site} site */
function siteText(site) {
  const words = [site.id, site.api, site.target, site.label, site.location?.join(":"), ...frameWords(site.frames)];
  return words.join("\n").toLowerCase();
}

/** @param {Trial} trial */
function trialText(trial) {
  const printed = [trial.key_line, trial.exception, trial.output.text, trial.output.result];
  const places = [...trial.leaks.map((leak) => leak.from), ...frameWords(trial.crash_frames), ...frameWords(trial.throw_frames)];
  return [trial.id, trial.detail, trial.known, ...printed, ...places].join("\n").toLowerCase();
}

class Filters {
  /**
   * @param {SweepPage} page
   * @param {ChangeView} change
   */
  constructor(page, change) {
    this.change = change;
    this.siteTexts = new Map(page.sites.map((site) => [site.id, siteText(site)]));
    this.trialTexts = new Map(page.trials.map((trial) => [trial, trialText(trial)]));
    this.kinds = new Map(KINDS);
    for (const mark of new Set(page.trials.flatMap((trial) => trial.marks ?? []))) {
      this.kinds.set(MARKS.get(mark)?.name ?? mark, (trial) => trial.marks?.includes(mark) ?? false);
    }
    /** @type {string[]} The search, in lower case. */
    this.words = [];
    /** @type {Set<string>} */
    this.verdicts = new Set();

    this.search = el("input", { id: "search", type: "search", placeholder: "Function, file or printed text", "aria-label": "search", autocomplete: "off" });
    this.kind = menu("kind", "all trials", this.kinds.keys());
    this.fault = menu("fault", "any fault", new Set(page.trials.map((trial) => trial.fault).sort()));
    this.mode = menu("mode", "any mode", new Set(page.trials.map((trial) => trial.mode)));
    this.order = menu("order", "worst first", ["plan order"]);
    const controls = [this.search, this.kind, this.fault, this.mode, this.order];
    for (const control of controls) control.addEventListener("input", () => change({ [control.id]: control.value }));
    this.element = el("div", { class: "filters" }, controls);

    const counts = DATA.verdicts.map(([verdict]) => ({ verdict, count: page.trials.filter((trial) => trial.verdict === verdict).length }));
    const present = counts.filter(({ count }) => count > 0);
    const shares = present.map(({ verdict, count }) => el("i", { "data-verdict": verdict, style: `flex-grow: ${count}` }));
    this.toggles = new Map(present.map(({ verdict, count }) => [verdict, this.toggle(verdict, count)]));
    const toggles = el("div", { id: "legend", role: "toolbar", "aria-label": "Filter by verdict" }, [...this.toggles.values()]);
    oneTabStop(toggles)();
    /** The share of each verdict, and a button for each that filters by it. */
    this.legend = [el("div", { class: "shares" }, shares), toggles];
  }

  /**
   * @param {string} verdict
   * @param {number} count
   */
  toggle(verdict, count) {
    const attributes = { type: "button", class: "tag", "data-verdict": verdict, title: MEANINGS[verdict] };
    const toggle = el("button", attributes, el("b", {}, String(count)), ` ${verdict}`);
    toggle.addEventListener("click", () => {
      const verdicts = new Set(this.verdicts);
      if (!verdicts.delete(verdict)) verdicts.add(verdict);
      this.change({ verdicts: [...verdicts].join() });
    });
    return toggle;
  }

  /**
   * Sets the controls from `view`. A choice that this report lacks is neither shown nor applied.
   * @param {View} view
   */
  show(view) {
    // Setting the same text again would move the caret.
    if (this.search.value !== view.search) this.search.value = view.search;
    this.words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const key of /** @type {const} */ (["kind", "fault", "mode", "order"])) {
      this[key].value = view[key];
      if (this[key].selectedIndex < 0) this[key].value = "";
    }
    this.order.hidden = view.tab !== "map";
    this.verdicts = new Set(view.verdicts.split(",").filter((verdict) => this.toggles.has(verdict)));
    this.toggles.forEach((toggle, verdict) => toggle.setAttribute("aria-pressed", String(this.verdicts.has(verdict))));
  }

  /**
   * @param {Trial} trial
   * @param {string} [moreText] Other text, in lower case, in which the search may find its words.
   */
  keepsTrial(trial, moreText) {
    const [kind, fault, mode] = [this.kinds.get(this.kind.value), this.fault.value, this.mode.value];
    const texts = [this.siteTexts.get(trial.site), this.trialTexts.get(trial), moreText];
    return (
      (this.verdicts.size === 0 || this.verdicts.has(trial.verdict)) &&
      (!kind || kind(trial)) &&
      (!fault || trial.fault === fault) &&
      (!mode || trial.mode === mode) &&
      this.words.every((word) => texts.some((text) => text?.includes(word)))
    );
  }

  /**
   * Whether a site is shown although none of its trials is. Only the search can match such a site.
   * @param {Site} site
   */
  keepsSite(site) {
    const narrowed = this.verdicts.size > 0 || this.kind.value || this.fault.value || this.mode.value;
    return !narrowed && this.words.every((word) => this.siteTexts.get(site.id)?.includes(word));
  }

  /**
   * What a tab shows when the filters leave nothing.
   * @param {string} noun
   */
  nothingLeft(noun) {
    const clear = el("button", { type: "button", class: "clear" }, "Clear the filters");
    clear.addEventListener("click", () => {
      this.change({ search: "", verdicts: "", kind: "", fault: "", mode: "" });
      this.search.focus();
    });
    return [el("p", { class: "empty" }, `No ${noun} matches these filters.`), clear];
  }
}
