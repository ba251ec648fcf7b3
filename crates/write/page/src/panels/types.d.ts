// The answers that `npuprof_report` computes for the panels.

interface Placed {
  place: Place | null;
}

interface Breakdown {
  duration_ns: number;
  computing_ns: number;
  exposed_ns: number;
  idle_ns: number;
}

interface Finding extends Placed {
  code: string;
  title: string;
  evidence: string[];
  advice: string;
  ranks?: number[];
  saves_ns?: number | null;
  next?: string | null;
}

interface StepRow extends Breakdown, Placed {
  step: number;
  phase?: string | null;
}

interface PhaseRow extends Placed {
  phase: string;
  steps: number;
  tokens: number | null;
  p50_ns: number;
  mfu: number | null;
}

interface GroupRow extends Placed {
  type: string;
  name?: string | null;
  core?: string | null;
  input_shapes?: string | null;
  count: number;
  total_ns: number;
  share: number;
  p50_ns: number;
  p90_ns: number;
  p99_ns: number;
  max_ns: number;
  bound: string | null;
  pipes: Record<string, number>;
  flops?: number | null;
  bytes?: number | null;
  tflops?: number | null;
  gb_per_s?: number | null;
  peak_share?: number | null;
}

/** The first rows of `all`. */
interface Some<Row> {
  rows: Row[];
  all: number;
}

interface GapRow extends Placed {
  rank: string;
  step: number | null;
  at_ns: number;
  duration_ns: number;
  host: string;
  next_kernel: string | null;
  device: number;
}

interface IdleRow extends Placed {
  cause: string;
  behind: string | null;
  line: string | null;
  total_ns: number;
}

interface ModuleRow extends Placed {
  path: string;
  name: string;
  depth: number;
  device_ns: number;
  host_ns: number;
  idle_ns: number;
}

interface RankRow extends Breakdown, Placed {
  label: string;
  kept_waiting_ns: number;
  waited_ns: number;
  waits_for: number | null;
}

interface ParallelRow extends Placed {
  role: string;
  ranks: number[];
  wait_ns: number;
  transfer_ns: number;
  unsplit: boolean;
  bus_gb_per_s: number | null;
  bubble: number | null;
}

interface HeatMap {
  name: string;
  rows: string[];
  columns: string[];
  /** Row by row. */
  cells: (number | null)[];
  /** For each cell, the capture, and the start and end of its step. */
  places: (number[] | null)[];
}

/** A name and its bytes. */
type Holder = [string, number];

interface MemoryUse {
  name: string;
  capture: number;
  from: number;
  to: number;
  /** The points and the peak are times with sizes. */
  curves: { name: string; points: [number, number][]; peak: [number, number] }[];
  peak: [number, number];
  /** What is alive at the peak, in each grouping that the profile allows. */
  holders: [string, Holder[]][];
}

interface HealthRow {
  rank: number;
  severity: string;
  code: string;
  file: string;
  offset: number | null;
  cause: string;
  remedy: string;
}

interface Answers {
  chip: string | null;
  extent: string;
  /** Of the mean device. */
  time: Breakdown & { setup_ns: number; lost_ns: number };
  mfu: number | null;
  findings: Finding[];
  steps: { shown: StepRow[]; run: number; median_ns: number };
  phases: PhaseRow[];
  kernels: Record<"type" | "name" | "shape", Some<GroupRow>>;
  collectives: Some<GroupRow>;
  pipes: { name: string; bounding_ns: number }[];
  roofline: { rows: GroupRow[]; peak_tflops: number | null; peak_gb_per_s: number | null };
  modules: Some<ModuleRow> & { note: string };
  idle: Some<IdleRow> & { total_ns: number };
  gaps: GapRow[];
  ranks: Some<RankRow>;
  groups: ParallelRow[];
  heat: HeatMap[];
  memory: MemoryUse[];
  /** How to record what the profile lacks. */
  lacks: Record<"counters" | "launches" | "modules" | "shapes" | "memory", string>;
  health: { partial: string; unusable: string; findings: HealthRow[]; all: number; absent: [string, string][] };
}

type Panel = (answers: Answers, show: Show) => Child;
