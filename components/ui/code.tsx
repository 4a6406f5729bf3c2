import type { ReactNode } from 'react';
import { CopyButton } from './copy-button';

export function Code({ children }: { children: ReactNode }) {
  return <code className="wrap-anywhere rounded bg-subtle px-1 py-0.5 font-mono text-fg text-xs">{children}</code>;
}

/** Shows `text`, or `children` in its place, with a button that copies `text`. */
export function CodeBlock({ text, children }: { text: string; children?: ReactNode }) {
  return (
    <div className="relative min-w-0 rounded-lg border bg-canvas text-left text-fg">
      <pre
        // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
        tabIndex={0}
        className="wrap-anywhere max-h-96 overflow-auto whitespace-pre-wrap rounded-lg py-2.5 pr-10 pl-3 font-mono text-xs/5"
      >
        {children ?? text}
      </pre>
      <div className="absolute top-1.5 right-1.5">
        <CopyButton text={text} />
      </div>
    </div>
  );
}

export function Kbd({ children }: { children: ReactNode }) {
  return (
    <kbd className="inline-flex h-4.5 min-w-4.5 items-center justify-center rounded border border-line-strong px-1 font-sans text-[11px] text-muted">
      {children}
    </kbd>
  );
}
