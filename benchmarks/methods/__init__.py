"""Each mining method alone, beside its peers and the published figures."""
