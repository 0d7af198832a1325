// The findings: for each, the user's line, the culprit and the fix.

function copyBlock(label, text) {
  const code = h("pre.mono", null, text);
  const button = h("button", { type: "button", "aria-live": "polite", onclick: copy }, "Copy");
  async function copy() {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch { // a page that is served over plain HTTP has no clipboard
      getSelection().selectAllChildren(code);
      button.textContent = "Selected: press Ctrl+C";
    }
  }
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  return h(".fix", null, h(".spread", null, quiet(label), button), code);
}

function excerpt({ excerpt: lines, line }) {
  return lines.length > 0 && h(".excerpt.mono", null, lines.map(([number, text]) =>
    h(number === line ? ".line.own" : ".line", null, h("span.quiet", null, String(number)), h("span", null, text))));
}

function findingItem(run, finding) {
  const { fix, reason, seconds, saving } = finding;
  const isAccepted = run.accepted.includes(finding);
  const words = reason && h("p.reason.mono", null, reason);
  const cost = [
    finding.effect,
    seconds > 0 && `This caused ${duration(seconds)} of compiling.`,
    saving > 0 && `A fix may save about ${duration(saving)}.`,
  ];
  return h("li", null,
    h(".spread", null, h("h3", null, prose(finding.title)), tag(finding.rule)),
    h("div", null,
      h("p", null, mono(finding.where || (finding.line && `line ${finding.line}`)),
        finding.origin && [quiet(" inside "), mono(finding.origin)],
        finding.called_from && [quiet(" called from "), mono(finding.called_from)],
        run.severalRanks && finding.ranks && quiet(` on ${finding.ranks}`)),
      excerpt(finding),
      finding.subject && h("p.culprit", null, prose(finding.subject)),
      finding.stack && h("p.reason.mono", null, finding.stack),
      words && h("details", null, h("summary", null, "In PyTorch's words"), words)),
    h("div", null,
      isAccepted && h("p", null, h("b", null, "Accepted: "), finding.accepted_because),
      h("p", null, run.causes.includes(finding) && h("b", null, "Fix: "), prose(finding.advice)),
      !isAccepted && fix.edit && copyBlock(finding.edit_heading, finding.to_paste),
      !isAccepted && finding.settings && copyBlock(
        fix.setup.length ? "In the script, before it imports torch" : "In the shell that starts the job", finding.settings),
      run.causes.includes(finding) && !fix.edit && !finding.settings &&
        h("p.quiet", null, prose("To measure a change of your own: `otel-pt2 try --patch FILE`")),
      finding.said.length > 0 && [
        h("p.quiet", null, "PyTorch says (not checked for your job):"),
        finding.said.map((text) => h("p.reason.mono", null, text)),
      ],
      h("p.quiet", null, cost.filter(Boolean).join(" ")),
      h("p.quiet", null, "Fingerprint ", mono(finding.fingerprint)),
      finding.compile_count > 0 && compileLinks(run, finding.compiles, 4, finding.compile_count)));
}

function findingList(run, findings) {
  const list = h("ol.findings");
  return [list, paged(list, findings, 4, (finding) => findingItem(run, finding))];
}

function findingsSection(run) {
  const severalSettings = run.causes.filter((finding) => finding.settings).length > 1;
  return section("causes", "What to fix first", null,
    run.causes.length ? findingList(run, run.causes) : h("p", null, run.nothing_to_fix),
    maskNote(run.causes.map(({ title, subject, excerpt, reason }) => [title, subject, excerpt, reason])),
    severalSettings && h("details", { id: "all-settings" },
      h("summary", null, "All the settings in one block"), copyBlock("Settings", run.settings_to_paste)),
    run.expected.length > 0 && h("details", { id: "expected" },
      h("summary", null, `Expected, with nothing to fix (${run.expected.length})`), findingList(run, run.expected)),
    run.accepted.length > 0 && h("details", { id: "accepted" },
      h("summary", null, `Accepted (${run.accepted.length})`), findingList(run, run.accepted)));
}
