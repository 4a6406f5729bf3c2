import clsx from 'clsx';

export function Logo({ className = 'size-6' }: { className?: string }) {
  return (
    <svg viewBox="0 0 24 24" aria-hidden="true" className={clsx('shrink-0', className)}>
      <rect width="24" height="24" rx="6" className="fill-fg" />
      <path
        d="M6 13.5V16a1.5 1.5 0 0 0 1.5 1.5h9A1.5 1.5 0 0 0 18 16v-2.5m-6 0v-7m-3 3 3-3 3 3"
        className="fill-none stroke-surface"
        strokeWidth="1.8"
        strokeLinecap="round"
        strokeLinejoin="round"
      />
    </svg>
  );
}
