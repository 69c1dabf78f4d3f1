# The demo: 150 small generated specimens, each on five imitated scanners. README.md in this folder lists every key.
# Tissue and scanners are staged, so that the report shows passes, fails with their causes, and a correction that works.
# Patches and training are small so that two cores finish in minutes.
slides: demo_slides.csv
synthetic: {side: 160, imitation: staged}
annotations: demo.json
reference: cs2

classes:
  normal: [Dermis]
  tumor: [SCC]

patches: {size: 32, mpp: 4.0, min_label_share: 0.9, max_per_slide: 6}

encoders:
  dinov2: {weights: facebook/dinov2-small, input_size: 42, as_published: false}

models:
  two_layer: {network: mlp, hidden: 64, epochs: 30, batch_size: 32}
  resnet18: {network: resnet18.a1_in1k, epochs: 24, batch_size: 16, learning_rate: 0.001, schedule: cosine}
  dinov2: {network: mlp, encoder: dinov2, epochs: 30, learning_rate: 0.001}

correction: {methods: [line, mean_shift, affine_colour, spectrum]}
matching: {max_per_specimen: 4}
cause: {max_per_specimen: 2, max_patches: 160}
pad: {extractors: [dinov2]}

seed: 0
