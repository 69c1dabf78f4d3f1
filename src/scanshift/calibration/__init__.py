"""Cross-organ calibration (MuSCID, Zhou et al. 2023), its baselines, and the evidence that it worked."""
