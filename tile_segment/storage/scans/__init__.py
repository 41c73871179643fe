"""The inputs: LAS, LAZ and other formats, read as one scene."""
