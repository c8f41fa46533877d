"""The choice of protection, and its confirmation on held-out inputs."""
