# `thys`, with the patch where a rig has it: on a monitor high on the torso, inside the monitor's dark surround.
# At 416 px, most of INRIA's people are as large as a subject is from 3 to 9 m away.
based_on: thys
placement:
  size: 0.17
  height: [0.28, 0.45]
  screen_aspect: 1.78
  rotation_deg: 4
  noise: 0.02
  linear_light: true
other_sizes: [0.12, 0.22]
