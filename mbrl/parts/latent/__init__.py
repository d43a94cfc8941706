"""A world model that builds its own state, from a history of vectors and images."""
