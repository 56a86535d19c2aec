# The virtual rig at the pace of a real one, for rehearsing a study.
virtual: {size: [1280, 720], fps: 30, latency_ms: 120, jitter_ms: 40, realtime: true}
