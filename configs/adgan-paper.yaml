# AD-GAN at its published sizes (Yao et al., "Analyzing cell-scaffold interaction through unsupervised 3D nuclei
# segmentation"). It needs a GPU. Where the text is silent, the values are those of the authors' public 2D code.
#
#     platescreen train DATA -o gan.safetensors --task segment --config configs/adgan-paper.yaml
#     platescreen segment IMAGE -o DIR --model gan.safetensors

segmenter:
  steps: 16000
  network_diameter: 12.5  # masks 10 to 15 voxels wide
  distil: false
  gan:
    network:
      width: 32           # unpublished in 3D; 64 in 2D
      blocks: 4
      kernel: 7
      critic_width: 32
      critic_halvings: 3
      crop: 64
      masks: solid        # and a nucleus is what lies above -0.5
    batch: 4
    learning_rate: 2.0e-4
    guided: 0
