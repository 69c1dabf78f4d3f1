"""Maps of colour and spectrum, which explain a shift, correct it, and serve as baselines for a calibration."""
