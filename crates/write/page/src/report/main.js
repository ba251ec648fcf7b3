// Puts the report together.

import { element, embedded, nodes, section } from "page/common/dom.js";
import { findingsPanel, healthBadge, healthPanel } from "page/panels/findings.js";
import { gapSpans, gapsPanel, idlePanel } from "page/panels/idle.js";
import { collectivesPanel, kernelsPanel, pipesPanel } from "page/panels/kernels.js";
import { memoryPanel } from "page/panels/memory.js";
import { modulesPanel } from "page/panels/modules.js";
import { groupsPanel, ranksPanel } from "page/panels/ranks.js";
import { rooflinePanel } from "page/panels/roofline.js";
import { breakdownPanel, phasesPanel, stepsPanel } from "page/panels/time.js";
import { storedSource } from "page/report/stored.js";
import { listenToKeys } from "page/timeline/keys.js";
import { showOn } from "page/timeline/show.js";
import { Timeline } from "page/timeline/timeline.js";

/** @type {Stored} */
const { title, version, selection, answers, ranks } = embedded();
const timeline = new Timeline(storedSource(ranks));
const show = showOn(timeline);
/** @param {Panel[]} some */
const panels = (...some) => some.map((panel) => panel(answers, show));

timeline.gaps = gapSpans(answers);
const isMerged = ranks.some((rank) =>
  rank.lanes.some((lane) => "numbers" in lane && lane.numbers.some((number, at) => at % 5 === 3 && number > 1)),
);
const note = `W and S zoom, A and D move${isMerged ? "; short neighbours are merged, and npuprof view shows them all" : ""}`;
const drawn = section("timeline", "Timeline", note, timeline.element, timeline.toolbar.element);
listenToKeys(timeline, drawn);

const facts = [answers.chip, answers.extent, selection && `only ${selection}`].filter(Boolean).join(" · ");
const header = element(
  "header",
  element("h1", title),
  element("span.soft", facts),
  Object.assign(healthBadge(answers), { href: "#health" }),
);
const onDevices =
  answers.time.duration_ns === 0
    ? [
        section("time", "No kernels", "no device ran a kernel or a collective; the health below says why", []),
        ranks.length > 0 && drawn,
        answers.modules.all > 0 && panels(modulesPanel),
      ]
    : [
        element("div.pair", panels(breakdownPanel, stepsPanel)),
        panels(phasesPanel, findingsPanel),
        drawn,
        panels(
          ranksPanel,
          groupsPanel,
          modulesPanel,
          kernelsPanel,
          collectivesPanel,
          rooflinePanel,
          pipesPanel,
          idlePanel,
          gapsPanel,
        ),
      ];
const main = element(
  "main",
  header,
  onDevices,
  panels(memoryPanel, healthPanel),
  element("footer", `Made by npuprof ${version}`),
);
const links = [...main.querySelectorAll("section")].map(({ id }) =>
  Object.assign(element("a", id[0].toUpperCase() + id.slice(1)), { href: `#${id}` }),
);
document.body.prepend(...nodes([element("nav", element("b", "npuprof"), links), main]));
document.title = `${title} · npuprof report`;
