"""Setting up, upgrading and removing the bridge on this machine."""
