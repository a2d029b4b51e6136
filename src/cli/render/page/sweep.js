// A sweep's page: the counts, then the map or the list of causes, beside the chosen trial.
/* global DATA, Address, CauseList, Filters, SiteMap, el, plural, reveal, showPage, trialView */

/** @param {SweepPage} page */
function showSweep(page) {
  const trials = new Map(page.trials.map((trial) => [trial.id, trial]));
  /** @type {RankedCause[]} */
  const causes = page.causes.map((cause, at) => ({ cause, rank: at + 1, trials: cause.trials.flatMap((id) => trials.get(id) ?? []) }));
  const causeOf = new Map(causes.flatMap((ranked) => ranked.trials.map((trial) => [trial, ranked])));

  const address = new Address(draw);
  const filters = new Filters(page, (changes) => address.change(changes));
  const map = new SiteMap(page, filters, chooseTrial, () => address.change({ rows: "all" }));
  const list = new CauseList(causes, filters, (cause, trial) => choose({ cause: cause.id, trial }));
  const rows = new Map(map.rows.map((row) => [row.site.id, row]));
  const tabs = { map: tabButton("map"), causes: tabButton("causes") };
  const detail = el("aside", { id: "trial", tabindex: -1, "aria-label": "The chosen trial" });
  /** What the open tab and the trial's pane were last drawn from. Drawing them again would lose the focus. */
  const drawn = { tab: "", detail: "" };

  /** @param {string} tab */
  function tabButton(tab) {
    const button = el("button", { type: "button" });
    button.addEventListener("click", () => address.change({ tab }));
    return button;
  }

  /** @param {Partial<View>} selection */
  function choose(selection) {
    address.change(selection);
    // On a narrow screen the trial is below the map.
    detail.scrollIntoView({ block: "nearest" });
  }

  /** @param {Trial} trial */
  function chooseTrial(trial) {
    choose({ cause: "", trial: trial.id });
  }

  /**
   * The trial that `view` selects, or else a sentence that says why there is none.
   * @param {View} view
   * @returns {Trial | string}
   */
  function selected(view) {
    const unknown = (/** @type {string} */ what) =>
      `This report has no ${what}. ${page.complete ? "The link may be for another sweep." : "It may not have run yet, or the link may be for another sweep."}`;
    if (view.trial) return trials.get(view.trial) ?? unknown(`trial ${view.trial}`);
    if (!view.cause) return trials.get(page.causes[0]?.example) ?? page.trials[0] ?? "No trial has run.";
    return trials.get(page.causes.find(({ id }) => id === view.cause)?.example ?? "") ?? unknown(`cause ${view.cause}`);
  }

  /** @param {View} view */
  function draw(view) {
    const selection = selected(view);
    const trial = typeof selection === "string" ? undefined : selection;
    filters.show(view);
    drawTab(view, trial);
    const detailKey = JSON.stringify([view.cause, view.trial]);
    if (drawn.detail === detailKey) return;
    drawn.detail = detailKey;
    if (typeof selection === "string") detail.replaceChildren(el("p", { class: "empty", role: "status" }, selection));
    else drawTrial(selection, view);
  }

  /**
   * @param {View} view
   * @param {Trial | undefined} trial
   */
  function drawTab(view, trial) {
    const onMap = view.tab === "map";
    [map.element.hidden, list.element.hidden] = [!onMap, onMap];
    [tabs.map.textContent, tabs.causes.textContent] = ["Map", list.title()];
    Object.entries(tabs).forEach(([tab, button]) => button.setAttribute("aria-pressed", String(tab === view.tab)));
    const tabKey = JSON.stringify({ ...view, cause: "", trial: "" });
    if (drawn.tab !== tabKey) {
      if (onMap) map.draw(view.rows === "all");
      else list.draw();
    }
    drawn.tab = tabKey;
    if (onMap) map.point(trial, Boolean(view.trial || view.cause));
    else list.point(trial && causeOf.get(trial)?.cause);
  }

  /**
   * @param {Trial} trial
   * @param {View} view
   */
  function drawTrial(trial, view) {
    const focused = detail.contains(document.activeElement) ? document.activeElement?.id : undefined;
    const explained = view.trial || view.cause || trial.id;
    detail.replaceChildren(trialView(trial, { rows, baseline: page.baseline, ranked: causeOf.get(trial), explained, choose: chooseTrial }));
    detail.scrollTop = 0;
    // A box with more text than room starts at the part that differs, or else at its end.
    detail.querySelectorAll(".outputs mark").forEach((mark) => mark.parentElement && reveal(mark, mark.parentElement));
    detail.querySelectorAll(".outputs .tail").forEach((box) => (box.scrollTop = box.scrollHeight));
    if (focused !== undefined) (document.getElementById(focused) ?? detail).focus();
  }

  const skip = el("button", { type: "button", id: "skip" }, "Skip to the chosen trial's replay line");
  skip.addEventListener("click", () => /** @type {HTMLElement} */ (detail.querySelector(".copy button") ?? detail).focus());
  const tabbed = el("div", { class: "tabbed" }, el("nav", {}, tabs.map, tabs.causes, el("small", {}, "Arrow keys move, and Enter chooses.")), filters.element, map.element, list.element);
  const tried = new Set(page.trials.map((trial) => trial.site)).size;
  showPage(
    "sweep",
    `${plural(page.trials.length, "trial")} at ${plural(tried, "site")}`,
    [...filters.legend, noteList(page)],
    el("main", { class: "panes" }, tabbed, detail),
  );
  document.body.prepend(skip);
  draw(address.view);
  if (address.view.trial || address.view.cause) detail.scrollIntoView({ block: "nearest" });
}

/** @param {SweepPage} page */
function noteList({ notes, complete }) {
  const unfinished = "The sweep is still running, or was stopped. Reload for more, or finish it with --resume.";
  return el(
    "div",
    { id: "notes" },
    !complete && el("p", { class: "callout" }, unfinished),
    el("ul", {}, notes.map((note) => el("li", { class: note.startsWith("stale:") && "stale" }, note))),
  );
}

showSweep(/** @type {SweepPage} */ (DATA));
