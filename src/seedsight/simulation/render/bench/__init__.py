"""Rendered photos of seeds on a bench, with their true outlines, which teach the shipped counting model."""
