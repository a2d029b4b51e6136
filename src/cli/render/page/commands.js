// Shell lines for the folder that holds this page. The lines that a report stores name the folder
// on the machine that ran the sweep, which is wrong once the folder is downloaded or moved.
/* global el, shown */
/* exported commandLine, folderHint */

/**
 * `bytes` as a POSIX shell reads them back, in one printable line.
 * @param {Uint8Array} bytes
 */
function shellWord(bytes) {
  const text = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  if (/^[\w+=.,:/@%-]+$/.test(text)) return text;
  if (shown(text) === text && !/[\n\t\ufffd]/.test(text)) return `'${text.replaceAll("'", "'\\''")}'`;
  // `$'…'` is shorter, but dash lacks it. Command substitution drops final line ends, so those do
  // go in `$'…'`.
  const lineEnds = text.length - text.replace(/\n+$/, "").length;
  const escaped = [...bytes.subarray(0, bytes.length - lineEnds)].map((byte) => {
    const character = String.fromCharCode(byte);
    return /[\w+=.,:/@]/.test(character) ? character : `\\${byte.toString(8).padStart(3, "0")}`;
  });
  return `"$(printf '${escaped.join("")}')"${"$'\\n'".repeat(lineEnds)}`;
}

/** The path of this page's folder, or null if the page is on a web server or on Windows. */
function ownFolder() {
  if (location.protocol !== "file:" || location.host || /^\/[a-z]:\//i.test(location.pathname)) return null;
  const encoded = location.pathname.replace(/\/[^/]*$/, "") || "/";
  // A path need not be UTF-8, and decodeURIComponent throws on one that is not.
  const pieces = encoded.match(/%[\da-f]{2}|./gi) ?? [];
  return Uint8Array.from(pieces, (piece) => (piece.length > 1 ? parseInt(piece.slice(1), 16) : piece.charCodeAt(0)));
}

const FOLDER = ownFolder();

/**
 * @param {"replay" | "explain"} command
 * @param {string} id Of a trial, a cause or a squeeze's limit.
 */
function commandLine(command, id) {
  return `faultsweep ${command} --out ${FOLDER ? shellWord(FOLDER) : "."} ${shellWord(new TextEncoder().encode(id))}`;
}

/** Says where to run the lines, if they cannot name the folder. */
function folderHint() {
  const hint = "Download the folder that holds this page. Then run the line in that folder, or put its path after --out.";
  return !FOLDER && el("p", { class: "muted folder-hint" }, hint);
}
