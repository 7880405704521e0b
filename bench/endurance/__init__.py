"""A month of use with faults thrown in. `python -m bench.endurance --help` has the options."""
