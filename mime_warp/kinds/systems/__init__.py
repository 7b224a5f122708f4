"""What each kind launches. Kept apart from the settings, so that checking a scene does not import Warp."""
