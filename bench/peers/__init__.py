"""The bridge beside aiavatar and a bare relay, against one instant model."""
