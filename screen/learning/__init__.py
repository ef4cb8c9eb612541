"""What the detector and the segmenter share: resampling, model files and the training loop."""
