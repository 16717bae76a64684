// Sorts and filters the tables that ask for it. It only moves and hides rows, and never writes markup.
for (const figure of document.querySelectorAll("figure.sortable")) {
  const body = figure.querySelector("tbody");
  const rows = [...body.rows];
  const headings = [...figure.querySelectorAll("th")];
  const filter = figure.querySelector("input");
  const numberIn = cell => parseFloat(cell.dataset.number);

  // Blank cells come last in either direction, and words after numbers.
  const compare = (one, other, sign) =>
    !one.textContent - !other.textContent ||
    isNaN(numberIn(one)) - isNaN(numberIn(other)) ||
    sign * (isNaN(numberIn(one))
      ? one.textContent.localeCompare(other.textContent, "en", { numeric: true })
      : numberIn(one) - numberIn(other));

  // Clicks go through ascending, descending, and the order that the page began with.
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const order = { ascending: "descending", descending: null, null: "ascending" }[heading.ariaSort];
    for (const other of headings) other.ariaSort = other === heading ? order : null;
    const sign = order === "ascending" ? 1 : -1;
    const sorted = [...rows];
    if (order) sorted.sort((one, other) => compare(one.cells[column], other.cells[column], sign));
    body.append(...sorted);
  }));

  // A term is text to find in the row, or a bound on the first column whose name ends so, as in lr<0.01.
  const testOf = term => {
    const [, name, relation, bound] = term.match(/^(.+?)(<=|>=|<|>|=)(-?[\d.]+(?:e-?\d+)?)$/) ?? [];
    const column = name ? headings.findIndex(each => each.dataset.name.toLowerCase().endsWith(name)) : -1;
    if (column < 0) return row => [...row.cells].some(cell => cell.textContent.toLowerCase().includes(term));
    return row => relation.includes({ "-1": "<", 0: "=", 1: ">" }[Math.sign(numberIn(row.cells[column]) - bound)]);
  };

  filter.addEventListener("input", () => {
    const terms = filter.value.toLowerCase().replace(/\s*([<>=]+)\s*/g, "$1").split(/\s+/).filter(Boolean);
    const tests = terms.map(testOf);
    for (const row of rows) row.hidden = !tests.every(test => test(row));
    const kept = rows.filter(row => !row.hidden).length;
    figure.querySelector("output").textContent = terms.length ? `${kept} of ${rows.length} rows` : "";
  });
  figure.querySelector(".filter").hidden = false;
}
