// The view of a sweep's page, kept in its address so that reload, Back and a shared link restore it.
/* exported Address */

/** @type {View} */
const EMPTY_VIEW = { tab: "", search: "", verdicts: "", kind: "", fault: "", mode: "", order: "", rows: "", cause: "", trial: "" };

/**
 * The tab that is open when the address names none.
 * @param {View} view
 */
function defaultTab(view) {
  return view.cause ? "causes" : "map";
}

/** The view that the address holds now. */
function readView() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const given = Object.keys(EMPTY_VIEW).map((key) => [key, parameters.get(key) ?? ""]);
  /** @type {View} */
  const view = Object.fromEntries(given);
  return { ...view, tab: ["map", "causes"].includes(view.tab) ? view.tab : defaultTab(view) };
}

/**
 * The shortest fragment that `readView` reads as `view`.
 * @param {View} view
 */
function fragmentOf(view) {
  const entries = Object.entries({ ...view, tab: view.tab === defaultTab(view) ? "" : view.tab });
  return `#${new URLSearchParams(entries.filter(([, value]) => value))}`;
}

/** The only holder of the view. A control changes the address, and the page is drawn from that. */
class Address {
  /** @param {(view: View) => void} draw Called after every change, whether by a control or by the browser. */
  constructor(draw) {
    this.draw = draw;
    this.typing = false;
    addEventListener("hashchange", () => {
      this.typing = false;
      draw(this.view);
    });
  }

  get view() {
    return readView();
  }

  /**
   * Each change is one step for Back, except that a whole search is one step, not one for each letter.
   * @param {Partial<View>} changes
   */
  change(changes) {
    const fragment = fragmentOf({ ...this.view, ...changes });
    const typing = Object.keys(changes).join() === "search";
    if (typing && this.typing) history.replaceState(null, "", fragment);
    else if (fragment !== fragmentOf(this.view)) history.pushState(null, "", fragment);
    this.typing = typing;
    this.draw(this.view);
  }
}
