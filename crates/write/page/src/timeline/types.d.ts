// What the timeline asks of its source. All times are nanoseconds from the page's origin, on the rank's own clock.

type TrackKind =
  | "path"
  | "light"
  | "steps"
  | "layers"
  | "kernels"
  | "collectives"
  | "stream"
  | "markers"
  | "python"
  | "modules"
  | "operators"
  | "calls"
  | "memory"
  | "counter";
type Tone = "device" | "host" | "collective" | "task" | "step";
type Alignment = "clock" | "collectives" | "start";

interface Span {
  start: number;
  end: number;
}

interface Capture {
  capture: number;
  rank: number;
  label: string;
}

interface Track {
  key: string;
  name: string;
  section: string;
  kind: TrackKind;
  device: number | null;
  /** A curve has none. */
  lanes: number;
  hidden: number;
}

interface Wanted {
  detail: boolean;
  path: boolean;
  align: Alignment;
}

interface Outline {
  extent: Span | null;
  tracks: Track[];
  /** The times whose records are lost. */
  holes: (Span & { device: number })[];
  /** Why data is missing, if some is. */
  loss: string | null;
  /** What to add to the rank's times to align it, or null if nothing tells. */
  shift: number | null;
}

type Packed = { first: number; numbers: number[] } | { peak: number; samples: Sample[] };
/** A time, the greatest value from then to the next sample, and the last one. */
type Sample = [number, number, number];

interface Block extends Span {
  /** In the lane, of its first event. */
  place: number;
  count: number;
  /** The share of it that events fill. */
  busy: number;
  /** Of its longest event. */
  name: string;
  tone: Tone;
}

interface LaneData {
  blocks: Block[];
  samples: Sample[];
  peak: number;
}

interface LaneId {
  capture: number;
  track: string;
  lane: number;
}

interface WindowRequest {
  capture: number;
  from: number;
  to: number;
  lanes: [string, number][];
}

/** The longest of `count` events from `place` on, or else the event nearest to `time`. */
interface Choice extends LaneId {
  place?: number;
  count?: number;
  time?: number;
}

/** Where an event is drawn. */
interface Spot extends LaneId, Span {
  place: number;
  name: string;
}

type Unit = "ns" | "bytes" | "share" | "number" | "text";

interface Details extends Spot {
  /** In a report, an event may be a merged block. */
  count?: number;
  busy?: number;
  kind?: string;
  /** Headings, each with names, values and units. */
  facts?: [string, [string, string | number, Unit][]][];
  /** What launched it, and what it launched. */
  cause?: Spot | null;
  effects?: Spot[];
  /** The spans around it or its launch, the innermost first, each with its category. */
  lineage?: [string, Spot][];
  stack?: string[];
  /** The same collective on each rank. */
  peers?: { members: (Spot & { waited_ns: number; is_last: boolean })[]; note: string | null };
}

interface Match {
  /** Of the matches in one rank. */
  total: number;
  index: number;
  spot: Spot | null;
}

interface Source {
  captures: Capture[];
  /** Whether ranks can be aligned and the critical path lit. */
  isLive: boolean;
  outline(capture: number, wanted: Wanted): Promise<Outline>;
  window(resolution: number, ranks: WindowRequest[]): Promise<LaneData[][]>;
  event(choice: Choice): Promise<Details | null>;
  /** The match of that index, counted from the end if it is negative, or else the first from a time on. */
  search(capture: number, query: string, at: { index?: number; time?: number }): Promise<Match>;
  /** The shortest stretch of time around a span that is worth filling the screen with. */
  closest(capture: number, span: Span): number;
}

interface Rank extends Capture {
  isOpen: boolean;
  isPinned: boolean;
  outline: Outline | null;
  /** What `outline` was asked with. */
  loaded: string;
  loading: Promise<void> | null;
}

/** One lane within a row. */
interface Strip extends LaneId {
  id: string;
  of: Track;
  top: number;
  height: number;
  /** It is drawn over the strip before it. */
  isOverlaid: boolean;
}

interface Row {
  id: string;
  kind: "rank" | "section" | "track";
  rank: Rank;
  name: string;
  /** Null if it does not fold. */
  isOpen: boolean | null;
  /** From the top of all rows. */
  top: number;
  height: number;
  strips: Strip[];
}

/** A stretch of the timeline's own time, over some ranks. */
interface Marked extends Span {
  captures: number[];
  name?: string;
}
