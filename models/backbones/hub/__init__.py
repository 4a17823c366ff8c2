"""Backbones whose networks come from transformers."""
