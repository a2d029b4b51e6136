// One trial in full: what happened, how to see it again, its output, its memory and its stacks.
/* global MEANINGS, MARKS, el, plural, size, isFinding, verdictTag, factList, copyLine, commandLine, folderHint, logLink, memoryCharts */
/* exported trialView */

/**
 * @param {Trial} trial
 * @param {TrialContext} context
 */
function trialView(trial, { rows, baseline, ranked, explained, choose }) {
  const row = rows.get(trial.site);
  if (!row) return el("p", { class: "empty" }, `This report lacks the site of trial ${trial.id}.`);
  const { site } = row;
  const finding = isFinding(trial.verdict);
  const charts = finding ? memoryCharts(baseline.memory, trial.memory) : [];
  const firstSite = (trial.faults?.length ?? 0) > 1 ? rows.get(trial.faults?.[0].site ?? "")?.site : undefined;
  const siblingName = (/** @type {Trial} */ one) => `${faultName(one, site)}${afterFirstFault(one, rows)}: ${one.verdict}`;
  return el(
    "article",
    { "data-verdict": trial.verdict },
    el("h2", {}, verdictTag(trial.verdict), el("span", {}, site.target)),
    trialPicker("sibling", "The trials at this site", row.trials, trial, siblingName, choose),
    el("p", { class: "muted" }, MEANINGS[trial.verdict]),
    trial.detail && el("p", { class: "story" }, trial.detail),
    trial.key_line && !trial.detail.includes(trial.key_line) && el("p", { class: "story key-line" }, trial.key_line),
    trial.trail?.some((step) => step.returned !== 0) &&
      el("p", { class: "story trail" }, trial.trail.map((step) => `${step.function} returned ${step.returned}`).join(" → ")),
    trial.known !== null && el("p", { class: "callout known" }, el("b", {}, "Known: "), trial.known),
    trial.flaky && el("p", { class: "callout flaky" }, el("b", {}, "Flaky: "), `${plural(trial.attempts, "attempt")} disagreed.`),
    (trial.marks ?? []).map((mark) => el("p", { class: "callout mark" }, MARKS.get(mark)?.meaning ?? mark)),
    copyLine(commandLine("replay", trial.id)),
    copyLine(commandLine("explain", explained)),
    folderHint(),
    ranked && causeBox(trial, ranked, rows, choose),
    trialFacts(trial, site, rows),
    el("h3", {}, "Output"),
    finding
      ? outputs(baseline.output, trial.output, trial.key_line)
      : el("p", { class: "muted" }, "Only a finding keeps its output and memory here. The log has the output."),
    stack("crash-stack", trial.verdict === "hung" ? "Where the thread that met the fault was stuck" : "Where it crashed", trial.crash_frames),
    stack("throw-stack", "Where the exception was thrown", trial.throw_frames),
    charts.length > 0 && [el("h3", {}, "Memory over time"), ...charts],
    firstSite && stack("first-fault-stack", "Where the first fault was injected", firstSite.frames, firstSite.own),
    stack("fault-stack", `Where the ${firstSite ? "second " : ""}fault was injected`, site.frames, site.own),
  );
}

/**
 * @param {Fault} fault
 * @param {Site | undefined} site
 */
function faultName({ fault, mode, hit }, site) {
  // No baseline reaches a site on an error path, so it has no count of hits.
  return `${fault}, ${mode}, hit ${hit}${site?.hits ? ` of ${site.hits}` : ""}`;
}

/**
 * Tells apart the trials at one site that differ only in the fault that led there.
 * @param {Trial} trial
 * @param {Map<string, Row>} rows
 */
function afterFirstFault({ faults = [] }, rows) {
  return faults.length > 1 ? `, after ${faults[0].fault} at ${rows.get(faults[0].site)?.site.target ?? faults[0].site}` : "";
}

/**
 * A menu that names the `current` trial, and leads to the other `trials`.
 * @param {string} id
 * @param {string} label
 * @param {Trial[]} trials
 * @param {Trial} current
 * @param {(trial: Trial) => string} nameOf
 * @param {(trial: Trial) => void} choose
 */
function trialPicker(id, label, trials, current, nameOf, choose) {
  const options = trials.map((trial) => el("option", { selected: trial === current }, nameOf(trial)));
  const picker = el("select", { id, "aria-label": label, title: label, autocomplete: "off" }, options);
  picker.addEventListener("change", () => choose(trials[picker.selectedIndex]));
  return picker;
}

/**
 * The cause that a finding belongs to, what to do about it, and its other trials.
 * @param {Trial} trial
 * @param {RankedCause} ranked
 * @param {Map<string, Row>} rows
 * @param {(trial: Trial) => void} choose
 */
