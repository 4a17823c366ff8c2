"""The tiny autoencoders of Ollin Boer Bohan: small imitations of the generators' own VAEs."""
