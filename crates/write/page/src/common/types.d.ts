// What the shared elements take.

type Pen = CanvasRenderingContext2D;
type Child = Node | string | number | false | null | undefined | Child[];
/** The lines of a tooltip. Those that are no text are left out. */
type Lines = (string | false | null | undefined)[];
type Cell = string | number | null | undefined;

interface Column<Row> {
  name: string;
  kind?: "text" | "number";
  /** What it sorts by, and shows unless it has `show`. */
  value: (row: Row) => Cell;
  show?: (row: Row) => Child;
  /** It stays even if no row has a value. */
  isKept?: boolean;
}

/** One value of a chart, with its box. */
interface Mark {
  x: number;
  y: number;
  width: number;
  height: number;
  lines: Lines;
  place?: Place | null;
}

/** Somewhere on the timeline: a time, the matches of a search, or only a rank. */
interface Place {
  capture?: number;
  from?: number;
  to?: number;
  /** What is there. */
  name?: string;
  /** The kind of track that shows it. */
  kind?: TrackKind;
  query?: string;
}

type Show = (place: Place) => void;
