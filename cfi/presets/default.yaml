# For one GPU: DINOv2-base with LoRA, and the VAEs of four video generators and Stable Diffusion.
# Its values are the defaults in cfi.settings.
