"""Models that give one answer for a whole slide, from the features of all its patches."""
