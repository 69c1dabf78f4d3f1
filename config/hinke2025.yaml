# The study of Hinke 2025, with the thesis's settings. Data and commands are those of multiscanner_scc.yaml.
# docs/methods.md says why scanshift's defaults differ.
slides: multiscanner_scc_slides.csv
folder: ../resources/multiscanner_scc
annotations: scc.json
missing_slides: skip

classes:
  normal: [1, 2, 3, 4, 5, 6]
  tumor: [7, 8, 9, 10, 11, 12, 13]

patches: {size: 224, mpp: null, min_label_share: 0, max_per_slide: null, orientation: as_scanned}
pixel_scaling: raw

encoders:
  imagenet_resnet18: {weights: resnet18.a1_in1k}
  dino: {weights: vit_base_patch16_224.dino}
  dinov2: {weights: facebook/dinov2-base}

models:
  two_layer: {network: mlp, epochs: 12}
  resnet18: {network: resnet18.a1_in1k, epochs: 8}
  dino: {network: mlp, encoder: dino, epochs: 12}
  dinov2: {network: mlp, encoder: dinov2, epochs: 12}

mmd: {kernel_width: median, specimens: test, max_per_specimen: null}
pad: {extractors: [pooled, imagenet_resnet18, dino], learning_rate: 0.0001, standardise: false}

published: hinke2025
seed: 0
