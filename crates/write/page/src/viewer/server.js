// The timeline's source in the viewer: the server that sent the page.

import { unpacked } from "page/timeline/packed.js";

/** @param {string} question @param {object} body @param {AbortSignal} [signal] */
export async function ask(question, body, signal) {
  const response = await fetch(`api/${question}`, { method: "POST", body: JSON.stringify(body), signal }).catch(() => {
    throw new Error("The server does not answer. Check that npuprof view and any ssh -L still run.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** @param {Capture[]} captures @returns {Source} */
export function serverSource(captures) {
  return {
    captures,
    isLive: true,
    outline: (capture, wanted) => ask("outline", { capture, ...wanted }),
    async window(resolution, ranks) {
      /** @type {{ ranks: { names: [string, Tone][], lanes: Packed[] }[] }} */
      const answer = await ask("window", { resolution, ranks });
      return answer.ranks.map(({ names, lanes }) => lanes.map((lane) => unpacked(lane, names)));
    },
    event: (choice) => ask("event", choice),
    search: (capture, query, at) => ask("search", { capture, query, ...at }),
    closest: () => 0,
  };
}
