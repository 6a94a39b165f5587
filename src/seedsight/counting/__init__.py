"""Seeds in still photos: their count, sizes and glow, and segregation ratios."""
