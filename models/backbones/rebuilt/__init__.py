"""Backbones that transformers lacks, written here to match their authors' code."""
