"""Least squares and Poisson regression with fixed effects whose columns are never made."""
