/** @type {import('next').NextConfig} */
export default {
  // Lets a build run beside a development server in one checkout.
  distDir: process.env.OUTDECK_BUILD_DIR ?? '.next',
  agentRules: false,
  experimental: { agentUpgrade: false },
  devIndicators: false,
  poweredByHeader: false,
  // Next.js would leave these outside the build, behind symbolic links, which a package cannot carry.
  transpilePackages: ['pg', 'pino', '@prisma/client'],
  // It cannot be bundled, and pino uses it only for transports, of which Outdeck has none.
  turbopack: { resolveAlias: { 'thread-stream': 'node:stream' } },
  // Browsers ask for this whenever they find no icon link in the page, as they may in mid-navigation.
  rewrites: async () => [{ source: '/favicon.ico', destination: '/icon.svg' }],
  images: { unoptimized: true },
  // `tsc` checks the whole project, the console included.
  typescript: { ignoreBuildErrors: true },
};
