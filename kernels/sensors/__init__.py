"""Sensors: what an IMU, a wrist sensor, a rangefinder and a camera read."""
