"""`require` and `warn`: the step that judges the final object, and never changes it."""
