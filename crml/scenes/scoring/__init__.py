"""Scoring predicted boxes."""
