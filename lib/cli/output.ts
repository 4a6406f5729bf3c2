import Table from 'cli-table3';

export type Cell = string | number | boolean | null | undefined;

/** Users' text must not move the cursor or recolour the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`);
}

/** Prints a command's result: as JSON for `--json`, otherwise as the text that `render` gives. */
export function report<Result>(options: { json?: boolean }, result: Result, render: (result: Result) => string): void {
  console.log(options.json ? JSON.stringify(result) : printable(render(result)));
}

const borders =
  'top top-mid top-left top-right bottom bottom-mid bottom-left bottom-right left left-mid mid mid-mid right right-mid middle';

export function table(head: string[], rows: Cell[][]): string {
  const output = new Table({
    head: head.map((title) => title.toUpperCase()),
    chars: Object.fromEntries(borders.split(' ').map((border) => [border, ''])),
    style: { head: [], border: [], 'padding-left': 0, 'padding-right': 2 },
  });
  for (const row of rows) output.push(row.map((cell) => printable(String(cell ?? '-')).replaceAll('\n', ' ')));
  return output.toString().replace(/ +$/gm, '');
}
