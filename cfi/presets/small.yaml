# For a laptop CPU: DINOv2-small with LoRA, and Stable Diffusion's VAE.
backbone: dinov2-small
vae:
  pool: [sd-vae-ft-mse]
faithful:
  enabled: false
shards:
  videos_per_shard: 32
  reconstructions: true  # the probe fuses them anew; on a CPU they take far longer to make than to keep
lora:
  blocks: 6
probe:
  windows: 1000
train:
  frozen_epochs: 6
  epochs: 1
  reals: 8
  chunk: 1
  cache_gb: 2.5
