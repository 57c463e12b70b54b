"""Merges rules into a part: `part` drives it, `plan` compiles the rules, `tree` and `field` apply them."""
