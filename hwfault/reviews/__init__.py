"""A design review: the campaigns that it needs, its verdict, and its page."""
