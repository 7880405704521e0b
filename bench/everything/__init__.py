"""Every route and command, timed on an empty home and on one with ten years of heavy use."""
