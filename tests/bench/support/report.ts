const figure = (value, unit) => `${value.toLocaleString('en', { maximumSignificantDigits: 3 })}${unit}`;

let hasColumns = false;

export function printHead(title) {
  console.log(`\n## ${title}`);
  hasColumns = false;
}

/** One row of a Markdown table. A target is `{ atLeast }` or `{ atMost }` for the ratio, or `{ under }` for the figure. */
export function printRow(work, unit, ours, theirs = undefined, { atLeast, atMost, under } = {}) {
  const ratio = ours / theirs;
  const targets = [atLeast && `≥ ${atLeast}×`, atMost && `≤ ${atMost}×`, under && `< ${figure(under, unit)}`].filter(
    Boolean,
  );
  const verdict = ratio < atLeast || ratio > atMost || ours >= under ? ', **missed**' : '';
  const comparison = theirs === undefined ? ['', ''] : [figure(theirs, unit), `${ratio.toFixed(2)}×`];
  if (!hasColumns) console.log('\n| work | Outdeck | baseline | ratio | target |\n| --- | ---: | ---: | ---: | --- |');
  hasColumns = true;
  console.log(`| ${[work, figure(ours, unit), ...comparison, targets.join(', ') + verdict].join(' | ')} |`);
}
