"""The versioned formats in which a run is stored. No stored key derives from a Python name."""
