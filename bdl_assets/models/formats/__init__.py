"""Saving and loading models, and every migration of a stored one."""
