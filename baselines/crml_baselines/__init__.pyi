# The package's public names. Editors, type checkers and lazy_loader all read this list.

from .detection.run import detect as detect
from .prediction import predict as predict
from .training.run import train as train
