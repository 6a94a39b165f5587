"""Measuring a new machine: its picture, and when its gates really meet the kernels."""
