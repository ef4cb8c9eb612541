# DeepScratch as published: Javer, Rittscher and Sailem, Comput Struct Biotechnol J 2020.
# Where the text is silent, the values are those of the authors' public code.
#
#     platescreen train DATA -o paper.safetensors --config configs/deepscratch-paper.yaml
#     platescreen run INPUT -o OUT --model paper.safetensors --config configs/deepscratch-paper.yaml
#
# Without --model, `run` takes the published measures from the shipped detector's cells.

train:
  network:
    architecture: unet      # or resnet, for the variant with residual blocks on the way down
    maps: 48
    scaling: 12-bit         # divide by 4,095
  peaks:
    relative: true          # divide the belief map by its maximum
    window: 3
    refine: false           # every pixel that equals the max-pooled map is a cell
  sigma: 2.5
  loss: squared
  optimizer: adam
  learning_rate: 1.28e-4
  batch: 128
  crop: 96
  on_cell: 0.8
  augmentation: published   # turn, flip, scale by 0.9 to 1.1; multiply by 0.5 to 1.3 or shift by 0.2
  held_out: 0.1
  epochs: 160
  minutes: 1020             # the paper's 17 hours; --minutes shortens it
  best_by: loss

monolayer:
  wound: fixed
  box_px: 13
  opening_px: 35
  normalise: plain
  expected_neighbours: share
  change: fold
