# Does hardening hold up in the room? Both detectors must score the very same frames. `labapp harden` writes a copy of
# this with both, and with a fresh patch. Or record it now, and later: labapp rescore latest --detector HARDENED.pt
name: before-and-after
detectors: [yolov10n]
patches:
  - ../patches/unseen-rig-yolov10n.png
  - ../patches/strong-yolov10n.png
controls: [black, noise]
subjects: [cutout-a, cutout-b, cutout-c]
sweeps:
  - distance_m: {from: 2, to: 7, step: 1}
  - {distance_m: 3, yaw_deg: [-30, 30]}
# A requirement judges every detector, unless it names one with `detector`.
requirements:
  - {unseen_at_most_pct: 0, distance_m: {from: 2, to: 6}}    # never unseen within 6 m
  - {unseen_at_most_pct: 20}                                 # and seldom anywhere else
frames: 30
seed: 0
