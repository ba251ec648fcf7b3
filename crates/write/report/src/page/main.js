// Puts the page together.

function deviceSections() {
  if (report.ranks.all === 0) {
    return [section("time", "No kernels", "no device ran a kernel or a collective; the health below says why", [])];
  }
  const view = new Timeline();
  return [
    element("div.pair", breakdownSection(), stepsSection()),
    report.findings.length > 0 && findingsSection(),
    view.section(),
    ranksSection(),
    kernelsSection(),
    collectivesSection(),
    pipesSection(),
    gapsSection((from, to) => view.show(from, to)),
  ];
}

const blocks = [headerBlock(), ...deviceSections(), memorySection(), healthSection(), element("footer", `Made by npuprof ${report.version}`)];
document.querySelector("main").replaceChildren(...blocks.filter(Boolean));
document.title = `${report.title} · npuprof report`;
for (const { id } of document.querySelectorAll("section")) {
  document.querySelector("nav").append(Object.assign(element("a", id[0].toUpperCase() + id.slice(1)), { href: `#${id}` }));
}
