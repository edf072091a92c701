"""Generalised linear models: their families, fitting, separation and Firth's correction."""
