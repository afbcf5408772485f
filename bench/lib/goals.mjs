// What Dormer aims for, as a ratio to the best peer, and the peers that come close to being that.
// Cloudflare's `turns` keeps rising for most of a minute, and one of its `paced` turns can take 20 s.
export const GOALS = [
  { workload: "turns", peers: ["cloudflare-mt"], warmup: 50, ratios: { turnsPerSec: 2 } },
  { workload: "stream", peers: ["cloudflare-packed"], ratios: { tokensPerSec: 3 } },
  { workload: "paced", peers: ["cloudflare-mt"], seconds: 40, ratios: { tokensPerSec: 10 } },
  { workload: "bigstate", peers: ["restate"], ratios: { turnsPerSec: 10 } },
  { workload: "sql", peers: ["cloudflare-mt"], ratios: { turnsPerSec: 2 } },
  {
    workload: "sessions",
    peers: ["restate", "langgraph"],
    ratios: { sessionsPerSec: 1.5, rssAfterMB: 1 },
  },
  { workload: "wake", peers: ["restate", "langgraph"], ratios: { p50Ms: 0.5 } },
  { workload: "latency", peers: ["cloudflare", "cloudflare-mt"], ratios: { p50Ms: 1.5 } },
];
