"""The autoencoders that diffusers implements."""
