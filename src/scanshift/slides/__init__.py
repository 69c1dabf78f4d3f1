"""From slide files and annotations to patches."""
