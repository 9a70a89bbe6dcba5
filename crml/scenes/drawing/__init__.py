"""Every random choice of a scene, made before any sample is."""
