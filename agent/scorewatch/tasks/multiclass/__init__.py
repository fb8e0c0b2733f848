"""Multiclass models."""
