"""A generated shop, and a tour of what Rulestream does with its traffic."""
