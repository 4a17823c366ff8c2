# For a laptop CPU: DINOv2-small with LoRA, and Stable Diffusion's VAE.
backbone: dinov2-small
vae:
  pool: [sd-vae-ft-mse]
shards:
  videos_per_shard: 32
  reconstructions: true  # for train.redraw; on a CPU they take far longer to make than to keep
train:
  frozen_epochs: 15
  epochs: 2
  reals: 8
  chunk: 1
  cache_gb: 2.5
