# The calibration demo: generated skin in four classes on cs2 and gt450, and generated lung on gt450.
slides: demo_calibration_slides.csv
synthetic: {side: 384, imitation: full}
annotations: demo.json

classes:
  benign: [Dermis, Epidermis]
  BCC: [BCC]
  SCC in situ: [SCC in situ]
  SCC: [SCC]

patches: {size: 48, mpp: 4.0, min_label_share: 0.5}

encoders:
  resnet18: {weights: resnet18.a1_in1k}

models:
  resnet18_head: {network: mlp, encoder: resnet18, epochs: 20, learning_rate: 0.001}

correction: {methods: [line, mean_shift, affine_colour, colour_and_spectrum, cyclegan]}
matching: {max_per_specimen: 10}

calibration:
  source: cs2
  target: gt450
  organ: skin
  template_organ: lung
  arms: [none, cross_organ, same_organ, no_reconstruction, reinhard, macenko, ceiling]
  classifier: {network: resnet18.a1_in1k, epochs: 8, batch_size: 32, learning_rate: 0.001}
  max_compared: 400

seed: 0
