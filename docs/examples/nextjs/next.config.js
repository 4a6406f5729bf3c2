// None of this is needed for Outdeck. It only makes the example quick to build.
export default {
  serverExternalPackages: ['bullmq'],
  experimental: { turbopackMinify: false, turbopackSourceMaps: false },
};
