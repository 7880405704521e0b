"""Routes. Each module reads a request, calls one part of the bridge, and writes the result."""
