# The Multi-Scanner Canine Cutaneous SCC data set (Wilm et al. 2023, doi 10.5281/zenodo.7418555, CC BY 4.0),
# with scanshift's defaults. Name the folder that holds scc.json and the 220 slides:
#
#   snakemake --configfile config/multiscanner_scc.yaml --config folder=/data/scc
#
# To fetch the files that the folder lacks, add download=https://zenodo.org/api/records/7418555
slides: multiscanner_scc_slides.csv # the authors' split; µm/px from polygon areas, as the files' tags are wrong
folder: ../resources/multiscanner_scc
annotations: scc.json
missing_slides: skip

classes: # by category id; of the tumours only SCC (11) occurs
  normal: [1, 2, 3, 4, 5, 6]
  tumor: [7, 8, 9, 10, 11, 12, 13]

patches: {size: 224, mpp: 4.0}

encoders:
  imagenet_resnet18: {weights: resnet18.a1_in1k}
  dino: {weights: vit_base_patch16_224.dino}
  dinov2: {weights: facebook/dinov2-base}

models:
  two_layer: {network: mlp, epochs: 12}
  resnet18: {network: resnet18.a1_in1k, epochs: 8}
  dino: {network: mlp, encoder: dino, epochs: 12}
  dinov2: {network: mlp, encoder: dinov2, epochs: 12}

seed: 0
