"""From a wired machine to a proven one. `workflow` has the steps in order."""
