"use strict";
// Hosts and agents wrote much of this data, so it only ever becomes text nodes.
const data = JSON.parse(document.getElementById("data").textContent);
const [search, show, count, more, matrix, legend] = ["search", "show", "count", "more", "matrix", "legend"].map((id) =>
  document.getElementById(id),
);

const FIRST_ROWS = 25,
  MORE_ROWS = 250;
const SIGNS = { held: "✓", broken: "✕", waived: "W", untested: "?" };
const HEADINGS = ["Host", "Agent", "State", "Result"];
const controls = new Map(data.controls);
const findings = data.findings.map(([id, result, required, method, ...evidence]) => {
  const fails = result === "broken" || (required && result !== "held");
  return { id, result, method, evidence, fails, rank: fails ? 0 : result === "held" ? 2 : 1 };
});
const familyStarts = new Set(
  [...controls.keys()].filter((id, at, ids) => id.split(".")[0] !== ids[at - 1]?.split(".")[0]),
);
const FILTERS = {
  all: () => true,
  problems: (row) => (row.status !== "passed" && row.status !== "empty") || row.job?.failed,
  flagged: (row) => Object.keys(row.flags ?? {}).length > 0,
  passed: (row) => row.status === "passed",
};
let matching = [],
  drawn = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function mark({ result, fails }) {
  return element(
    "span",
    { className: `mark ${fails ? "broken" : result}`, role: "img", ariaLabel: result },
    SIGNS[result],
  );
}

function controlClass(id) {
  return familyStarts.has(id) ? "control family" : "control";
}

function controlCells(row) {
  // An old proof is in the details, but not here, where it would look green.
  if (!row.findings?.length || row.status === "stale") {
    const note = row.message || (row.proved ? `Last proved ${row.proved}` : "");
    return [element("td", { className: "note family quiet", colSpan: Math.max(controls.size, 1) }, note)];
  }
  const own = new Map(row.findings.map((number) => [findings[number].id, findings[number]]));
  return [...controls.keys()].map((id) => {
    const finding = own.get(id);
    return element(
      "td",
      { className: controlClass(id), title: `${id}: ${finding?.result ?? "does not apply"}` },
      finding && mark(finding),
    );
  });
}

function entry(heading, ...lines) {
  return element("div", { className: "finding" }, element("div", {}, ...heading), element("div", {}, ...lines));
}

function line(text, className = "") {
  return element("p", { className }, text);
}

function details(row) {
  const facts = [
    ["Message", row.message],
    ["Confined by", row.isolation && `${row.isolation} isolation on ${row.platform}`],
    ["Last proof", row.proved],
    ["Last job", row.job?.last],
    ["Next job", row.job && `${row.job.next ?? (row.job.running_since ? "one runs now" : "none")} (${row.job.schedule})`],
    ["Users", row.users?.join(", ")],
    ...Object.entries(row.flags ?? {}).map(([flag, text]) => [data.flags[flag], text || "yes"]),
    [
      "Refused",
      row.refused?.map(({ target, port, count }) => `${target}${port ? ` port ${port}` : ""} (${count})`).join(", "),
    ],
    [
      "Approved",
      row.approvals?.map(({ target, port, person }) => `${target} port ${port} (${person ?? "root"})`).join(", "),
    ],
  ];
  const cell = element("td", { colSpan: HEADINGS.length + Math.max(controls.size, 1) });
  cell.append(...facts.filter(([, text]) => text).map(([name, text]) => entry([element("b", {}, name)], text)));
  for (const finding of (row.findings ?? []).map((number) => findings[number]).sort((a, b) => a.rank - b.rank)) {
    const { meaning, remedy } = controls.get(finding.id);
    const heading = [
      mark(finding),
      element("b", {}, finding.id),
      line(`${finding.result}, ${finding.method}`, "quiet"),
    ];
    cell.append(
      entry(
        heading,
        line(meaning, "quiet"),
        ...finding.evidence.map((text) => line(text)),
        finding.rank < 2 && line(remedy, "remedy"),
      ),
    );
  }
  if (!cell.hasChildNodes()) cell.append("There is no proof to show.");
  return element("tr", { className: "details" }, cell);
}

function tableRow(row, previous) {
  const opener = element("button", { type: "button", ariaExpanded: "false" }, row.host);
  const flags = Object.entries(row.flags ?? {}).map(([flag, title]) =>
    element("span", { className: "tag waived", title }, data.flags[flag]),
  );
  if (row.job?.failed) flags.unshift(element("span", { className: "tag failed", title: row.job.last }, "Job failed"));
  const node = element(
    "tr",
    { className: row.host === previous?.host ? "row again" : "row" },
    element("td", { className: "name", title: row.host }, opener),
    element("td", { className: "name" }, row.agent),
    element("td", { className: "name quiet" }, row.state),
    element("td", {}, element("span", { className: `tag ${row.status}` }, data.labels[row.status]), ...flags),
    ...controlCells(row),
  );
  node.addEventListener("click", () => {
    const wasOpen = opener.getAttribute("aria-expanded") === "true";
    opener.setAttribute("aria-expanded", !wasOpen);
    if (wasOpen) node.nextSibling.remove();
    else node.after(details(row));
  });
  return node;
}

function draw(number) {
  matrix.tBodies[0].append(
    ...matching.slice(drawn, drawn + number).map((row, at) => tableRow(row, matching[drawn + at - 1])),
  );
  drawn = Math.min(drawn + number, matching.length);
  more.hidden = drawn === matching.length;
  more.textContent = `Show more (${(matching.length - drawn).toLocaleString("en")} left)`;
}

function applyFilters() {
  const words = search.value.toLowerCase().split(/\s+/);
  const isShown = FILTERS[show.value] ?? ((row) => row.groups.includes(Number(show.value)));
  matching = data.rows.filter((row) => {
    const text = [row.host, row.agent, row.state, row.platform, row.isolation, ...(row.users ?? [])]
      .join(" ")
      .toLowerCase();
    return isShown(row) && words.every((word) => text.includes(word));
  });
  count.textContent = `${matching.length.toLocaleString("en")} of ${data.rows.length.toLocaleString("en")} rows match. Click one for its evidence.`;
  matrix.tBodies[0].replaceChildren();
  drawn = 0;
  draw(FIRST_ROWS);
}

matrix.tHead.append(
  element(
    "tr",
    {},
    ...HEADINGS.map((heading) => element("th", {}, heading)),
    ...[...controls].map(([id, { meaning }]) =>
      element("th", { className: controlClass(id), title: meaning }, element("span", {}, id)),
    ),
  ),
);
legend.append(...Object.keys(SIGNS).flatMap((result) => [mark({ result }), result]));
for (const link of document.querySelectorAll("[data-group]")) {
  link.addEventListener("click", () => {
    [search.value, show.value] = ["", link.dataset.group];
    applyFilters();
  });
}
search.addEventListener("input", applyFilters);
show.addEventListener("change", applyFilters);
more.addEventListener("click", () => draw(MORE_ROWS));
applyFilters();
