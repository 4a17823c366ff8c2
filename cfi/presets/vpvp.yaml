# V-PVP's recipe: its readout on frozen VideoMAE, 16 frames over the whole video.
# Its authors' code gives no schedule or augmentation, so the values under `train` are cfi's.
backbone: videomae
adaptation: frozen
readout: vpvp
head: single
clip:
  seconds: null
  fit: square
faithful:
  enabled: false
shards:
  native: false
  counterfactuals: 0
lora:
  rank: 8
augment:
  enabled: false
train:
  counterfactuals: false
  degrade: 0
  frozen_epochs: 0
  epochs: 10
grid:
  studies: [readouts]
  readouts: [pooled, vpvp]
