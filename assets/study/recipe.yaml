# yaml-language-server: $schema=schemas/training.json
based_on: strong-rig
slic: {clusters: 3600}
seed: 0
