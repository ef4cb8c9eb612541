"""Clusters, task graphs and run folders. What a task computes is decided elsewhere."""
