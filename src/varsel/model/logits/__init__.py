"""One solver for the Cox, ordinal and multinomial models, whose losses are log-sum-exps."""
