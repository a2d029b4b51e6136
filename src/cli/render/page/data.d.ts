// What html.rs puts into the page. These types are for `tsc --checkJs`, and are not shipped in it.

interface Page {
  tone: "failed" | "incomplete" | "neutral" | "passed";
  headline: string;
  command: string;
  complete: boolean;
  verdicts: [name: string, isFinding: boolean][];
}

interface SweepPage extends Page {
  notes: string[];
  /** The most important first. */
  causes: Cause[];
  baseline: { duration_ms: number; output: Excerpt; memory: Memory[] };
  sites: Site[];
  trials: Trial[];
}

interface SqueezePage extends Page {
  adapts: boolean;
  notice: string | null;
  runs: number;
  untried: number;
  smallest_limit: number | null;
  bands: Band[];
}

interface Cause {
  id: string;
  verdict: string;
  title: string;
  /** The id of the trial that stands for the rest. */
  example: string;
  trials: string[];
  rows: [label: string, text: string][];
}

interface Frame {
  module: string;
  offset: string;
  symbol: string | null;
  file?: string;
  line?: number;
}

interface Site {
  id: string;
  api: string;
  target: string;
  label: string | null;
  callers: string;
  location: [file: string, line: number] | null;
  hits: number;
  bytes: number | null;
  devices: number[];
  frames: Frame[];
  own: boolean[];
}

interface Fault {
  site: string;
  fault: string;
  mode: string;
  hit: number;
}

interface Trial extends Fault {
  id: string;
  rule: string;
  verdict: string;
  detail: string;
  flaky: boolean;
  attempts: number;
  exit_code: number | null;
  signal: number | null;
  class: string;
  nmse: number | null;
  leaks: { bytes: number; from: string }[];
  duration_ms: number;
  output: Excerpt;
  memory: Memory[];
  known: string | null;
  log: string;
  /** The printed line that matters. */
  key_line?: string;
  /** Where it crashed, or for a hung trial the stack of the thread that met the fault. */
  crash_frames?: Frame[];
  throw_frames?: Frame[];
  /** What each layer returned after the fault, innermost first. */
  trail?: { function: string; returned: number }[];
  /** The type of an uncaught exception. */
  exception?: string;
  marks?: string[];
  /** Both faults of a trial at depth 2, the earlier one first. */
  faults?: Fault[];
}

interface Excerpt {
  result: string;
  text: string;
}

interface Memory {
  api: string;
  points: [microseconds: number, bytes: number][];
  /** When the run's process ended, on the clock of `points`. */
  end_us?: number | null;
}

interface Band {
  from: number;
  to: number;
  verdict: string;
  detail: string;
  refusal: string | null;
  log: string;
}

/** A site with its trials, as the map has it. */
interface Row {
  site: Site;
  trials: Trial[];
}

/** A cause with its place in the list, from 1, and its trials. */
interface RankedCause {
  cause: Cause;
  rank: number;
  trials: Trial[];
}

/** One run's memory in a chart, with times counted from its first allocation. */
interface Series {
  points: Memory["points"];
  end: number;
}

/** What the pane of a trial shows beside the trial itself. */
interface TrialContext {
  /** By the id of the site. */
  rows: Map<string, Row>;
  baseline: SweepPage["baseline"];
  ranked: RankedCause | undefined;
  /** The id for the `explain` line: the cause's if a cause was chosen, and otherwise the trial's. */
  explained: string;
  choose: (trial: Trial) => void;
}

/** All that a reader can change on a sweep's page. The keys are those of the address, and "" is the default. */
interface View {
  /** "map" or "causes". */
  tab: string;
  search: string;
  /** Separated by commas. */
  verdicts: string;
  kind: string;
  fault: string;
  mode: string;
  order: string;
  /** "all" draws every row of a long map. */
  rows: string;
  cause: string;
  trial: string;
}

type ChangeView = (changes: Partial<View>) => void;
type Child = Node | string | null | undefined | false;
type Attributes = Record<string, string | number | boolean | undefined>;
