"""Signal processing and box geometry that the pictures, the readers, the scorer and the models share.

It is all NumPy and SciPy. Frequencies are in cycles a sample, unless a function counts in FFT bins.
"""
