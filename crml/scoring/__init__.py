"""What every kind's scorer is built from: checked predictions, true labels, groups and reports."""
