"""From drawn scenes to samples. Rendering makes no choices."""