function causeBox(trial, { cause, rank, trials }, rows, choose) {
  const next = cause.rows.find(([label]) => label === "next");
  const nameOf = (/** @type {Trial} */ one) => {
    const site = rows.get(one.site)?.site;
    return `Trial ${trials.indexOf(one) + 1} of ${trials.length}: ${site?.target}, ${faultName(one, site)}`;
  };
  return el(
    "div",
    { class: "cause" },
    el("p", {}, el("b", {}, `Cause ${rank}: `), cause.title),
    next && el("p", {}, el("b", {}, "Next: "), next[1]),
    trials.length > 1 && trialPicker("same-cause", "The trials with this cause", trials, trial, nameOf, choose),
  );
}

/**
 * @param {Trial} trial
 * @param {Site} site
 * @param {Map<string, Row>} rows
 */
function trialFacts(trial, site, rows) {
  const faults = (trial.faults ?? []).map((fault, at) => {
    const its = rows.get(fault.site)?.site;
    return `${at + 1}. ${its?.target ?? fault.site}: ${faultName(fault, its)}`;
  });
  const ended = [
    trial.signal !== null && `signal ${trial.signal}`,
    trial.exit_code !== null && `exit ${trial.exit_code}`,
    `after ${trial.duration_ms} ms`,
    `showing class ${trial.class}`,
  ];
  const call = [
    site.api,
    site.label,
    site.bytes !== null && `up to ${size(site.bytes)}`,
    site.devices.length > 0 && `device ${site.devices.join(", ")}`,
  ];
  return factList([
    ["Faults", faults.length > 1 && faults.join("\n")],
    ["Call", call.filter(Boolean).join(", ")],
    ["At", site.location?.join(":")],
    ["Ended", ended.filter(Boolean).join(", ")],
    ["Exception", trial.exception && el("code", {}, trial.exception)],
    ["NMSE", trial.nmse?.toPrecision(3)],
    ["Leaked", trial.leaks.map((leak) => `${plural(leak.bytes, "byte")} from ${leak.from}`).join("\n")],
    ["Rule", trial.rule && el("code", {}, trial.rule)],
    ["Log", logLink(trial.log)],
  ]);
}

/**
 * @param {Excerpt} baseline
 * @param {Excerpt} trial
 * @param {string | undefined} keyLine
 */
function outputs(baseline, trial, keyLine) {
  const pane = (/** @type {string} */ title, /** @type {string} */ kind, /** @type {Child[]} */ text) =>
    el("div", { class: kind !== "result" && "wide" }, el("h4", {}, title), el("pre", { class: kind, tabindex: kind !== "printed" && 0 }, text));
  return el(
    "div",
    { class: "outputs" },
    pane("Baseline's result", "result", marked(baseline.result, trial.result)),
    pane("Trial's result", "result", marked(trial.result, baseline.result)),
    pane("Text that only the trial printed", "printed", withKeyLine(trial.text.trimEnd(), keyLine)),
    pane("End of the baseline's text", "tail", [baseline.text.trimEnd()]),
  );
}

/**
 * `text`, with a mark on the line that matters. A report keeps only the end of a long text, so the
 * line is put in front if it is not there.
 * @param {string} text
 * @param {string | undefined} keyLine
 */
function withKeyLine(text, keyLine) {
  if (!keyLine) return [text];
  const [at, mark] = [text.indexOf(keyLine), el("mark", {}, keyLine)];
  return at < 0 ? [mark, text && `\n${text}`] : [text.slice(0, at), mark, text.slice(at + keyLine.length)];
}

/**
 * `text`, with a mark on what lies between the start and the end that it shares with `other`.
 * @param {string} text
 * @param {string} other
 */
function marked(text, other) {
  const [own, theirs] = [text, other].map((whole) => whole.trimEnd().split(/(\s+)/));
  const shared = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < shared && own[start] === theirs[start]) start++;
  while (start + end < shared && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  const differing = own.slice(start, own.length - end).join("");
  return [own.slice(0, start).join(""), differing && el("mark", {}, differing), own.slice(own.length - end).join("")];
}

/**
 * A stack under its heading, or nothing if it has no frames.
 * @param {string} id
 * @param {string} heading
 * @param {Frame[]} [frames]
 * @param {boolean[]} [own] For each frame, whether it is the program's own.
 */
function stack(id, heading, frames = [], own = undefined) {
  const items = frames.map((frame, at) => {
    const address = `${frame.module}+${frame.offset}`;
    const source = frame.file && [frame.file, frame.line].filter(Boolean).join(":");
    return el(
      "li",
      { class: own ? own[at] && "own" : Boolean(frame.symbol) && "named", title: address },
      el("code", {}, frame.symbol ?? address),
      el("small", {}, source || (frame.symbol && address)),
    );
  });
  const title = el("h3", {}, heading, el("small", {}, " (innermost first)"));
  return items.length > 0 && el("section", { id }, title, el("ol", { class: "stack" }, items));
}
