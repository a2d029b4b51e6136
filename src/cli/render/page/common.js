// What both pages are built from. Every string reaches the document through `shown`, as text.
/* exported DATA, MEANINGS, MARKS, isFinding, svg, plural, size, verdictTag, factList, copyLine, logLink, oneTabStop, reveal, showPage */

/** @type {Page} */
const DATA = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** @type {Record<string, string>} */
const MEANINGS = {
  hung: "Ran past the time limit, was deadlocked, or was stopped by a timeout wrapper.",
  crashed:
    "Met a fatal signal (even one that a handler hid), a panic, a sanitizer's report or an uncaught exception that shows a programming error, or was a server that ended by itself.",
  swallowed: "Claimed success with a wrong result.",
  poisoned:
    "Answered wrongly or kept failing after the fault had gone, said that it was ready after losing its device, or left files behind that change later runs.",
  misreported: "Failed, but named no cause or the wrong one, or stated the wrong status.",
  leaked: "Kept running or succeeded, but never freed memory that a run with no fault frees.",
  unreached: "The fault never fired, so nothing was tested.",
  reported: "Failed, and gave the right cause: a pass.",
  recovered: "Succeeded with the right result: a pass.",
  unchecked: "Succeeded, but no result was compared: neither a finding nor a pass.",
};

/** What a trial's marks are called, and what they mean. */
const MARKS = new Map([
  ["deliberate", { name: "deliberate", meaning: "The program said that memory had run out, and then ended itself on purpose." }],
  ["gave_up_device", { name: "gave up the device", meaning: "The program stopped using the device and went on without it, which may be much slower." }],
  ["replaced_worker", { name: "replaced a worker", meaning: "A worker process crashed, and the program started another in its place." }],
  ["damaged_state", { name: "damaged later runs", meaning: "This trial left files behind that change later runs. With --reset, a command of yours restores them before each run." }],
]);

const FINDINGS = new Set(DATA.verdicts.filter(([, finding]) => finding).map(([name]) => name));

/** @param {string} verdict */
function isFinding(verdict) {
  return FINDINGS.has(verdict);
}

/**
 * Spells out the characters that would be invisible, or would reorder the text around them.
 * @param {string} text
 */
function shown(text) {
  const spell = (/** @type {string} */ c) => `\\u{${c.charCodeAt(0).toString(16)}}`;
  return text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, spell);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, shown(String(value)));
  }
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? shown(child) : child);
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
function el(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const NUMBERS = new Intl.NumberFormat("en");

/**
 * @param {number} count
 * @param {string} noun
 */
function plural(count, noun) {
  return `${NUMBERS.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} bytes
 * @param {number} [digits] How many significant digits to keep.
 * @param {(amount: number) => number} [round]
 * @returns {{ text: string, bytes: number }} The rounded size, and the bytes that its text stands for.
 */
function rounded(bytes, digits = 4, round = Math.round) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const exact = bytes / 1024 ** power;
  const scale = 10 ** Math.max(digits - String(Math.floor(exact)).length, 0);
  const amount = round(exact * scale) / scale;
  return { text: `${amount} ${units[power]}`, bytes: Math.floor(amount * 1024 ** power) };
}

/** @param {number} bytes */
function size(bytes) {
  return rounded(bytes).text;
}

/** @param {string} verdict */
function verdictTag(verdict) {
  return el("span", { class: "tag", "data-verdict": verdict, title: MEANINGS[verdict] }, verdict);
}

/** @param {[name: string, value: Child][]} facts One with no value is left out. */
function factList(facts) {
  return el("dl", {}, facts.flatMap(([name, value]) => (value ? [el("dt", {}, name), el("dd", {}, value)] : [])));
}

/**
 * A shell command, and a button that copies just what is shown.
 * @param {string} command
 */
function copyLine(command) {
  // A line end would make a terminal run what is pasted.
  const code = el("code", {}, command.replaceAll("\n", "\\n"));
  const button = el("button", { type: "button", "aria-live": "polite" }, "Copy");
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(code);
      button.textContent = "Selected";
    }
  });
  return el("div", { class: "copy" }, code, button);
}

/**
 * A link only if `path` is a log in the output folder: a stored report can say anything.
 * @param {string} path
 */
function logLink(path) {
  return /^trials\/[\w-]+\.log$/.test(path) ? el("a", { href: path }, path) : el("span", {}, path);
}

/**
 * Makes the buttons in `group` a single stop for Tab, and has the arrow keys move among them.
 * @param {HTMLElement} group
 * @param {string} [line] Selects the lines that Up and Down move between. Other buttons keep their own stops.
 * @returns {(button?: Element | null) => void} Makes `button` the stop, or else the first button.
 */
function oneTabStop(group, line = "") {
  const buttons = () => [.../** @type {NodeListOf<HTMLElement>} */ (group.querySelectorAll(`${line} button`))];
  const setStop = (/** @type {Element | null | undefined} */ stop = undefined) =>
    buttons().forEach((button, at) => (button.tabIndex = (stop ? button === stop : at === 0) ? 0 : -1));
  group.addEventListener("keydown", (event) => {
    const all = buttons();
    const at = all.findIndex((button) => button === event.target);
    if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const lineOf = (/** @type {HTMLElement} */ button) => (line ? button.closest(line) : button);
    const onAnotherLine = (/** @type {HTMLElement} */ button) => lineOf(button) !== lineOf(all[at]);
    const above = all.slice(0, at).reverse().find(onAnotherLine);
    /** @type {Record<string, HTMLElement | undefined>} */
    const targets = {
      ArrowLeft: all[at - 1],
      ArrowRight: all[at + 1],
      ArrowUp: above && all.find((button) => lineOf(button) === lineOf(above)),
      ArrowDown: all.slice(at).find(onAnotherLine),
      Home: all[0],
      End: all.at(-1),
    };
    if (!(event.key in targets)) return;
    event.preventDefault();
    const target = targets[event.key] ?? all[at];
    setStop(target);
    target.focus();
  });
  return setStop;
}

/**
 * Scrolls `box`, and not the page, to put `element` in its middle, unless it can be seen already.
 * @param {Element} element
 * @param {Element} box
 */
function reveal(element, box) {
  const [inner, outer] = [element.getBoundingClientRect(), box.getBoundingClientRect()];
  // A table's head stays at the top of the box, and covers what is under it.
  const covered = parseFloat(getComputedStyle(box).scrollPaddingTop) || 0;
  if (inner.top < outer.top + covered || inner.bottom > outer.bottom) {
    box.scrollTop += inner.top - outer.top - Math.max((outer.height - inner.height) / 2, covered);
  }
  if (inner.right > outer.right) box.scrollLeft += inner.right - outer.right;
}

/**
 * Replaces the plain summary with the page.
 * @param {string} kind
 * @param {string} counts
 * @param {Child[]} overview
 * @param {HTMLElement} main
 */
function showPage(kind, counts, overview, main) {
  const header = el(
    "header",
    { "data-tone": DATA.tone },
    el("div", { class: "top" }, el("b", {}, "faultsweep"), kind, el("code", { title: DATA.command }, DATA.command)),
    el("div", { class: "standing" }, el("h1", {}, DATA.headline), el("span", { id: "counts" }, counts)),
    overview,
  );
  document.getElementById("plain")?.replaceWith(header, main);
}
