seed: 0
device: cpu
precision: float32
workers: null
backbone: dinov2-small
adaptation: lora
readout: vpvp-layers
head: dual
data:
  split: null
  fraction: 1.0
  validation: 0.5
  sources: []
  exclude: []
  vaes: []
clip: {frames: 4, size: 32, seconds: 2.0, fit: crop}
vae:
  pool: [sd-vae-ft-mse]
  weights: []
  memory_gb: 4.0
  batch_size: 4
fusion:
  high_fraction: [0.0, 0.5]
  blend: [0.0, 0.5]
shards: {videos_per_shard: 8, windows: 1, counterfactuals: 1, reconstructions: true}
lora: {rank: 8, alpha: 16.0, dropout: 0.0, blocks: null}
loss: {causal: 1.0, noncausal: 1.0, counterfactual: 0.5, hsic: 2.0, hsic_start: 0.0,
  hsic_warmup_epochs: 5}
augment:
  enabled: true
  zoom: 1.0
  flip: 0.5
  jpeg: 0.2
  jpeg_quality: [75, 100]
  noise: 0.0
  noise_sigma: [0.1, 0.3]
  blur: 0.1
  blur_sigma: [0.3, 1.0]
  grey: 0.01
train: {counterfactuals: true, redraw: false, staged: false, frozen_epochs: 0, epochs: 6,
  reals: 4, paired: 0.5, generated: 0.5, degrade: 0.6, accumulate: 1, lr: 0.001, lora_lr: 0.0002,
  full_lr: 1.0e-05, weight_decay: 0.01, max_grad_norm: 1.0, schedule: cosine, select: auc,
  min_class_accuracy: 0.0, chunk: null, cache_gb: 2.5, tracker: null}
score: {false_alarm_rate: null, out_of_fold: false, max_windows: null}
evaluate:
  false_alarm_rate: null
  csv_threshold: 0.5
  resamples: 1000
  reencode: false
  reencode_crf: 23
  robustness: false
  robustness_videos: 200
  blur_sigmas: [0.5, 1.0, 1.5, 2.0]
  jpeg_qualities: [90, 80, 70, 60]
  h264_crfs: [23, 30, 37]
  h265_crfs: [23, 30, 37]
  scales: [0.75, 0.5, 0.25]
  frame_rates: [12.0, 6.0, 3.0]
  audit_videos: 2000
  analysis_videos: 500
  mistakes: 6
  plot_format: pdf
grid:
  seeds: [40, 41, 42]
  studies: [ablation]
  readouts: [pooled, mean, vpvp]
  adaptations: [frozen, lora, full]
  variants: {}
