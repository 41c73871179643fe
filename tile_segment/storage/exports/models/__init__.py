"""The light model as files for viewers, CAD, BIM and GIS."""
