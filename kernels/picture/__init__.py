"""Ray casting for previews."""
