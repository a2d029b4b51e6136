// A squeeze's page. The bands are drawn twice: to scale, and then all as wide as each other, since
// the band that crashes may be a few bytes among gigabytes.
/* global DATA, MEANINGS, el, svg, plural, size, rounded, isFinding, verdictTag, copyLine, commandLine, folderHint, logLink, showPage */

const PICTURE = { width: 1200, leastColumn: 110, leastBand: 3, scale: [22, 54], columns: [96, 152] };

/** The last band has no end, and is drawn as this share of all that is below it. */
const OPEN_END = 0.12;

const ADAPTS =
  "The program fits itself to its limit, so some limits were chosen by bisection, which can miss a narrow range with another verdict.";

/**
 * The bands, with one called `untried` in each gap that an unfinished squeeze has left.
 * @param {Band[]} bands
 */
function withGaps(bands) {
  return bands.flatMap((band, at) => {
    const from = at === 0 ? 0 : bands[at - 1].to + 1;
    const gap = { from, to: band.from - 1, verdict: "untried", detail: "", refusal: null, log: "" };
    return from < band.from ? [gap, band] : [band];
  });
}

/**
 * The lowest limit of a band as a size. It is rounded up, and keeps as many digits as it needs to
 * lie in the band, so that a run under the size as shown has the band's verdict.
 * @param {number} from
 * @param {number} to
 */
function sizeWithin(from, to) {
  const sizes = [4, 5, 6, 7].map((digits) => rounded(from, digits, Math.ceil));
  return sizes.find(({ bytes }) => from <= bytes && bytes <= to)?.text ?? `${from} B`;
}

/**
 * @param {Band[]} bands
 * @param {Band | undefined} endless
 */
function bandPicture(bands, endless) {
  const { leastColumn, leastBand, scale, columns } = PICTURE;
  const width = Math.max(PICTURE.width, bands.length * leastColumn);
  const column = width / bands.length;
  const spans = bands.map((band) => Math.max(band.to - band.from + 1, band === endless ? band.to * OPEN_END : 0));
  const perByte = (width - bands.length * leastBand) / spans.reduce((sum, span) => sum + span, 0);
  let reached = 0;
  const shapes = bands.map((band, at) => {
    const [left, right] = [reached, (reached += leastBand + spans[at] * perByte)];
    const [start, middle] = [at * column, (at + 0.5) * column];
    const bend = (scale[1] + columns[0]) / 2;
    const down = `M${left} ${scale[1]}C${left} ${bend} ${start} ${bend} ${start} ${columns[0]}`;
    const up = `h${column}C${start + column} ${bend} ${right} ${bend} ${right} ${scale[1]}`;
    const extent = band === endless ? "and above" : `${size(band.to - band.from + 1)} wide`;
    return svg(
      "a",
      { href: `#band-${at}`, "data-verdict": band.verdict },
      svg("title", {}, `${band.verdict}: ${limits(band, endless)}`),
      svg("rect", { class: "scaled", x: left, y: scale[0], width: right - left, height: scale[1] - scale[0] }),
      svg("path", { d: down + up }),
      svg("rect", { class: "column", x: start, y: columns[0], width: column, height: columns[1] - columns[0] }),
      svg("text", { class: "name", x: middle, y: columns[0] + 24 }, band.verdict),
      svg("text", { class: "extent", x: middle, y: columns[0] + 43 }, extent),
      svg("text", { x: start + 2, y: columns[1] + 17 }, sizeWithin(band.from, band === endless ? Infinity : band.to)),
    );
  });
  const picture = svg(
    "svg",
    { viewBox: `0 0 ${width} ${columns[1] + 24}`, style: `min-width: ${bands.length * leastColumn}px` },
    svg("text", { x: 2, y: 13 }, "The memory limit, to scale"),
    shapes,
  );
  return el("figure", { id: "bands" }, picture);
}

/**
 * @param {Band} band
 * @param {Band | undefined} endless
 */
function limits(band, endless) {
  if (band === endless) return `from ${plural(band.from, "byte")}`;
  return `${band.from.toLocaleString("en")} to ${plural(band.to, "byte")}`;
}

/** @param {SqueezePage} page */
function showSqueeze(page) {
  const bands = withGaps(page.bands);
  const endless = page.complete ? bands.at(-1) : undefined;
  const stories = bands.map((band, at) =>
    el(
      "article",
      { id: `band-${at}`, "data-verdict": band.verdict },
      el("h2", {}, verdictTag(band.verdict), el("span", {}, limits(band, endless))),
      el("p", { class: "muted" }, MEANINGS[band.verdict], " ", band.log && logLink(band.log)),
      band.refusal && el("p", {}, el("code", {}, band.refusal)),
      isFinding(band.verdict) && [
        el("p", { class: "story" }, band.detail),
        copyLine(commandLine("replay", `limit-${band.from}`)),
        folderHint(),
      ],
    ),
  );
  showPage(
    "squeeze",
    `${plural(page.bands.length, "band")} from ${plural(page.runs, "run")}`,
    [
      smallestLimit(page),
      page.adapts && el("p", { class: "callout" }, ADAPTS),
      page.notice && el("p", { class: "callout" }, page.notice),
    ],
    el("main", { class: "squeeze" }, bands.length > 0 && bandPicture(bands, endless), stories),
  );
}

/** @param {SqueezePage} page */
function smallestLimit({ complete, untried, smallest_limit: limit, bands }) {
  const say = (/** @type {Child[]} */ ...text) => el("p", { id: "smallest", class: !complete && "callout" }, text);
  if (!complete) return say(`The squeeze is still running, or was stopped, with ${plural(untried, "limit")} to try.`);
  if (limit === null) return say("No limit works.");
  const firstFailure = bands.find((band) => band.from > limit && !["recovered", "unchecked"].includes(band.verdict));
  return say(
    "The smallest limit that works is ",
    el("b", {}, plural(limit, "byte")),
    ` (${sizeWithin(limit, (firstFailure?.from ?? Infinity) - 1)})`,
    firstFailure ? ", but some higher limits do not work." : ".",
  );
}

showSqueeze(/** @type {SqueezePage} */ (DATA));
