"""Placements and what they earn: variants, list ids, totals, statistics and the report."""
