"""Turns a VRM desktop avatar into an agent for someone who runs servers at home."""
