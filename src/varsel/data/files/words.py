"""Moved to `varsel.data.cells`."""

from varsel.data.cells import level_meant as level_meant
