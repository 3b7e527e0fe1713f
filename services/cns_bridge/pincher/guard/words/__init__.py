"""The guard's word lists: data, with no logic. `guard.lexicon` indexes them."""
