# G2VD's recipe: CLIP fully tuned in three stages, with its pool of 14 VAEs. Train it on videos.
seed: 42
backbone: clip
adaptation: full
readout: pooled
head: dual
clip:
  fit: squash
vae:
  pool: [taehv, taehv1_5, taecvx, taew2_1, taew2_2, taeos1_3, taeltx_2, taeltx2_3, taeltx2_3_wide,
         taesdv, videovaeplus_4z, videovaeplus_16z, videovaeplus_4zcap, videovaeplus_16zcap]
  memory_gb: 16
faithful:
  enabled: false
shards:
  native: false
augment:
  zoom: 1.2
  flip: 0.5
  jpeg: 0.5
  jpeg_quality: [50, 100]
  noise: 0.3
  noise_sigma: [0.1, 0.3]
  blur: 0.3
  blur_sigma: [0.3, 1.5]
  grey: 0.01
loss:
  causal: 1
  noncausal: 1
  counterfactual: 0.5
  hsic: 450
  hsic_start: 50
  hsic_warmup_epochs: 5
train:
  staged: true
  frozen_epochs: 0
  epochs: 10
  reals: 4
  paired: 1
  generated: 1
  degrade: 0
  accumulate: 16
  lr: 1.0e-6
  full_lr: 1.0e-6
  weight_decay: 1.0e-8
  max_grad_norm: null
  schedule: plateau
  select: accuracy
  min_class_accuracy: 0.75
  chunk: null
grid:
  seeds: [40, 41, 42, 43]
