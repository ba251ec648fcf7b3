// Reads the lanes that `npuprof_tracks::Packed` writes.

/** @param {Packed} packed @param {[string, Tone][]} names @returns {LaneData} */
export function unpacked(packed, names) {
  if ("samples" in packed) return { ...packed, blocks: [] };
  const { numbers } = packed;
  const blocks = [];
  for (let at = 0, place = packed.first, end = 0; at < numbers.length; at += 5) {
    const start = end + numbers[at];
    const [name, tone] = names[numbers[at + 2]];
    end = start + numbers[at + 1];
    blocks.push({ start, end, place, name, tone, count: numbers[at + 3], busy: numbers[at + 4] / 100 });
    place += numbers[at + 3];
  }
  return { blocks, samples: [], peak: 0 };
}
