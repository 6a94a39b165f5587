"""The pages that lead from a wired machine to a proven one."""
