"""Signal processing that the pictures, the readers and the models share."""
