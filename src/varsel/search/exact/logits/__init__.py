"""The search tree of the Cox, ordinal and multinomial models."""
