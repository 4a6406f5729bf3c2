export type SqlValue = string | null;
export type Rows = readonly unknown[];

/** One SQL statement, in the two forms that drivers take. Every value is text, so no driver converts any. */
export interface Statement {
  /** With the placeholders $1, $2 and so on. */
  text: string;
  /** The text between the placeholders, for a template tag. */
  strings: TemplateStringsArray;
  values: SqlValue[];
}

export function sql(strings: TemplateStringsArray, ...values: SqlValue[]): Statement {
  return { text: strings.reduce((text, part, index) => `${text}$${index}${part}`), strings, values };
}

export function joined(first: Statement, second: Statement): Statement {
  const seam = `${first.strings.at(-1)}${second.strings[0]}`;
  const parts = [...first.strings.slice(0, -1), seam, ...second.strings.slice(1)];
  return sql(Object.assign(parts, { raw: [...parts] }), ...first.values, ...second.values);
}
