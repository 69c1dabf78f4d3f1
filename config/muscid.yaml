# MuSCID (Zhou et al. 2023) at the paper's scale; it needs a GPU. The paper's slides are private, so bring a sheet
# like muscid_slides.csv, with the scanners A and B:
#
#   snakemake --configfile config/muscid.yaml --config slides=/data/slides.csv
#
# docs/calibration.md says which settings are the paper's and which are ours.
slides: muscid_slides.csv

classes:
  benign: [benign]
  BCC: [BCC]
  SCC in situ: [SCC in situ]
  invasive SCC: [invasive SCC]

patches: {size: 512, mpp: 0.5}

encoders:
  resnet50: {weights: resnet50.a1_in1k}

calibration:
  source: A
  target: B
  organ: skin
  template_organ: lung
  validation_share: 0.3
  gan:
    width: 64
    downsamples: 2
    blocks: 9
    norm: instance
    discriminator_width: 64
    discriminator_layers: 3
    crop: 512
    batch_size: 1
    min_steps: 20000
    max_steps: 100000
    check_every: 2000
  classifier: {network: resnext50_32x4d.a1h_in1k, epochs: 12, batch_size: 16}

seed: 0
