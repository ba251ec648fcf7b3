// What a report's file holds.

interface StoredRank extends Capture, Omit<Outline, "shift"> {
  names: [string, Tone][];
  /** One for each lane or curve of each track. */
  lanes: Packed[];
  /** Finer blocks around the longest gaps, each with its place in `lanes`. */
  closeups: [number, Packed][][];
}

interface Stored {
  title: string;
  version: string;
  /** The options that selected a part of the job. */
  selection: string;
  answers: Answers;
  ranks: StoredRank[];
}
