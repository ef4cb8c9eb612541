# Every setting, at its default. Keep the lines that you change, and give the file as --config.
# Options override it. Paths are relative to this file.

assay: null           # needed for z stacks: scratch projects them, scaffold segments them
channel: null         # by default, the nuclear one
contrast: auto        # or stain, or transmitted
pattern: null         # a regular expression, for file names that are not recognised
platemap: null
model: null           # by default, the shipped one
diameter: null        # in pixels; by default it is estimated
pixel_size: null      # in µm; by default the plate's own
voxel_size: null      # [z, y, x] in µm; by default the file's own
labels: tiff          # or zarr
tile: 2560
device: auto          # or cpu, or cuda
precision: auto       # or float32
workers: null         # CPU workers on this machine; by default one a core
scheduler: null       # the address of a running Dask scheduler
columns: {}           # a table's own names, as in {well: well_position}

controls:             # perturbations that are controls
  negative: []
  positive: []

cluster:              # docs/clusters.md
  slurm: null
  tls: null
  patience_minutes: null

monolayer:            # docs/measures.md
  min_cells: 40       # a field with fewer is low_count
  wound: adaptive
  box_px: 13          # these two are for `wound: fixed`
  opening_px: 35
  max_drift: 0.15     # how far the plate may shift between times, as a share of a field's shorter side
  normalise: bounded
  expected_neighbours: side_weighted
  change: log_ratio
  max_saturated: 0.4
  max_blur: 0.47

scaffold:             # docs/scaffolds.md
  fragment_below: 0.4 # as a share of the nuclei's width
  fades_below: 0.6    # the share of signal kept through the depth
  slab_um: 10

analysis:             # docs/statistics.md
  readout: null
  fdr: 0.05
  reference: auto
  position_effects: true
  adjust_closure: true
  shared_noise: 0.5
  toxic_below: 0.6
  min_z_prime: null
  pictured_wells: 240
  seed: 0

train:                # docs/training.md
  network: null       # train from scratch, as in {architecture: compact}; by default, fine-tune
  peaks: null         # by default, as in the starting model
  minutes: 5
  steps: null         # train for this many batches instead
  seed: 0
  held_out: 0.15
  sigma: 1.3          # of a cell's Gaussian in the belief map, in the network's pixels
  loss: cross-entropy # or squared
  optimizer: muon     # or adam, at a constant rate
  learning_rate: 0.003
  batch: 32
  crop: 64
  on_cell: 0.8        # the share of crops chosen to hold a cell
  augmentation: full  # or published
  best_by: f1         # or loss
  epochs: 8
  shares: {}          # each stain's share of a batch; by default equal
  emphasis: {}        # by stain: how many times more a missed centre costs than a false one
  transmitted: null   # whether the images are unstained; by default judged from them
  credit: ""

segmenter:            # docs/scaffolds.md: train --task segment
  minutes: 20
  steps: null
  epochs: 8
  seed: 0
  held_out: 0.15
  network_diameter: null  # by default 9 voxels, or 14 px in flat images
  widths: null        # by default [16, 32], or [24, 48] in flat images; with masks, either starts afresh
  batch: null         # by default 2, or 10 in flat images
  learning_rate: 0.005
  shares: {}
  distil: true        # false writes the GAN itself
  gan:
    network: null     # by default, a small one; see adgan-paper.yaml
    share: 0.5        # of the minutes or the steps
    batch: 2
    learning_rate: 0.001
    guided: 0.4       # the share of its training that a threshold's masks guide
  credit: ""

simulate:             # docs/simulator.md
  assay: scratch      # for scaffold, only that section and the seed apply
  scaffold:
    conditions: {smooth: [60, 1.6], porous: [90, 2.5]}   # nuclei at the first time, and fold change by the last
    specimens: 3
    times_h: [24, 72]
    between_specimens: 0.08
    cell_type: epithelial   # or fibroblast, or scattered
    shape: [32, 192, 192]
    voxel_size: [1.5, 0.83, 0.83]
  plates: 2
  wells: 96
  layout: auto
  replicates: 2
  hit_rate: 0.1
  shuffle: false
  shape: [512, 1392]
  times_h: [0, 24]
  gap: band
  wound_fraction: 0.4
  density: 0.0055
  drift_px: 4
  between_wells: {closure: 0.1, cells: 0.1, width: 0.15}
  between_plates: {closure: 0.1, cells: 0.1, width: 0.1}
  edge_effect: 0.05
  stain: nuclei
  nucleus_px: 8
  points_only: false
  seed: 0
