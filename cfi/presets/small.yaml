# For a laptop CPU: DINOv2-small with LoRA, and Stable Diffusion's VAE.
backbone: dinov2-small
vae:
  pool: [sd-vae-ft-mse]
shards:
  videos_per_shard: 32
  reconstructions: true
train:
  frozen_epochs: 15
  epochs: 2
  reals: 8
  chunk: 1
  cache_gb: 2.5
